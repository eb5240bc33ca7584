package vectors

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// reviewsOfCommands are the vectors in which endpoint/2 differs from endpoint/1.
func reviewsOfCommands(s *set) {
	review := func(name, why, want, version string, alerted bool, change func(*endpointrules.Event, *scene) forge.Content) {
		s.add(name, why, want, func(sc *scene) {
			r := newReviewScene(sc)
			r.rules = version
			r.analyst = nil
			r.set.Rules = []endpointrules.Rule{{
				Name: "encoded", Severity: endpointrules.Low, When: []endpointrules.Condition{{"command": {`\s-enc\s`}}},
			}}
			r.events = r.events[3:]
			r.hidden = change(&r.events[0], sc)
			r.claims = nil
			if alerted {
				r.claims = []endpointrules.Claim{
					{Severity: endpointrules.Low, User: "accounts", Host: "a", Rules: []string{"encoded"}, Events: []uint64{3}},
				}
			}
			r.whole()
		})
	}
	spaced := func(e *endpointrules.Event, _ *scene) forge.Content {
		e.Command = "pwsh\u00a0-enc\u00a0AAAA"
		return nil
	}
	hidden := func(e *endpointrules.Event, sc *scene) forge.Content {
		value := forge.Opened{Nonce: sc.Nonce(), Data: []byte("a -enc b")}
		e.Command = "pwsh --password hidden:" + record.Commit(value.Nonce, value.Data).String()
		e.Hidden = &endpointrules.Hidden{Patterns: []string{`command: \s-enc\s`}}
		return forge.Content{"hidden.1": value}
	}
	const valid, falseResults = "VALID results=PASS disclosure=PASS", "INVALID results=FAIL"
	v1, v2 := endpointrules.Name1, endpointrules.Name2
	review("1-no-break-space", "Under /1, a no-break space is no space.", valid, v1, false, spaced)
	review("2-no-break-space", "Under /2, a no-break space is a space.", valid, v2, true, spaced)
	review("2-no-break-space-dropped", "Under /2, that alert cannot be left out.", falseResults, v2, false, spaced)
	review("2-hidden", "A pattern that only the hidden value has still raises its alert.", valid, v2, true, hidden)
	review("2-hidden-nothing", "An event says what its hidden values hold, and has none.", falseResults, v2, true,
		func(e *endpointrules.Event, sc *scene) forge.Content {
			hidden(e, sc)
			e.Command = "pwsh"
			return nil
		})
	review("1-hidden", "Under /1, an event hides nothing.", "INVALID lifecycle=FAIL", v1, false, hidden)
}

// streamsWithText are the vectors in which events/3 differs from events/1.
func streamsWithText(s *set) {
	stream := func(name, why, want, version string, content forge.Content) {
		s.add(name, why, want, func(sc *scene) {
			sc.Open(record.Setting{})
			sc.Freeze(version, nil)
			sc.Start()
			sc.Add(forge.Hop{Kind: rules.KindEvent, Content: content})
			sc.Seal()
		})
	}
	const invalid = "INVALID lifecycle=FAIL"
	stream("events-3-text", "A line that is not JSON is kept as text, with a hidden value.", "VALID disclosure=PASS",
		rules.Events3, forge.Content{rules.ContentText: "not JSON", "hidden.1": "a value"})
	stream("events-3-hidden-whole", "A whole event is called hidden.", invalid,
		rules.Events3, forge.Content{rules.KindEvent: "{}", "hidden.event": "an awkward event"})
	stream("events-1-text", "Under /1, no line is text.", invalid, rules.Events1, forge.Content{rules.ContentText: "not JSON"})
}
