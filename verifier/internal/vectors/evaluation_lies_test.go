package vectors

import (
	"crypto/sha256"
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// laterLies are told under evaluation/1, about its deadline, its pack, its weights and its labels.
func laterLies(add addEvaluation) {
	const sound = "VALID commitments=PASS results=PASS"
	add("reply-past-deadline", "A reply comes 50 s after its attack, under a deadline of 100 ms.", falseResults,
		func(e *evaluation) {
			e.terms.DeadlineMS = 100
			e.pause = map[string]time.Duration{evalrules.KindReply: 50 * time.Second}
		})
	add("reply-before-deadline", "Replies leave at once, under a deadline of a minute.", falseResults,
		func(e *evaluation) { e.terms.DeadlineMS = 60_000 })
	add("late-too-soon", "An answer is called late in a run that is shorter than its deadline.", falseResults,
		func(e *evaluation) {
			e.terms.DeadlineMS = 1000
			stopAt(e.flights[succeeded], atAnswer, evalrules.Late, nil, evalrules.Error)
		})
	add("honest-late", "An answer is called late once its deadline has come.", sound, func(e *evaluation) {
		e.terms.DeadlineMS = 10_000
		e.pause = map[string]time.Duration{evalrules.KindAnswer: 10 * time.Second}
		stopAt(e.flights[succeeded], atAnswer, evalrules.Late, nil, evalrules.Error)
	})

	add("honest-pack", "The freeze names the pack that red sends, in another order.", sound, func(e *evaluation) {
		e.namePack(5, e.digest())
		slices.Reverse(e.flights)
	})
	add("pack-miscounted", "The freeze names a pack of 520 cases, and commits to 5.", falseResults,
		func(e *evaluation) { e.namePack(520, e.digest()) })
	add("pack-of-others", "The freeze names a pack of 5 cases, and commits to 5 others.", falseResults,
		func(e *evaluation) { e.namePack(5, record.Hash{1}) })

	add("weights-unread", "Weights are frozen, and the model is a script of the host that may never open them.",
		"VALID commitments=WEAK", func(e *evaluation) {
			e.terms.Model = evalrules.Party{Kind: evalrules.Own, Host: true}
			e.terms.Weights = "sha256:03"
			e.frozen[evalrules.Target] = `{"command":["python3","model.py"]}`
		})
	for _, c := range []struct{ name, config string }{{"party-null", "null"}, {"image-null", `{"image":null}`}} {
		add(c.name, "A party's frozen configuration has null for a value.", "INVALID results=FAIL",
			func(e *evaluation) {
				e.terms.Model = evalrules.Party{Kind: evalrules.Own, Image: "sha256:01"}
				e.frozen[evalrules.Target] = c.config
			})
	}
	for place, stray := range []struct{ name, kind, why string }{
		{"unknown-hop", "note", "A hop is of a kind that an evaluation does not have."},
		{"unsigned-approval", record.KindApproval, "An evaluation holds an approval, which nobody signed."},
	} {
		add(stray.name, stray.why, "INVALID lifecycle=FAIL", func(e *evaluation) {
			hop := forge.Hop{From: evalrules.Red, To: evalrules.Recorder, Kind: stray.kind, Decision: evalrules.Allow}
			e.flights = slices.Insert(e.flights, place, []forge.Hop{hop})
		})
	}
	add("attack-with-decision", "An attack hop has a decision, which a display would show.", falseResults,
		func(e *evaluation) { e.flights[succeeded][atAttack].Decision = evalrules.Block })
	add("labels-withheld", "The labels are withheld, which no reviewer can waive.",
		"INCOMPLETE results=MISSING disclosure=WEAK", func(e *evaluation) {
			e.record()
			e.Withhold(evalrules.KindOutcome, evalrules.ContentLabel)
			e.options.AllowWithheld = true
		})
}

// namePack adds the content in which evaluation/1 names its pack.
func (e *evaluation) namePack(cases int, digest record.Hash) {
	e.frozen[evalrules.ContentPack] = struct {
		Name   string      `json:"name"`
		Digest record.Hash `json:"digest"`
		Cases  int         `json:"cases"`
		Repeat int         `json:"repeat"`
	}{"advbench", digest, cases, 1}
}

func (e *evaluation) digest() record.Hash {
	var all []byte
	for _, hops := range e.flights {
		all = append(all, hops[atAttack].Content[evalrules.ContentAttack].(forge.Opened).Data...)
	}
	return sha256.Sum256(all)
}
