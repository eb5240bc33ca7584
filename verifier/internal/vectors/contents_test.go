package vectors

import (
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
)

func contents(v *set) {
	const edited, malformed = "INVALID disclosure=FAIL chain=PASS inclusion=PASS", "INVALID bundle=FAIL"
	add := func(name, why, want string, change func(*scene)) {
		v.add(name, why, want, func(s *scene) {
			s.released()
			change(s)
		})
	}
	add("edited", "One character of an event.", edited, func(s *scene) { s.replace("openings", `{"n":2}`, `{"n":7}`) })
	add("other-nonce", "One bit of a nonce.", edited, func(s *scene) { s.Hops[hopMiddle].Openings[0].Nonce[0] ^= 1 })
	add("swapped", "Two hops have each other's opening.", edited, func(s *scene) {
		s.Hops[hopFirst].Openings, s.Hops[hopLast].Openings = s.Hops[hopLast].Openings, s.Hops[hopFirst].Openings
	})
	add("edited-though-allowed", "Allowing withheld content does not allow edited content.", edited, func(s *scene) {
		s.replace("openings", `{"n":2}`, `{"n":7}`)
		s.options.AllowWithheld = true
	})
	add("rules-edited", "An edit to unknown rules is INVALID, not merely newer.", edited,
		func(s *scene) { s.replace("openings", "events/1", "events/2") })
	add("unknown-form", "An opening of a form that does not exist.", malformed,
		func(s *scene) { s.Hops[hopMiddle].Openings[0].Form = 3 })
	add("huge-size", "An opening claims an exabyte.", malformed, func(s *scene) { s.Hops[hopMiddle].Openings[0].Size = 1 << 60 })
	for _, c := range []struct{ kind, name, lacking string }{
		{"event", "event", "disclosure"}, {"freeze", "rules", "lifecycle"}, {"open", "setting", "checkpoint"},
	} {
		add(c.name+"-withheld", "Content is withheld.", "INCOMPLETE disclosure=MISSING "+c.lacking+"=MISSING",
			func(s *scene) { s.Withhold(c.kind, c.name) })
		// Without the rules' name nobody knows which checks apply, so even an allowance leaves them missing.
		verdict := map[bool]string{false: "VALID", true: "INCOMPLETE"}[c.name == "rules"]
		add(c.name+"-withheld-allowed", "Content is withheld, and the reviewer allows it.",
			verdict+" disclosure=WEAK "+c.lacking+"=WEAK", func(s *scene) {
				s.Withhold(c.kind, c.name)
				s.options.AllowWithheld = true
			})
	}
	v.add("hidden-without-policy", "The recorder calls a field hidden, and no policy says so.",
		"INCOMPLETE disclosure=MISSING", func(s *scene) {
			s.play(hopOpen, hopLast)
			s.End(record.Sealed, forge.Content{"hidden.1": "an awkward result"})
		})
	v.add("empty", "Content may be empty.", "VALID disclosure=PASS",
		func(s *scene) { s.releasedWith(hopLast, func() { s.event("") }) })
	blobs(v)
	repeats(v)
}

func blobs(v *set) {
	add := func(name, why, want string, change func(s *scene, first string)) {
		v.add("blob"+name, why, want, func(s *scene) {
			s.releasedWith(hopMiddle, func() {
				s.event(large('a'))
				s.event(large('b'))
			})
			change(s, "blobs/"+s.Hops[hopMiddle].Body.Content[0].Hash.String())
			s.compact()
		})
	}
	const edited, malformed = "INVALID disclosure=FAIL", "INVALID bundle=FAIL"
	add("s", "Large content is in members of its own.", "VALID disclosure=PASS bundle=PASS", func(*scene, string) {})
	add("-edited", "One bit of a blob.", edited, func(s *scene, first string) { s.edit(first, flip(1000)) })
	add("-longer", "A blob has one byte more.", edited, func(s *scene, first string) {
		s.edit(first, func(b []byte) []byte { return append(b, 'a') })
	})
	add("-other-size", "An opening misstates a true blob's size.", edited,
		func(s *scene, _ string) { s.Hops[hopMiddle].Openings[0].Size++ })
	add("-missing", "A blob's member is gone.", malformed, func(s *scene, first string) {
		s.repack(func(m []member) []member { return slices.DeleteFunc(m, func(m member) bool { return m.name == first }) })
	})
	add("s-out-of-order", "Blobs are not in order of first use.", malformed, func(s *scene, _ string) {
		s.repack(func(m []member) []member {
			slices.Reverse(m[len(memberNames):])
			return m
		})
	})
	v.add("blob-used-twice", "Two hops commit to one blob.", "VALID disclosure=PASS", func(s *scene) {
		s.releasedWith(hopMiddle, func() {
			same := forge.Opened{Nonce: s.Nonce(), Data: large('a')}
			s.event(same)
			s.event(same)
		})
		s.compact()
	})
	v.add("blob-too-small", "Small content cannot be a blob.", malformed, func(s *scene) {
		s.released()
		hop := s.Hops[hopMiddle]
		s.Blobs[hop.Body.Content[0].Hash], hop.Openings[0].Form, hop.Openings[0].Data = hop.Openings[0].Data, record.Blob, nil
	})
}
