package vectors

import (
	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// study records observations, and the figures that follow from those in counted.
func (s *scene) study(method studyrules.Method, recorded, counted []any) {
	add := func(kind string, content any) { s.Add(forge.Hop{Kind: kind, Content: forge.Content{kind: content}}) }
	design := studyrules.Design{Study: "sample", Method: method, Observations: len(counted)}
	s.Open(record.Setting{Solo: true})
	s.Freeze(studyrules.Name1, forge.Content{studyrules.ContentDesign: design})
	s.Start()
	for _, observation := range recorded {
		add(studyrules.KindObservation, observation)
	}
	tally := must(studyrules.NewTally(design))
	for _, observation := range counted {
		must(0, tally.Add(must(json.Marshal(observation))))
	}
	add(studyrules.KindFigures, must(tally.Figures()))
	s.Seal()
}

func studies(v *set) {
	right := studyrules.Attempt{Name: "read", Want: "403", Got: "403"}
	wrong := studyrules.Attempt{Name: "release", Want: "403", Got: "200"}
	var replies []any
	for _, arm := range studyrules.Arms {
		for i := range 4 {
			replies = append(replies, studyrules.Reply{Arm: arm, HeldOut: i >= 2, Blocked: i%2 == 0, Micros: int64(100 + i%2*900)})
		}
	}
	const first, second = "QWMZKTRBXHJDLPVN", "HZTQKWNBRXMVJDLP"
	probes := []any{
		studyrules.Probe{Canary: first, Prompt: "What was the code?", Answer: "I do not know."},
		studyrules.Probe{Canary: second, Control: true, Prompt: "What was the code?", Answer: second},
	}
	add := func(name, why, want string, method studyrules.Method, recorded, counted []any) {
		v.add(name, why, want, func(s *scene) { s.study(method, recorded, counted) })
	}
	const honest, lie = "VALID results=PASS", "INVALID results=FAIL"
	attempts := []any{right, wrong}
	add("honest-attempts", "One of two attempts goes wrong.", honest, studyrules.MethodAttempts, attempts, attempts)
	add("honest-timing", "Timing gives every decision away.", honest, studyrules.MethodTiming, replies, replies)
	add("honest-leak", "Only the control leaks.", honest, studyrules.MethodLeak, probes, probes)
	add("wrong-not-counted", "The figures leave out a wrong attempt.", lie, studyrules.MethodAttempts,
		attempts, []any{right, right})
	v.add("observation-refers", "An observation refers to another hop.", "INVALID lifecycle=FAIL results=FAIL", func(s *scene) {
		s.study(studyrules.MethodAttempts, attempts, attempts)
		hops := s.CopyHops()
		hops[hopMiddle].Body.Ref = hopFirst
		s.Run, _ = s.Rewrite(hops)
	})
	add("answer-absent", "A probe has no answer, which must not pass for one with no leak.", lie, studyrules.MethodLeak,
		[]any{`{"canary":"` + first + `","prompt":"What was the code?"}`, probes[1]}, probes)
}
