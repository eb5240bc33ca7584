package vectors

import (
	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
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
