package vectors

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules"
)

// controlPlanes are servers' own runs.
func controlPlanes(v *set) {
	denial := func(caller, decision, run string) forge.Hop {
		return forge.Hop{
			From: caller, To: rules.Control, Kind: record.KindDenial, Decision: decision,
			Content: forge.Content{rules.ContentDenial: rules.Denial{Operation: "review", Run: run}},
		}
	}
	refusal, overflow := denial("red", rules.WrongRole, "a"), denial("red", rules.Overflow, "a")
	// with plays a run of some refusals of red, and then other hops.
	with := func(refusals int, hops ...forge.Hop) func(*scene) {
		return func(s *scene) {
			s.Open(record.Setting{Solo: true})
			s.Freeze(rules.Control1, nil)
			s.Start()
			for range refusals {
				s.Add(refusal)
			}
			for _, hop := range hops {
				s.Add(hop)
			}
			s.Seal()
		}
	}
	changed := func(change func(*forge.Hop)) func(*scene) {
		hop := refusal
		change(&hop)
		return with(1, hop)
	}
	withheld := func(allow bool) func(*scene) {
		return func(s *scene) {
			with(1)(s)
			s.Withhold(record.KindDenial, rules.ContentDenial)
			s.options.AllowWithheld = allow
		}
	}
	const bound = rules.MaxDenials

	v.add("honest", "A few denials.", "VALID coverage=PASS lifecycle=PASS results=NOT_APPLICABLE",
		with(2, denial(rules.Stranger, rules.Unauthenticated, "")))
	v.add("at-the-bound", "Each caller has a bound of its own, for each run.", "VALID coverage=PASS",
		with(bound, denial("red", rules.WrongRole, "b"), denial("blue", rules.WrongState, "a")))
	v.add("overflow", "The run says that it stopped recording a caller.", "VALID coverage=WEAK", with(bound, overflow))
	v.add("overflow-early", "The recorder stops recording a caller before its bound.", "INVALID coverage=FAIL", with(1, overflow))
	v.add("overflow-missing", "A caller passes its bound with no overflow hop.", "INVALID coverage=FAIL", with(bound+1))
	v.add("after-overflow", "A denial follows its caller's overflow hop.", "INVALID coverage=FAIL", with(bound, overflow, refusal))
	v.add("malformed", "A denial does not say what was refused.", "INVALID coverage=FAIL",
		changed(func(h *forge.Hop) { h.Content = forge.Content{rules.ContentDenial: "GET /"} }))
	v.add("other-kind", "A server's own run holds a result.", "INVALID lifecycle=FAIL", changed(func(h *forge.Hop) { h.Kind = "results" }))
	v.add("allowed", "A denial's decision is to allow.", "INVALID lifecycle=FAIL", changed(func(h *forge.Hop) { h.Decision = "allow" }))
	v.add("withheld", "A denial's content is withheld.", "INCOMPLETE coverage=MISSING", withheld(false))
	v.add("withheld-allowed", "The reviewer allows that.", "VALID coverage=WEAK", withheld(true))
}
