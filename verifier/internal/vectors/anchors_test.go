package vectors

import (
	"context"

	"example.com/hoplog/verifier/bundle"
)

// anchorAt adds an honest anchor at an earlier size, and returns its checkpoint.
func (s *scene) anchorAt(size uint64) string {
	s.Anchor = &bundle.Anchor{
		Checkpoint: s.Log.CheckpointAt(size), Proof: must(s.Log.ConsistencyProof(context.Background(), size)),
	}
	return string(s.Anchor.Checkpoint)
}

func anchors(v *set) {
	add := func(name, why, want string, play func(*scene)) {
		v.add("since-"+name, why, want, func(s *scene) {
			s.released()
			play(s)
		})
	}
	add("earlier", "The bundle extends the reviewer's saved checkpoint.", "VALID anchor=PASS",
		func(s *scene) { s.options.Since = s.anchorAt(3) })
	add("empty-tree", "Every tree extends the empty one.", "VALID anchor=PASS",
		func(s *scene) { s.options.Since = s.anchorAt(0) })
	add("same", "The saved checkpoint is the bundle's, which needs no proof.", "VALID anchor=PASS",
		func(s *scene) { s.options.Since = string(s.Log.Checkpoint()) })
	add("later", "The saved checkpoint extends the bundle's.", "VALID anchor=PASS", func(s *scene) {
		s.bundle()
		size := s.Log.Size()
		s.Noise(9)
		s.options.Since = string(s.Log.Checkpoint())
		proof := must(s.Log.ConsistencyProof(context.Background(), size))
		data := []byte{byte(len(proof))}
		for _, hash := range proof {
			data = append(data, hash...)
		}
		s.repack(func(m []member) []member {
			return append(m, member{name: "anchor", data: append(data, s.options.Since...)})
		})
	})
	add("not-asked", "An anchor that the reviewer did not ask for proves nothing.", "VALID anchor=NOT_APPLICABLE",
		func(s *scene) { s.anchorAt(3) })
	add("no-proof", "The bundle has no anchor.", "INCOMPLETE anchor=MISSING",
		func(s *scene) { s.options.Since = string(s.Log.CheckpointAt(3)) })
	add("other-proof", "The anchor is for another checkpoint.", "INCOMPLETE anchor=MISSING", func(s *scene) {
		s.anchorAt(4)
		s.options.Since = string(s.Log.CheckpointAt(3))
	})
	add("fork", "The log showed the reviewer another history.", "INVALID anchor=FAIL", func(s *scene) {
		s.anchorAt(3)
		s.options.Since = string(s.fork(3).Checkpoint())
	})
	add("fork-in-anchor", "The anchor is the reviewer's checkpoint, with a proof that does not fit it.",
		"INVALID anchor=FAIL", func(s *scene) {
			s.anchorAt(3)
			s.Anchor.Checkpoint = s.fork(3).Checkpoint()
			s.options.Since = string(s.Anchor.Checkpoint)
		})
	add("fork-of-same-size", "Two signed trees of one size differ.", "INVALID anchor=FAIL",
		func(s *scene) { s.options.Since = string(s.fork(s.Log.Size()).Checkpoint()) })
	add("broken-not-asked", "A broken anchor fails even when nobody asked for it.", "INVALID anchor=FAIL", func(s *scene) {
		s.anchorAt(3)
		s.edit("anchor", flip(1))
	})
}
