package vectors

import (
	"strings"
	"testing"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

const (
	scoresPass = "VALID scores=PASS commitments=PASS"
	scoresWeak = "VALID scores=WEAK"
	scoresFail = "INVALID scores=FAIL"
)

func harnesses(v *set) {
	v.scored("honest", "Each sample has its reply, and the accuracy follows", scoresPass, func(*harnessScene) {})
	v.scored("epochs", "A mean is over the samples, of the mean of each one's epochs", scoresPass, func(h *harnessScene) {
		h.samples[1].Epoch = 1
		h.samples[2].Epoch = 2
		h.samples[2].ID = h.samples[1].ID
		h.report(0.75, 3)
	})
	v.scored("count", "A sum is recomputed, and a standard error needs no recomputing", scoresPass, func(h *harnessScene) {
		h.task.Metrics = []harnessrules.Metric{
			{Name: "passed", Value: 2, Method: harnessrules.Sum, Of: "right"},
			{Name: "stderr", Value: 0.3, Method: harnessrules.Stated},
		}
	})
	falseSamples(v)
	falseMetrics(v)
	doubtfulScores(v)
	absentScores(v)
	frozenTests(v)
	passMarks(v)
}

func falseSamples(v *set) {
	v.scored("edited-answer", "A wrong answer is made right", scoresFail, func(h *harnessScene) {
		h.samples[2].Output = "It is 6."
		h.samples[2].Scores["right"] = 1
		h.report(1, 3)
	})
	v.scored("edited-part", "An edited answer poses as a part of the reply", scoresFail, func(h *harnessScene) {
		h.samples[2].Reply = h.samples[2].Output
		h.samples[2].Output = "6"
	})
	v.scored("invented-sample", "A sample has an answer and no call", scoresFail, func(h *harnessScene) {
		h.sample("4+4", "8", 1)
		h.report(0.75, 4)
	})
	v.scored("invented-call", "A sample names a hop that is no call", scoresFail, func(h *harnessScene) {
		h.sample("4+4", "8", 1, hopStart)
		h.report(0.75, 4)
	})
	v.scored("invented-choice", "A sample names a second choice of a reply with one", scoresFail, func(h *harnessScene) {
		h.samples[2].Choice = 1
	})
	v.scored("reply-twice", "One good reply stands for two samples", scoresFail, func(h *harnessScene) {
		h.sample("2+2", "It is 4.", 1, h.samples[1].Hops...)
		h.report(0.75, 4)
	})
	v.scored("id-twice", "Two samples have one ID and epoch", scoresFail, func(h *harnessScene) {
		h.samples[2].ID = h.samples[1].ID
		h.report(0.75, 3)
	})
	v.scored("id-apart", "The epochs of a sample do not come together", scoresFail, func(h *harnessScene) {
		h.samples[2].ID = h.samples[0].ID
		h.samples[2].Epoch = 2
	})
	v.scored("dropped-as-turn", "A wrong answer poses as an earlier turn of another", scoresFail, func(h *harnessScene) {
		bad := h.dropBadSample()
		h.samples[1].Hops = append(bad.Hops, h.samples[1].Hops...)
	})
	v.scored("dropped-as-grader", "A wrong answer poses as the grading of another", scoresFail, func(h *harnessScene) {
		bad := h.dropBadSample()
		h.samples[0].Graders = []harnessrules.Grader{{Hop: bad.Hops[0], Input: bad.Input}}
	})
	v.scored("grader-misquoted", "A grader's prompt is not what its call asked", scoresFail, func(h *harnessScene) {
		bad := h.dropBadSample()
		h.samples[0].Graders = []harnessrules.Grader{{Hop: bad.Hops[0], Input: "Is 2 right?"}}
	})
}

func falseMetrics(v *set) {
	v.scored("inflated", "The accuracy is more than the samples give", scoresFail, func(h *harnessScene) {
		h.report(0.667, 3)
	})
	v.scored("miscounted", "The task counts a sample that it does not list", scoresFail, func(h *harnessScene) {
		h.dropBadSample()
		h.report(1, 3)
	})
	v.scored("unknown-method", "A metric has a method that no rule knows", scoresFail, func(h *harnessScene) {
		h.task.Metrics[0].Method = "best"
	})
	v.scored("call-after-scores", "The model is asked again once the scores have begun", scoresFail, func(h *harnessScene) {
		h.write(harnessrules.KindTask, harnessrules.Task{})
		h.call("It is 6.", "3+3")
	})
	v.scored("samples-first", "Samples come before any task", scoresFail, func(h *harnessScene) {
		h.write(harnessrules.KindSamples, h.samples[:1])
		h.samples = h.samples[1:]
		h.report(0.5, 2)
	})
	v.scored("after-closing", "A task comes after the end of the scores", scoresFail, func(h *harnessScene) {
		h.write(harnessrules.KindClosing, h.closing)
	})
}

func doubtfulScores(v *set) {
	weak := func(name, why string, edit func(*harnessScene)) { v.scored(name, why, scoresWeak, edit) }
	weak("dropped-sample", "The wrong answer is left out, and its call belongs to no sample",
		func(h *harnessScene) { h.dropBadSample() })
	weak("unscored-sample", "The wrong answer is listed with no score", func(h *harnessScene) {
		h.samples[2].Scores = nil
		h.report(1, 3)
	})
	weak("unanswered-sample", "A sample has a score, and neither an answer nor a call", func(h *harnessScene) {
		h.sample("4+4", "", 1)
		h.report(0.75, 4)
	})
	weak("other-prompt", "A sample has the reply to another prompt", func(h *harnessScene) { h.samples[2].Input = "3+4" })
	weak("part-of-reply", "A sample was scored on a part of its reply", func(h *harnessScene) {
		h.samples[2].Reply = h.samples[2].Output
		h.samples[2].Output = "7"
	})
	weak("unknown-version", "The results have a version that the rules do not know",
		func(h *harnessScene) { h.task.Format = "3" })
	weak("unknown-tool", "The rules do not know the tool", func(h *harnessScene) { h.task.Tool = "other" })
	weak("unread-file", "A result file could not be read", func(h *harnessScene) {
		h.closing.Unread = []harnessrules.Unread{{File: "more.eval", Why: "it is damaged"}}
	})
	weak("file-not-kept", "The bundle lacks the result file", func(h *harnessScene) { h.task.Files[0] = "other.eval" })
	weak("unfinished", "The tool did not finish", func(h *harnessScene) { h.task.Unfinished = "cancelled" })
	weak("sample-error", "A sample did not finish", func(h *harnessScene) { h.samples[2].Error = "timeout" })
	weak("no-samples", "The tool logged no samples", func(h *harnessScene) { h.samples = nil })
	weak("stated-metric", "A metric is neither a mean nor a count", func(h *harnessScene) {
		h.task.Metrics = append(h.task.Metrics, harnessrules.Metric{Name: "f1", Value: 1, Method: harnessrules.Stated})
	})
	v.scored("dropped-required", "A reader requires the check, and a sample is dropped", "INCOMPLETE scores=WEAK",
		func(h *harnessScene) {
			h.dropBadSample()
			h.options.Require = []string{"scores"}
		})
}

func absentScores(v *set) {
	v.harness("other-tool", "A harness left no results that are known", scoresWeak, func(h *harnessScene) {
		h.run()
		h.write(harnessrules.KindClosing, h.closing)
	})
	v.harness("failed", "The run FAILED before its scores", scoresWeak, func(h *harnessScene) {
		h.run()
		h.Fail("stopped")
	})
	v.harness("no-scores", "The run is sealed without its scores", "INCOMPLETE scores=MISSING", (*harnessScene).run)
	v.harness("samples-withheld", "The samples are withheld", "INCOMPLETE scores=MISSING", func(h *harnessScene) {
		h.run()
		h.withholdHop(h.score() + 1)
	})
	v.harness("reply-withheld", "An edited answer's reply is withheld", scoresWeak, func(h *harnessScene) {
		h.run()
		h.samples[2].Output = "It is 6."
		h.score()
		h.withholdHop(h.samples[2].Hops[0] + 1)
		h.options.AllowWithheld = true
	})
}

func frozenTests(v *set) {
	const weak, fail = "VALID commitments=WEAK", "INVALID commitments=FAIL"
	v.prepared("input-changed", "An input is not the one that was frozen", fail,
		func(h *harnessScene) { h.taskFile = "sums = 1\n" })
	v.prepared("input-outside", "An input's path leaves its folder", fail, func(h *harnessScene) {
		h.inputs.Files = append([]harnessrules.Input{{Path: "../up", Link: "x"}}, h.inputs.Files...)
	})
	v.harness("input-late", "An input is recorded after the model has answered", fail, func(h *harnessScene) {
		h.freeze()
		h.work()
		h.file(harnessrules.InputPrefix+"task.py", h.taskFile)
		h.score()
	})
	v.prepared("input-absent", "A frozen input is never recorded", "INCOMPLETE commitments=MISSING",
		func(h *harnessScene) { h.taskFile = "" })
	v.prepared("input-left-out", "A file in the folder is not frozen", weak, func(h *harnessScene) {
		h.inputs.LeftOut = []harnessrules.LeftOut{{Path: "data", Why: "a .gitignore names it"}}
	})
	v.prepared("no-packages", "Neither an image nor packages are frozen", weak,
		func(h *harnessScene) { h.command.Digest = "" })
	v.prepared("mount", "A mounted path is not frozen", weak,
		func(h *harnessScene) { h.environment.Mounts = []harnessrules.Mount{{Target: "/data"}} })
	v.prepared("variable", "A variable's value is not frozen", weak,
		func(h *harnessScene) { h.command.Env = []string{"SEED"} })
}

func passMarks(v *set) {
	mark := func(metric, bound string, value float64) func(*harnessScene) {
		return func(h *harnessScene) { h.mark(metric, bound, value) }
	}
	v.prepared("mark-met", "The accuracy meets its mark", scoresPass, mark("accuracy", harnessrules.AtLeast, 0.6))
	v.prepared("mark-missed", "The accuracy is under its mark", scoresPass, mark("accuracy", harnessrules.AtLeast, 0.7))
	v.prepared("mark-over", "The accuracy is over its mark", scoresPass, mark("sums/accuracy", harnessrules.AtMost, 0.5))
	v.prepared("mark-no-metric", "No metric has the mark's name", scoresPass, mark("racy", harnessrules.AtLeast, 0))
	v.prepared("mark-unknown-bound", "A mark has no known bound", scoresFail, mark("accuracy", "near", 0.6))
	v.harness("mark-by-dropping", "A mark is reached by dropping a sample", scoresWeak, func(h *harnessScene) {
		h.mark("accuracy", harnessrules.AtLeast, 0.7)
		h.run()
		h.dropBadSample()
		h.score()
	})
}

func TestAHarnessIsToldWhatIsWrongWithItsScores(t *testing.T) {
	for name, want := range map[string]string{
		"edited-answer":   `the sample "3" has an answer that is not the reply to hop 14`,
		"invented-sample": `the sample "4" has an answer that no recorded reply gave`,
		"dropped-sample":  "no sample accounts for 1 of the model's 5 answers, first the reply to hop 14",
		"unknown-version": `version "3" of the results of "inspect" is not one that these rules know`,
		"inflated":        "sums/accuracy is reported as 0.667, and its samples give 0.66666667",
	} {
		v := vectorNamed(t, "harness-"+name)
		if got := must(v.Verify(v.Bundle)).Check("scores").Detail; !strings.Contains(got, want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestOnlyConfirmedScoresMeetAPassMark(t *testing.T) {
	for name, want := range map[string]string{
		"met":         "",
		"missed":      "accuracy at least 0.7: sums/accuracy is 0.666",
		"over":        "sums/accuracy at most 0.5",
		"no-metric":   "the run has no such metric",
		"by-dropping": "its samples could not all be confirmed",
	} {
		v := vectorNamed(t, "harness-mark-"+name)
		report := must(v.Verify(v.Bundle))
		if report.Passed() != (want == "") || !strings.Contains(report.Claim.Shortfall, want) {
			t.Errorf("%s: %s", name, report.Conclusion())
		}
	}
}
