package vectors

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
)

func lifecycles(v *set) {
	const wrong = "INVALID lifecycle=FAIL chain=PASS inclusion=PASS"
	extra := func(name, why string, before int, add func(*scene)) {
		v.add(name, why, wrong, func(s *scene) { s.releasedWith(before, func() { add(s) }) })
	}
	event := func(s *scene) { s.event("{}") }
	extra("work-before-freeze", "Work is logged before the test was fixed.", hopFreeze, event)
	extra("work-before-start", "Work is logged between the freeze and the start.", hopStart, event)
	extra("second-freeze", "The rules are frozen again, half way.", hopMiddle, func(s *scene) { s.Freeze("events/1", nil) })
	extra("second-start", "The run starts twice.", hopMiddle, func(s *scene) { s.Start() })
	extra("hop-after-terminal", "A hop comes between the ending and the release.", hopRelease, event)
	extra("second-terminal", "A sealed run is sealed again.", hopRelease, func(s *scene) { s.Seal() })
	extra("release-while-running", "A release comes before the seal.", hopLast, func(s *scene) { s.Release() })
	extra("unsigned-terminal", "A plain hop calls itself the terminal.", hopLast,
		func(s *scene) { s.Add(forge.Hop{Kind: record.KindTerminal}) })
	extra("terminal-of-other-kind", "The terminal leaf's body is an event.", hopTerminal,
		func(s *scene) { s.EditBody = func(b *record.Body) { b.Kind = "denial" } })
	extra("result-in-a-stream", "A stream of events holds a hop that looks like a result.", hopLast,
		func(s *scene) { s.Add(forge.Hop{Kind: "outcome", Decision: "resisted"}) })
	extra("decided-ending", "The terminal hop shows a decision, which nothing checks.", hopTerminal,
		func(s *scene) { s.EditBody = func(b *record.Body) { b.Decision = "approved" } })
	extra("release-of-one-hop", "The release refers to one event, as if it were about that.", hopRelease,
		func(s *scene) { s.EditBody = func(b *record.Body) { b.Ref = hopFirst } })
	v.add("release-with-content", "The release adds content to a sealed run.", wrong, func(s *scene) {
		s.releasedWith(hopRelease, func() { s.EditBody = func(b *record.Body) { b.Content = []record.Commitment{{Name: "note"}} } })
		s.Hops[hopRelease].Openings = make([]record.Opening, 1)
	})
	after := func(name, why string, last int, add func(*scene)) {
		v.add(name, why, wrong, func(s *scene) {
			s.play(hopOpen, last)
			add(s)
		})
	}
	after("hop-after-release", "A hop follows the release.", hopRelease, event)
	after("second-release", "The run is released twice.", hopRelease, func(s *scene) { s.Release() })
	after("release-of-failed", "A FAILED run is released.", hopLast, func(s *scene) { s.Fail("outage"); s.Release() })
	after("sealed-after-failed", "A FAILED run is then sealed.", hopLast, func(s *scene) { s.Fail("outage"); s.Seal() })
	after("never-frozen", "The run starts with no freeze.", hopOpen, func(s *scene) { s.Start(); s.Seal() })
	after("never-started", "A frozen run is sealed.", hopFreeze, func(s *scene) { s.Seal() })
	after("no-rules", "The freeze names no rules.", hopOpen, func(s *scene) {
		s.Add(forge.Hop{Kind: record.KindFreeze})
		s.play(hopStart, hopRelease)
	})
	v.add("newer-rules", "Rules that this version does not know cannot be checked.", "NONE", func(s *scene) {
		s.play(hopOpen, hopOpen)
		s.Freeze("events/2", nil)
		s.play(hopStart, hopRelease)
	})
	v.add("setting-null", "The open hop's setting has null for a boolean.", "INVALID checkpoint=FAIL", func(s *scene) {
		s.OpenWith(forge.Content{record.ContentSetting: `{"solo":false,"embedded_log":null}`})
		s.play(hopFreeze, hopRelease)
	})
	v.add("setting-absent", "The open hop's setting does not say who held the log's key.", "INVALID checkpoint=FAIL",
		func(s *scene) {
			s.OpenWith(forge.Content{record.ContentSetting: `{"solo":false}`})
			s.play(hopFreeze, hopRelease)
		})
	v.add("setting-malformed", "The open hop's setting has an unknown key.", "INVALID checkpoint=FAIL", func(s *scene) {
		s.OpenWith(forge.Content{record.ContentSetting: `{"solo":false,"embedded_log":false,"audited":true}`})
		s.play(hopFreeze, hopRelease)
	})
}
