package vectors

import (
	"context"
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/bundle"
)

func proofs(v *set) {
	const notIncluded = "INVALID inclusion=FAIL chain=PASS"
	add := func(name, why, want string, after func(*scene)) {
		v.add(name, why, want, func(s *scene) {
			s.released()
			after(s)
		})
	}
	add("first-hash", "One bit of the proof's first hash.", notIncluded, func(s *scene) { s.edit("inclusion", flip(0)) })
	add("last-hash", "One bit of the hashes after the last hop.", notIncluded, func(s *scene) { s.edit("inclusion", flip(-1)) })
	add("of-another-hop", "One hop has the hashes of another.", notIncluded, func(s *scene) {
		s.edit("inclusion", func(b []byte) []byte { return append(b[32:], b[:32]...) })
	})
	add("wrong-index", "A hop claims the index of somebody else's entry.", notIncluded,
		func(s *scene) { s.Hops[hopMiddle].Index++ })
	add("from-another-tree", "A proof from another tree, beside a genuine checkpoint.",
		"INVALID inclusion=FAIL consistency=FAIL checkpoint=PASS chain=PASS", func(s *scene) {
			s.editCheckpoint(func([]byte) []byte { return s.fork(s.Log.Size()).Checkpoint() })
		})
	v.add("never-logged", "The chain is whole, but one hop was never sent to the log.", notIncluded, func(s *scene) {
		s.releasedWith(hopLast, func() {
			log := s.Log
			s.Log = s.fork(log.Size())
			s.event("{}")
			s.Log = log
			s.Noise(1)
		})
	})
	v.add("beyond-the-checkpoint", "The release is not yet in the bundle's checkpoint.", "INVALID inclusion=FAIL", func(s *scene) {
		s.play(hopOpen, hopTerminal)
		before := s.Log.Checkpoint()
		path := must(s.Log.InclusionProof(context.Background(), s.Hops[hopTerminal].Index))
		s.Release()
		s.edit("checkpoint", func([]byte) []byte { return before })
		s.edit("terminal.tlog-proof", func([]byte) []byte { return bundle.TlogProof(s.Hops[hopTerminal].Index, path, before) })
		s.edit("consistency", func([]byte) []byte { return s.consistencyTo(s.Log.Size() - 1) })
	})
	add("indexes-fall", "Two hops changed places, each with its own index.", "INVALID bundle=FAIL chain=FAIL", func(s *scene) {
		s.edit("leaves", func(b []byte) []byte { return swapRecords(b, s.Hops[hopMiddle], s.Hops[hopLast]) })
		middle, last := string(s.Hops[hopMiddle].RawBody), string(s.Hops[hopLast].RawBody)
		s.replace("bodies.jsonl", middle+"\n"+last, last+"\n"+middle)
		s.edit("openings", func(b []byte) []byte {
			middle, last := string(s.Hops[hopMiddle].Openings[0].Append(nil)), string(s.Hops[hopLast].Openings[0].Append(nil))
			return replaceOnce(b, middle+last, last+middle)
		})
	})
	add("consistency-hash", "One bit of a consistency proof.", "INVALID consistency=FAIL inclusion=PASS",
		func(s *scene) { s.edit("consistency", flip(1)) })
	add("terminal-extra", "Run data in the proof's extra line.", notIncluded,
		func(s *scene) { s.replace("terminal.tlog-proof", "\nindex", "\nextra UkVMRUFTRUQ=\nindex") })
	add("terminal-index", "The terminal proof names another index.", notIncluded, func(s *scene) {
		index := s.Hops[hopTerminal].Index
		s.replace("terminal.tlog-proof", fmt.Sprint("index ", index), fmt.Sprint("index ", index+1))
	})
	add("terminal-of-another-hop", "The terminal proof has another hop's path.", notIncluded, func(s *scene) {
		path := must(s.Log.InclusionProof(context.Background(), s.Hops[hopFirst].Index))
		s.edit("terminal.tlog-proof", func([]byte) []byte {
			return bundle.TlogProof(s.Hops[hopTerminal].Index, path, s.Log.Checkpoint())
		})
	})
	add("terminal-other-checkpoint", "The terminal proof has a signature line that the checkpoint lacks.", notIncluded, func(s *scene) {
		s.edit("terminal.tlog-proof", func(b []byte) []byte { return append(b, "— w.example AAAAAAAAAAAA\n"...) })
	})
}

// consistencyTo returns the consistency member as it was when the log had this size.
func (s *scene) consistencyTo(size uint64) []byte {
	var b []byte
	for _, hop := range s.Hops {
		if hop.Body.Awaited != nil {
			proof := s.Log.ConsistencyBetween(hop.Body.Awaited.Checkpoint, size)
			b = append(b, byte(len(proof)))
			for _, hash := range proof {
				b = append(b, hash...)
			}
		}
	}
	return b
}

func swapRecords(leaves []byte, a, b *record.Hop) []byte {
	entry := func(hop *record.Hop) string {
		return string([]byte{0, 0, 0, 0, 0, 0, 0, byte(hop.Index), 0, record.HopLeafSize}) + string(hop.RawLeaf)
	}
	return replaceOnce(leaves, entry(a)+entry(b), entry(b)+entry(a))
}
