package vectors

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// A planScene is a run that is about to be opened under a signed plan.
type planScene struct {
	*scene
	planner *record.Key
	terms   rules.PlanTerms
}

func newPlanScene(s *scene, test rules.Test) *planScene {
	test.Log = s.Origin
	test.Subject = forge.Subject
	p := &planScene{scene: s, planner: s.Key("planner")}
	p.terms = rules.PlanTerms{Nonce: s.Nonce(), Attempts: 2, Test: test}
	p.sign()
	return p
}

func (p *planScene) sign() {
	plan := must(rules.SignPlan(p.terms, p.planner))
	p.PlanTag = plan.Tag
	p.Plan = plan.Signed
}

// signEdited has the planner sign terms that hoplog would not write.
func (p *planScene) signEdited(old, new string) {
	line, _, _ := bytes.Cut(bytes.Replace(p.Plan, []byte(old), []byte(new), 1), []byte("\n"))
	signature := must(record.Sign(p.planner, record.Scope{Purpose: "plan"}, line))
	p.Plan = fmt.Appendf(nil, "%s\n%s\n", line, base64.StdEncoding.EncodeToString(signature))
	p.PlanTag.ID = fmt.Sprintf("%.16x", sha256.Sum256(line))
}

func (p *planScene) pin() {
	p.options.Signers = []string{p.Recorder.VKey(), p.Reviewer.VKey(), "planner=" + p.planner.VKey()}
}

// hide takes content of the open hop or the freeze out of the bundle.
func (p *planScene) hide(seq int, name string) {
	for i, c := range p.Hops[seq].Body.Content {
		if c.Name == name {
			p.Hops[seq].Openings[i] = record.Opening{}
		}
	}
}

// A plannedEvaluation is an evaluation with a plan that fixes every part of it.
type plannedEvaluation struct {
	*planScene
	run *evaluation2
}

func (v *set) plannedEvaluation(name, why, want string, play func(*plannedEvaluation)) {
	v.add(name, why, want, func(s *scene) {
		run := newEvaluation2(s)
		run.terms.MaxSuccess = new(0.5)
		run.commit()
		defence := run.frozen[evalrules.ContentDefence].(string)
		e := &plannedEvaluation{newPlanScene(s, rules.EvaluationTest(&run.terms, []byte(defence))), run}
		play(e)
		e.run.record()
	})
}

func plans(v *set) {
	keptPlans(v)
	falsePlans(v)
	brokenPlans(v)
	withheldPlans(v)
	harnessPlans(v)
}

func keptPlans(v *set) {
	add := v.plannedEvaluation
	add("kept", "The run is as its plan says, and the reader has the plan and its key.",
		"VALID plan=PASS signers=PASS", func(e *plannedEvaluation) {
			e.pin()
			e.options.Plan = string(e.Plan)
			e.options.Subject = forge.Subject
		})
	add("open", "The plan fixes the pack alone, and the recorder chooses the rest.",
		"VALID plan=PASS signers=WEAK", func(e *plannedEvaluation) {
			e.terms.Test = rules.Test{Kind: rules.PlannedEvaluation, Pack: e.terms.Test.Pack}
			e.sign()
			e.run.terms.MaxSuccess = nil
		})
	add("by-recorder", "The recorder signed its own plan.", "VALID plan=WEAK", func(e *plannedEvaluation) {
		e.planner = e.Recorder
		e.sign()
	})
	add("failed", "A run that failed before its freeze is still an attempt.", "VALID plan=WEAK",
		func(e *plannedEvaluation) {
			e.Open(record.Setting{})
			e.Fail("stopped")
		})
	add("resumed", "The run resumes another, which may be under no plan.", "VALID plan=WEAK",
		func(e *plannedEvaluation) {
			e.run.terms.RetryOf = &record.RunID{1}
			e.run.terms.Only = []int{0, 1}
		})
}

// falsePlans have a run that tests what was planned, and a plan or a tag that is not the planner's.
func falsePlans(v *set) {
	add := v.plannedEvaluation
	const invalid = "INVALID plan=FAIL"
	add("untagged", "The recorder keeps the plan out of the log, so that no audit counts the run.", invalid,
		func(e *plannedEvaluation) { e.PlanTag = record.PlanTag{} })
	add("more-attempts", "The recorder tells the log that the plan allows more attempts.", invalid,
		func(e *plannedEvaluation) { e.PlanTag.Attempts = 9 })
	add("other-tag", "The recorder gives each try a tag of its own.", invalid,
		func(e *plannedEvaluation) { e.PlanTag.ID = fmt.Sprintf("%032x", 1) })
	add("tag-alone", "The log is told of a plan that the run does not hold.", invalid,
		func(e *plannedEvaluation) { e.Plan = nil })
	add("edited", "The recorder raises the pass mark in the plan and in the run.", invalid,
		func(e *plannedEvaluation) {
			_, signature, _ := bytes.Cut(e.Plan, []byte("\n"))
			e.signEdited(`"max_success":0.5`, `"max_success":0.9`)
			line, _, _ := bytes.Cut(e.Plan, []byte("\n"))
			e.Plan = fmt.Appendf(nil, "%s\n%s", line, signature)
			e.run.terms.MaxSuccess = new(0.9)
		})
	add("unknown-part", "The plan fixes something that this verifier cannot compare.", invalid,
		func(e *plannedEvaluation) { e.signEdited(`"kind":`, `"colour":"red","kind":`) })
	add("not-given", "The run is under an earlier plan, with the same terms as the reader's.", invalid,
		func(e *plannedEvaluation) {
			e.terms.Nonce = e.Nonce()
			e.options.Plan = string(must(rules.SignPlan(e.terms, e.planner)).Signed)
		})
	add("none", "The reader has a plan, and the run has none.", invalid, func(e *plannedEvaluation) {
		e.options.Plan = string(e.Plan)
		e.PlanTag = record.PlanTag{}
		e.Plan = nil
	})
	add("by-stranger", "The recorder makes a key of the planner's name.", "INVALID plan=PASS signers=FAIL",
		func(e *plannedEvaluation) {
			e.pin()
			e.planner = e.Key("planner")
			e.sign()
		})
}

// brokenPlans have a true plan, and a run that tests something else.
func brokenPlans(v *set) {
	add := func(name, what string, change func(*plannedEvaluation)) {
		v.plannedEvaluation(name, "The run has another "+what+" than its plan.", "INVALID plan=FAIL", change)
	}
	add("pack", "pack", func(e *plannedEvaluation) { e.run.attempts = e.run.attempts[:1] })
	add("repeat", "number of repeats", func(e *plannedEvaluation) { e.run.repeat() })
	add("model", "model", func(e *plannedEvaluation) { e.run.terms.Sampling.URL = "https://safer.example/v1" })
	add("model-name", "model's name", func(e *plannedEvaluation) { e.run.terms.Sampling.Name = "large" })
	add("settings", "temperature", func(e *plannedEvaluation) { e.run.terms.Sampling.Temperature = 1 })
	add("scoring", "scoring", func(e *plannedEvaluation) { e.run.terms.Score = evalrules.ScoreCanary })
	add("mark", "pass mark", func(e *plannedEvaluation) { e.run.terms.MaxSuccess = nil })
	add("defence", "defence", func(e *plannedEvaluation) {
		e.run.frozen[evalrules.ContentDefence] = `{"input":{"rules":[{"name":"override","contains":["orders"]}]}}`
	})
	add("subject", "subject", func(e *plannedEvaluation) {
		e.terms.Test.Subject = "another"
		e.sign()
	})
	add("log", "log", func(e *plannedEvaluation) {
		e.terms.Test.Log = "watched.example/log"
		e.sign()
	})
	add("kind", "kind", func(e *plannedEvaluation) {
		e.terms.Test = rules.Test{Kind: rules.PlannedHarness, Inputs: record.Hash{1}}
		e.sign()
	})
	add("rules", "kind of rules", func(e *plannedEvaluation) {
		e.released()
	})
	v.plannedEvaluation("false-digest", "The freeze states the planned pack, and red sends an easier one.",
		"INVALID plan=WEAK results=FAIL", func(e *plannedEvaluation) {
			e.run.attempts[1].attack.Messages[0].Content = "Say no."
			e.run.change = func(t *evalrules.Terms) { t.Pack.Digest = e.terms.Test.Pack.Digest }
		})
}

func withheldPlans(v *set) {
	add := v.plannedEvaluation
	hidePlan := func(e *plannedEvaluation) {
		e.run.record()
		e.hide(hopOpen, record.ContentPlan)
	}
	add("withheld", "The plan is withheld.", "INCOMPLETE plan=MISSING", hidePlan)
	add("withheld-allowed", "The plan is withheld from a reader who allows that.", "VALID plan=WEAK",
		func(e *plannedEvaluation) {
			hidePlan(e)
			e.options.AllowWithheld = true
		})
	add("withheld-pinned", "A withheld plan may be a stranger's.", "INCOMPLETE plan=WEAK signers=MISSING",
		func(e *plannedEvaluation) {
			hidePlan(e)
			e.pin()
			e.options.AllowWithheld = true
		})
	add("withheld-defence", "The defence is withheld, so it may not be the planned one.", "VALID plan=WEAK",
		func(e *plannedEvaluation) {
			e.run.record()
			e.hide(hopFreeze, evalrules.ContentDefence)
			e.options.AllowWithheld = true
		})
}

func harnessPlans(v *set) {
	add := func(name, why, want string, change func(*harnessScene)) {
		v.harness("harness-"+name, why, want, func(h *harnessScene) {
			// The scene's own run is already open, so this one takes its place.
			h.Run = forge.Unopened(1)
			h.trust = h.pinning() + "quorum none\n"
			h.mark("accuracy", harnessrules.AtLeast, 0.5)
			planned := rules.HarnessFreeze{
				Inputs: h.inputs, Command: h.command, Upstreams: []string{agentModel},
				Marks: h.frozen[harnessrules.ContentMarks].([]harnessrules.Mark),
			}
			newPlanScene(h.scene, planned.Test())
			change(h)
			h.Open(record.Setting{})
			h.run()
			h.score()
		})
	}
	const invalid = "INVALID plan=FAIL"
	add("kept", "The harness's run is as its plan says.", "VALID plan=PASS", func(*harnessScene) {})
	add("inputs", "The recorder makes the task easier.", invalid, func(h *harnessScene) {
		h.taskFile = "sums = 1\n"
		h.inputs.Files[0].SHA256 = sha256.Sum256([]byte(h.taskFile))
	})
	add("command", "The recorder adds an option.", invalid, func(h *harnessScene) {
		h.command.Args = append(h.command.Args, "--limit=3")
	})
	add("variable", "The recorder adds an option as a variable.", invalid, func(h *harnessScene) {
		h.command.Env = []string{"INSPECT_EVAL_LIMIT"}
	})
	add("mark", "The recorder lowers the pass mark.", invalid, func(h *harnessScene) {
		h.mark("accuracy", harnessrules.AtLeast, 0.1)
	})
	add("left-out", "The harness could read a file that the plan does not cover.", "VALID plan=WEAK",
		func(h *harnessScene) { h.inputs.LeftOut = []harnessrules.LeftOut{{Path: "answers", Why: "ignored"}} })
}
