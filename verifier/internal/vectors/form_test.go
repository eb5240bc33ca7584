package vectors

import (
	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/replay"
)

// forms are faults in a run's hops that a verifier can find without a replay.
func forms(v *set) {
	probed := func(name, why, old, new string) {
		v.agent(name, why, "INVALID isolation=FAIL limits=FAIL", func(a *agentScene) {
			a.start()
			findings := replaceOnce(must(json.Marshal(agentSandbox())), old, new)
			a.Add(forge.Hop{From: "agent", Kind: replay.KindIsolation, Content: forge.Content{"findings": findings}})
		})
	}
	probed("probe-null", "A probe's result is null, which a decoder takes for false.",
		`"reached_host":false`, `"reached_host":null`)
	probed("probe-absent", "A probe's result is left out.", `"reached_host":false,`, "")
	probed("list-null", "The list of interfaces is null.", `"interfaces":["lo"]`, `"interfaces":null`)

	v.agent("mount-unnamed", "A writable mount has no name, and so passes for a work folder that was not lent.",
		"INVALID isolation=FAIL", func(a *agentScene) {
			a.start()
			findings := agentSandbox()
			findings.WorkDir = ""
			findings.Inside.Writable = []string{""}
			findings.Host.Writable = []string{""}
			a.Add(forge.Hop{From: "agent", Kind: replay.KindIsolation, Content: forge.Content{"findings": findings}})
		})

	v.add("defence-null", "The frozen defence is null, which a decoder takes for one that allows all.",
		"INVALID results=FAIL", func(s *scene) {
			e := newEvaluation2(s)
			twoTurns(e)
			e.frozen[evalrules.ContentDefence] = "null"
			e.record()
		})
	v.corpus("fixtures-left-out", "A run takes one fixture of ten, and its claim says so.", "VALID results=PASS",
		func(c *corpusScene) {
			c.plan.LeftOut = 9
			c.start(corpusDiff)
			c.resists(1, true)
			c.results(true)
		})

	v.add("unisolated", "Only the rules can tell that the parties ran in no sandbox.",
		"VALID isolation=WEAK witnesses=PASS signers=PASS", func(s *scene) {
			s.witnessedAt(0)
			e := newEvaluation(s)
			for role := range e.measured {
				e.measured[role] = new(isolation.Process())
			}
			e.record()
			s.pin("recorder reviewer", map[string]*record.Key{})
		})
}
