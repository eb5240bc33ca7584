package vectors

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/conformance"
	"example.com/hoplog/verifier/internal/forge"
)

func honest(v *set) {
	const core = "bundle=PASS inclusion=PASS chain=PASS terminal=PASS lifecycle=PASS disclosure=PASS "
	v.add("released", "A released stream among other people's entries.",
		"VALID "+core+"checkpoint=PASS consistency=PASS witnesses=WEAK signers=WEAK commitments=NOT_APPLICABLE "+
			"isolation=NOT_APPLICABLE limits=NOT_APPLICABLE results=NOT_APPLICABLE policy=NOT_APPLICABLE "+
			"approvals=NOT_APPLICABLE mandate=NOT_APPLICABLE artifacts=NOT_APPLICABLE coverage=NOT_APPLICABLE "+
			"anchor=NOT_APPLICABLE", (*scene).released)
	v.add("sealed", "A sealed run needs no release.", "VALID "+core, func(s *scene) { s.play(hopOpen, hopTerminal) })
	v.add("release-left-out", "Offline, a released run can pass for a sealed one.", "VALID "+core, func(s *scene) {
		s.released()
		s.omit(hopRelease, hopRelease)
	})
	v.add("alone-in-the-log", "With no other entry, the inclusion member is empty.", "VALID "+core, func(s *scene) {
		s.Open(record.Setting{})
		s.Freeze("events/1", nil)
		s.Start()
		s.Seal()
	})
	v.add("far-apart", "Gaps of hundreds of entries.", "VALID "+core, func(s *scene) {
		for i, step := range s.steps() {
			s.Noise(97 * i)
			step()
		}
	})
	v.add("retried", "The log holds a second copy of a leaf, after a retry.", "VALID "+core, func(s *scene) {
		s.releasedWith(hopLast, func() { s.Log.Add(s.Hops[hopMiddle].RawLeaf) })
	})
	v.add("repacked", "Another tool packed the same members again.", "VALID "+core, func(s *scene) {
		s.released()
		s.compact()
	})
	for _, c := range []struct {
		name string
		last int
	}{{"created", hopOpen}, {"frozen", hopFreeze}, {"running", hopMiddle}} {
		v.add("failed-while-"+c.name, "A run may fail in any state.", "VALID "+core, func(s *scene) {
			s.play(hopOpen, c.last)
			s.Fail("the model server stopped")
			s.options.ExpectState = record.Failed
		})
	}
	v.add("failed-without-waiting", "A run that fails need not have had a checkpoint.",
		"VALID "+core+"consistency=NOT_APPLICABLE", func(s *scene) {
			s.play(hopOpen, hopOpen)
			s.EditBody = func(b *record.Body) { b.Awaited = nil }
			s.Fail("the witnesses stayed away")
		})
	v.add("denial-while-waiting", "The control plane records a refusal before the freeze.", "VALID "+core, func(s *scene) {
		s.releasedWith(hopFreeze, func() { s.Add(forge.Hop{From: "red", Kind: record.KindDenial, Decision: "deny"}) })
	})
	v.add("embedded-log", "The log's key was in the recorder's process.", "VALID "+core+"checkpoint=WEAK", func(s *scene) {
		s.Open(record.Setting{Solo: true, EmbeddedLog: true})
		s.play(hopFreeze, hopRelease)
	})
}

func pins(v *set) {
	with := func(set func(*scene)) func(*scene) {
		return func(s *scene) {
			s.released()
			set(s)
		}
	}
	head := func(s *scene, hop int) string { return record.LeafHash(s.Hops[hop].RawLeaf).String() }
	v.add("all-met", "Run, subject, state and head are as expected.", "VALID", with(func(s *scene) {
		s.options.RunID, s.options.Subject = s.ID.String(), forge.Subject
		s.options.ExpectState, s.options.ExpectHead = record.Released, head(s, hopTerminal)
	}))
	v.add("other-run", "The reviewer expects another run.", "INVALID chain=FAIL",
		with(func(s *scene) { s.options.RunID = record.RunID{1}.String() }))
	v.add("other-subject", "The reviewer expects another subject.", "INVALID chain=FAIL",
		with(func(s *scene) { s.options.Subject = "Forged" }))
	v.add("other-state", "The reviewer expects a FAILED run.", "INVALID lifecycle=FAIL",
		with(func(s *scene) { s.options.ExpectState = record.Failed }))
	v.add("other-head", "The head is the terminal leaf's hash, not the release's.", "INVALID terminal=FAIL",
		with(func(s *scene) { s.options.ExpectHead = head(s, hopRelease) }))
	v.add("release-expected", "A sealed run is shown where a released one is expected.", "INVALID lifecycle=FAIL", func(s *scene) {
		s.play(hopOpen, hopTerminal)
		s.options.ExpectState = record.Released
	})
	v.add("signers-all", "Both signers are pinned.", "VALID signers=PASS",
		with(func(s *scene) { s.options.Signers = []string{s.Recorder.VKey(), s.Reviewer.VKey()} }))
	v.add("signers-some", "Only the reviewer is pinned.", "VALID signers=WEAK",
		with(func(s *scene) { s.options.Signers = []string{s.Reviewer.VKey()} }))
	v.add("signers-spare", "An unused pin is fine when every signer is pinned.", "VALID signers=PASS", with(func(s *scene) {
		s.options.Signers = []string{s.Recorder.VKey(), s.Reviewer.VKey(), s.Key("approver").VKey()}
	}))
	v.add("signers-other-reviewer", "The recorder released with a key of its own, under the reviewer's name.",
		"INVALID signers=FAIL", with(func(s *scene) { s.options.Signers = []string{s.Key("reviewer").VKey()} }))
	v.add("require-weak", "A required check is WEAK.", "INCOMPLETE witnesses=WEAK",
		with(func(s *scene) { s.options.Require = []string{"witnesses"} }))
	v.add("require-not-applicable", "A required check does not apply.", "INCOMPLETE isolation=NOT_APPLICABLE",
		with(func(s *scene) { s.options.Require = []string{"isolation"} }))
	v.add("require-met", "The required checks pass.", "VALID",
		with(func(s *scene) { s.options.Require = []string{"chain", "inclusion"} }))
	v.add("strict-weak", "A strict reviewer allows no WEAK.", "INCOMPLETE", with(func(s *scene) { s.options.Strict = true }))
	v.add("strict-met", "A witness, a log apart and pinned signers leave nothing WEAK.",
		"VALID checkpoint=PASS witnesses=PASS signers=PASS", func(s *scene) {
			s.trust = s.witnessedBy(s.Witness("w.example")) + "quorum w0\n"
			s.released()
			s.options.Strict, s.options.Signers = true, []string{s.Recorder.VKey(), s.Reviewer.VKey()}
		})
	failed := func(name, why, want string, options conformance.Options) {
		v.add("failed-"+name, why, want, func(s *scene) {
			s.trust = s.witnessedBy(s.Witness("w.example")) + "quorum w0\n"
			s.play(hopOpen, hopMiddle)
			s.Fail("the source went away")
			s.options = options
			s.options.Signers = []string{s.Recorder.VKey()}
		})
	}
	failed("strict", "Nothing is WEAK, but the run FAILED.", "INCOMPLETE", conformance.Options{Strict: true})
	failed("required", "The required check passes, but the run FAILED.", "INCOMPLETE chain=PASS",
		conformance.Options{Require: []string{"chain"}})
	failed("expected", "The reader asks for a FAILED run.", "VALID",
		conformance.Options{Strict: true, ExpectState: record.Failed})
	anchors(v)
}
