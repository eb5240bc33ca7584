package vectors

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
)

// fresh and copyOf write the two halves of a step, by hand and without the packer.
func fresh(text string) []byte { return append(binary.AppendUvarint(nil, uint64(len(text))), text...) }

func copyOf(back, offset, length int) (b []byte) {
	for _, n := range []int{back, offset, length} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// prose returns text of a size, in which nothing is repeated.
func (s *scene) prose(size int) string {
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "%x", s.Nonce())
	}
	return string(text[:size])
}

// A repeat is an event, with the steps that stand for it in the bundle, if any.
type repeat struct {
	event string
	steps [][]byte
}

func stepsFor(event string, steps ...[]byte) repeat { return repeat{event, steps} }

// repeating makes the bundle of a stream of these events, which declares so many bytes as copied.
func (s *scene) repeating(copied uint64, events ...repeat) {
	s.play(hopOpen, hopStart)
	for _, e := range events {
		s.event(e.event)
	}
	s.Seal()
	whole := s.CopyHops()
	for i, e := range events {
		if e.steps != nil {
			opening := &s.Hops[hopFirst+i].Openings[0]
			opening.Form = 3
			opening.Data = slices.Concat(e.steps...)
		}
	}
	s.replace("version", "1\n", fmt.Sprintf("2\ncopied %d\n", copied))
	s.Hops = whole
}

// repeats are the bundles of format 2.
func repeats(v *set) {
	const valid, malformed = "VALID bundle=PASS disclosure=PASS", "INVALID bundle=FAIL"
	conversation := func(s *scene) {
		s.Format2 = true
		s.play(hopOpen, hopStart)
		tools := s.prose(1500)
		var histories [2]string
		for turn := range 8 {
			histories[turn%2] += s.prose(700)
			s.event(histories[turn%2] + tools)
		}
		s.Seal()
	}
	v.add("repeat-conversations", "Two conversations take turns, and each says all of its history again.",
		valid, conversation)
	v.add("repeat-one-withheld", "One turn is withheld. The later ones, which repeat it, are whole.",
		"VALID disclosure=WEAK", func(s *scene) {
			conversation(s)
			s.Hops[hopFirst].Openings[0] = record.Opening{}
			s.options.AllowWithheld = true
		})

	// The second event is the first and a full stop.
	second := func(name, why, want string, copied uint64, steps ...[]byte) {
		v.add("repeat-"+name, why, want, func(s *scene) {
			first := s.prose(1024)
			s.repeating(copied, repeat{event: first}, stepsFor(first+".", steps...))
		})
	}
	none, all, stop := fresh(""), copyOf(1, 0, 1024), fresh(".")
	second("honest", "An event copies the one before.", valid, 1024, none, all, stop)
	second("shortest-copy", "A copy has 32 bytes.", valid, 1024,
		none, copyOf(1, 0, 32), none, copyOf(1, 32, 992), stop)
	second("copy-too-short", "A copy has 31 bytes.", malformed, 1024,
		none, copyOf(1, 0, 31), none, copyOf(1, 31, 993), stop)
	second("other-bytes", "The steps give other bytes than were committed to.",
		"INVALID bundle=PASS disclosure=FAIL", 1024, stop, all)
	second("before-the-start", "A copy names content before the first.", malformed, 1024,
		none, copyOf(2, 0, 1024), stop)
	second("past-its-source", "A copy runs past the end of its source.", malformed, 1025,
		none, copyOf(1, 0, 1025))
	second("copy-past-the-size", "A copy runs past the opening's size.", malformed, 1024, fresh(".."), all)
	second("text-past-the-size", "New bytes run past the opening's size.", malformed, 1024,
		none, all, fresh(".."))
	second("padded-number", "A number has a needless byte.", malformed, 1024, []byte{0x80, 0}, all, stop)
	second("long-number", "A number has five bytes.", malformed, 1024,
		[]byte{0x80, 0x80, 0x80, 0x80, 1}, all, stop)
	second("cut-short", "The steps end before the content does.", malformed, 1024, none, all)
	second("step-left-over", "A step follows the end of the content.", malformed, 1024, none, all, stop, none)
	second("understated", "More is copied than the version says.", malformed, 1023, none, all, stop)
	second("overstated", "Less is copied than the version says.", malformed, 1025, none, all, stop)
	second("bomb", "The version says that a terabyte is copied.", malformed, 1<<40, none, all, stop)
	second("nothing-copied", "A version that is not exactly format 2's may be a later one.", "NONE", 0,
		none, all, stop)

	v.add("repeat-in-format-1", "Format 1 has no repeated openings.", malformed, func(s *scene) {
		first := s.prose(1024)
		s.repeating(1024, repeat{event: first}, stepsFor(first, none, all))
		s.replace("version", "2\ncopied 1024\n", "1\n")
	})
	v.add("repeat-of-itself", "An event copies its own first half.", valid, func(s *scene) {
		half := s.prose(512)
		s.repeating(512, stepsFor(half+half, fresh(half), copyOf(0, 0, 512)))
	})
	v.add("repeat-overlapping", "A copy takes bytes that it gives itself.", malformed, func(s *scene) {
		s.repeating(1023, stepsFor(strings.Repeat("a", 1024), fresh("a"), copyOf(0, 0, 1023)))
	})
	v.add("repeat-too-small", "A repeated opening has under 1 KiB.", malformed, func(s *scene) {
		first := s.prose(1024)
		s.repeating(1023, repeat{event: first}, stepsFor(first[:1023], none, copyOf(1, 0, 1023)))
	})
	v.add("repeat-past-small-content", "Content under 1 KiB is not in the history.", valid, func(s *scene) {
		first := s.prose(1024)
		s.repeating(1024, repeat{event: first}, repeat{event: s.prose(1023)}, stepsFor(first, none, all))
	})
	historyEdge(v, "history-full", "The history has exactly 32 MiB, and its oldest content is copied.", valid, 0)
	historyEdge(v, "forgotten", "One more byte has pushed the copied content out of the history.", malformed, 1)
}

// historyEdge puts so much between an event and its repeat that the history is full, and excess bytes more.
func historyEdge(v *set, name, why, want string, excess int) {
	v.add("repeat-"+name, why, want, func(s *scene) {
		first, block := s.prose(1024), s.prose(1024)
		events := []repeat{{event: first}, {event: block + s.prose(excess)}}
		copied := uint64(len(first))
		for left := record.MaxHistory>>10 - 2; left > 0; left -= record.MinBlob >> 10 {
			blocks := min(left, record.MinBlob>>10)
			steps := slices.Repeat([][]byte{fresh(""), copyOf(1, 0, 1024)}, blocks)
			events = append(events, stepsFor(strings.Repeat(block, blocks), steps...))
			copied += uint64(blocks) << 10
		}
		s.repeating(copied, append(events, stepsFor(first, fresh(""), copyOf(len(events), 0, 1024)))...)
	})
}
