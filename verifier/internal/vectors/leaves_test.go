package vectors

import (
	"crypto/sha256"
	"slices"

	"example.com/hoplog/log/record"
)

func leaves(v *set) {
	// signed has the dishonest recorder sign and log one odd leaf, and go on from it.
	signed := func(name, why, want string, hop int, edit func(*scene, *record.Leaf)) {
		v.add(name, why, want, func(s *scene) {
			s.releasedWith(hop, func() { s.EditLeaf = func(l *record.Leaf) { edit(s, l) } })
		})
	}
	// resigned replaces a leaf's signature before it is logged.
	resigned := func(name, why, want string, hop int, sign func(*scene, *record.Leaf)) {
		v.add(name, why, want, func(s *scene) {
			s.releasedWith(hop, func() { s.EditSigned = func(l *record.Leaf) { sign(s, l) } })
		})
	}
	const broken, malformed = "INVALID chain=FAIL inclusion=PASS", "INVALID bundle=FAIL"
	signed("wrong-prev", "A logged hop does not follow the one before.", broken, hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Prev[0] ^= 1 })
	signed("skipped-number", "A sequence number is skipped.", broken+" terminal=FAIL consistency=FAIL", hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Seq++ })
	signed("repeated-number", "A sequence number is used twice.", broken+" terminal=FAIL consistency=FAIL", hopLast,
		func(_ *scene, l *record.Leaf) { l.Seq-- })
	signed("other-run", "A hop of another run is chained in.", broken, hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Run[0] ^= 1 })
	signed("other-recorder", "A hop of another recorder is chained in.", broken, hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Recorder[0] ^= 1 })
	signed("other-body", "A leaf commits to another body.", broken, hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Body[0] ^= 1 })
	signed("terminal-other-head", "The terminal leaf signs an earlier head.", broken, hopTerminal,
		func(s *scene, l *record.Leaf) { l.Prev = record.LeafHash(s.Hops[hopMiddle].RawLeaf) })
	signed("release-of-another-terminal", "The reviewer signed another ending.", broken, hopRelease,
		func(_ *scene, l *record.Leaf) { l.Prev[0] ^= 1 })
	signed("unknown-class", "A class that does not exist.", malformed, hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Class = 5 })
	signed("run-id-not-derived", "The run id does not derive from the key.", malformed, hopOpen,
		func(_ *scene, l *record.Leaf) { l.Nonce[0] ^= 1 })
	signed("open-with-prev", "The open leaf names a leaf before it.", malformed, hopOpen,
		func(_ *scene, l *record.Leaf) { l.Prev[0] = 1 })
	signed("subject-with-escape", "A subject that would move a terminal's cursor.", malformed, hopOpen,
		func(_ *scene, l *record.Leaf) { l.Subject = "a\x1b[2J" })
	signed("subject-padded", "A trailing space would hide an attempt from a count by subject.", malformed, hopOpen,
		func(_ *scene, l *record.Leaf) { l.Subject += " " })
	signed("terminal-released", "A terminal leaf cannot say RELEASED.", malformed, hopTerminal,
		func(_ *scene, l *record.Leaf) { l.State = record.Released })
	resigned("trailing-bytes", "A hop's leaf has bytes after its fields.", malformed, hopMiddle,
		func(_ *scene, l *record.Leaf) { l.Signature = []byte{0} })
	for _, c := range []struct {
		name, want string
		hop        int
	}{
		{"open", "INVALID signers=FAIL", hopOpen},
		{"terminal", "INVALID terminal=FAIL", hopTerminal},
		{"release", "INVALID signers=FAIL", hopRelease},
	} {
		key := func(s *scene) *record.Key {
			if c.hop == hopRelease {
				return s.Reviewer
			}
			return s.Recorder
		}
		resigned(c.name+"-by-another-key", "The log made up a signed leaf.", c.want, c.hop,
			func(s *scene, l *record.Leaf) { must(0, l.Sign(s.Log.Key, s.Origin)) })
		resigned(c.name+"-for-another-log", "The signature was made for another log.", c.want, c.hop,
			func(s *scene, l *record.Leaf) { must(0, l.Sign(key(s), "log.example/other")) })
		resigned(c.name+"-for-another-purpose", "The right key signed the same bytes for another purpose.", c.want, c.hop,
			func(s *scene, l *record.Leaf) {
				l.Signature = nil
				l.Signature = must(record.Sign(key(s), record.Scope{Purpose: "batch", Origin: s.Origin, Run: s.ID}, l.Append(nil)))
			})
	}
	v.add("failed-called-sealed", "The log changed a signed FAILED to SEALED.", "INVALID terminal=FAIL", func(s *scene) {
		s.play(hopOpen, hopLast)
		s.EditSigned = func(l *record.Leaf) { l.State = record.Sealed }
		s.Fail("the model server stopped")
	})
	afterTheFact(v)
}

// afterTheFact changes a bundle's hops with no key at all.
func afterTheFact(v *set) {
	add := func(name, why, want string, change func(*scene)) {
		v.add(name, why, want, func(s *scene) {
			s.released()
			change(s)
		})
	}
	add("middle-replaced", "The middle hop of three is replaced, with its ends untouched.",
		"INVALID chain=FAIL inclusion=FAIL disclosure=PASS", func(s *scene) {
			hop := s.Hops[hopMiddle]
			hop.Openings[0].Data = []byte(`{"n":9}`)
			hop.Body.Content[0].Hash = record.Commit(hop.Openings[0].Nonce, hop.Openings[0].Data)
			hop.RawBody = hop.Body.Append(nil)
			hop.Leaf.Body = sha256.Sum256(hop.RawBody)
			hop.RawLeaf = hop.Leaf.Append(nil)
		})
	add("dropped", "A hop is left out, with a true proof for the rest.", "INVALID chain=FAIL terminal=FAIL inclusion=PASS consistency=FAIL",
		func(s *scene) { s.omit(hopMiddle, hopMiddle) })
	add("open-dropped", "The open leaf is left out.", "INVALID chain=FAIL terminal=FAIL lifecycle=FAIL consistency=FAIL",
		func(s *scene) { s.omit(hopOpen, hopOpen) })
	add("reordered", "Two hops changed places, and took each other's index.", "INVALID chain=FAIL inclusion=FAIL", func(s *scene) {
		a, b := s.Hops[hopFirst], s.Hops[hopMiddle]
		s.Hops[hopFirst], s.Hops[hopMiddle], a.Index, b.Index = b, a, b.Index, a.Index
	})
	v.add("retry-counted-twice", "Both logged copies of a leaf are in the bundle.",
		"INVALID chain=FAIL terminal=FAIL inclusion=PASS consistency=FAIL", func(s *scene) {
			var again record.Hop
			s.releasedWith(hopLast, func() {
				again = *s.Hops[hopMiddle]
				again.Index = s.Log.Add(again.RawLeaf)
			})
			s.Hops = slices.Insert(s.Hops, hopLast, &again)
		})
	for _, c := range []struct {
		name string
		last int
	}{{"terminal", hopLast}, {"last-hops", hopFirst}, {"all-but-open", hopOpen}} {
		v.add("cut-"+c.name, "The end is cut off, with a true proof for the rest.",
			"INCOMPLETE terminal=MISSING inclusion=PASS", func(s *scene) {
				s.released()
				s.cutAfter(c.last)
			})
	}
}

// cutAfter writes the bundle of the first hops. The writer insists on a terminal
// leaf, so the last of them is shown to it as one.
func (s *scene) cutAfter(last int) {
	s.omit(last+1, len(s.Hops)-1)
	s.Hops[last].Leaf.Class = record.ClassTerminal
}
