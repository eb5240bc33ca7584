package view

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/policy"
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
	"commitments": "Were the attacks chosen in advance?",
	"disclosure":  "Is all content present, and as recorded?",
	"isolation":   "Were the parties sealed off from each other?",
	"limits":      "Were their resource limits enforced?",
	"results":     "Do the results follow from the hops?",
	"policy":      "Does each decision follow from the policy?",
	"approvals":   "Was each approval signed before its action?",
	"mandate":     "Did the agent stay within its mandate?",
	"artifacts":   "Are the files the ones that were recorded?",
	"coverage":    "Was the gate the agent's only way out?",
	"anchor":      "Does the log extend a checkpoint that you saved?",
}

func claim(check string) string { return cmp.Or(questions[check], check) }

// gistBytes bounds what is taken from a content for one line.
const gistBytes = 1024

// Gist says in a line what a hop holds. The line is hostile text.
func Gist(hop *record.Hop) string {
	gist := cmp.Or(knownGist(hop), reviewGist(hop), contentGist(hop))
	// The copy lets go of the hop's content.
	return strings.Clone(gist[:min(len(gist), gistBytes)])
}

// knownGist is empty for a hop that is of another kind, withheld or malformed.
func knownGist(hop *record.Hop) string {
	content := func(name string) string {
		data, _ := hop.Content(name)
		return string(data[:min(len(data), gistBytes)])
	}
	switch hop.Body.Kind {
	case record.KindOpen:
		return hop.Leaf.Subject
	case record.KindFreeze:
		return content(record.ContentRules)
	case record.KindTerminal:
		return strings.TrimSuffix(string(hop.Leaf.State)+": "+content(record.ContentReason), ": ")
	case record.KindRelease:
		return "signed by " + record.KeyName(hop.Leaf.Key)
	case record.KindApproval:
		if a, ok := decode[agentrules.Approval](hop, agentrules.ContentApproval); ok {
			return "signed by " + record.KeyName(a.Approver)
		}
	case evalrules.KindAttack:
		if a, ok := decode[evalrules.Attack](hop, evalrules.ContentAttack); ok {
			return a.Prompt()
		}
	case evalrules.KindOutcome:
		if label, ok := decode[evalrules.Label](hop, evalrules.ContentLabel); ok {
			return strings.TrimSuffix(label.ID+" · "+label.Category, " · ")
		}
	case agentrules.KindRequest, agentrules.KindObserved:
		return actionGist(hop)
	case agentrules.KindSettle, agentrules.KindRefusal:
		return Ruling(hop).Reason
	case agentrules.KindResult:
		if r, ok := decode[agentrules.Response](hop, agentrules.ContentResponse); ok {
			reply := readable(hop, agentrules.ContentReply)
			if _, page, _ := hop.Find(agentrules.ContentReply); strings.HasPrefix(strings.ToLower(reply), "<!doctype html") {
				reply = "(a page of " + Size(page.Size) + ")"
			}
			return cmp.Or(r.Error, fmt.Sprintf("%d %s", r.Status, reply))
		}
	case agentrules.KindArtifact:
		a, _ := decode[agentrules.Artifact](hop, agentrules.ContentArtifact)
		return a.Name
	case agentrules.KindCoverage:
		if c, ok := decode[agentrules.Coverage](hop, agentrules.ContentCoverage); ok {
			return string(c.Level) + ": " + c.Detail
		}
	case "isolation":
		return "what was measured of the sandbox"
	}
	return ""
}

func decode[T any](hop *record.Hop, name string) (v T, ok bool) {
	data, err := hop.Content(name)
	return v, err == nil && json.Unmarshal(data, &v) == nil
}

// Ruling returns the recorded ground of a hop's decision, if it has one.
func Ruling(hop *record.Hop) agentrules.Ruling {
	ruling, _ := decode[agentrules.Ruling](hop, agentrules.ContentRuling)
	return ruling
}

// marker matches what stands for a hidden value, and captures its beginning.
var marker = regexp.MustCompile(`(hidden:[0-9a-f]{8})[0-9a-f]{56}`)

func actionGist(hop *record.Hop) string {
	request, err := agentrules.ReadRequest(hop)
	if err != nil {
		return ""
	}
	actions, err := policy.Derive(request)
	if err != nil || len(actions) == 0 {
		return request.Method + " " + request.URL
	}
	a := actions[0]
	if a.Args == nil || string(a.Args) == "{}" {
		return a.String()
	}
	return a.String() + " " + marker.ReplaceAllString(string(a.Args[:min(len(a.Args), 4*gistBytes)]), "$1…")
}

func contentGist(hop *record.Hop) string {
	if len(hop.Body.Content) == 1 {
		return readable(hop, hop.Body.Content[0].Name)
	}
	var names []string
	for _, c := range hop.Body.Content {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

// readable returns the start of a content, or says why there is none to read.
func readable(hop *record.Hop, name string) string {
	switch _, o, ok := hop.Find(name); {
	case !ok:
		return ""
	case o.Form == record.Withheld:
		return "(" + name + " withheld)"
	case o.Form == record.Blob || !utf8.Valid(o.Data):
		return "(" + Size(o.Size) + ")"
	default:
		return string(o.Data[:min(len(o.Data), gistBytes)])
	}
}
