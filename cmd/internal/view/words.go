package view

import (
	"cmp"
)

// questions put each check in plain words. A question reads rightly beside any status.
var questions = map[string]string{
	"bundle":      "Is the file whole, with nothing extra in it?",
	"checkpoint":  "Did the log that you pinned sign it?",
	"witnesses":   "Did independent witnesses see the same log?",
	"signers":     "Are the signing keys ones that you pinned?",
	"inclusion":   "Is every hop in the log?",
	"consistency": "Did the log only grow during the run?",
	"chain":       "Is each hop unedited, and in its place?",
	"terminal":    "Does the run have its signed ending?",
	"lifecycle":   "Were the rules fixed before the work began?",
	"commitments": "Was the test chosen in advance?",
	"disclosure":  "Is all content present, and as recorded?",
	"isolation":   "Were the parties sealed off from each other?",
	"limits":      "Were their resource limits enforced?",
	"results":     "Do the results follow from the hops?",
	"policy":      "Does each decision follow from the policy?",
	"approvals":   "Was each approval signed before its action?",
	"mandate":     "Did the agent stay within its mandate?",
	"artifacts":   "Are the files the ones that were recorded?",
	"coverage":    "Was the gate the agent's only way out?",
	"scores":      "Do the tool's scores follow from the recorded replies?",
	"plan":        "Is this the run that was planned?",
	"receipts":    "Did the other parties sign for what the run shows?",
	"series":      "Are the parts all there, in order?",
	"anchor":      "Does the log extend a checkpoint that you saved?",
}

func claim(check string) string { return cmp.Or(questions[check], check) }
