package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
)

const (
	// maxSearchSteps bounds the search between two checkpoints. A step is about one hash.
	maxSearchSteps = 20_000_000
	// maxDetours bounds how many likelier batches one arrangement may pass over.
	maxDetours = 255
)

var ranges = compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

// rebuild returns the entries that follow those of base.
//
// Most have an index that the log acknowledged. The gaps between them hold
// batches whose answers were lost, and only a checkpoint's root can say which
// batch is where. So it goes from one checkpoint to the next, and tries them.
func (e *Evidence) rebuild(ctx context.Context, base *client.Tree, discard bool) ([][]byte, error) {
	hashes, err := base.Range(ctx, 0, e.from)
	if err != nil {
		return nil, err
	}
	tree, err := ranges.NewRange(0, e.from, hashes)
	if err != nil {
		return nil, err
	}
	// The batch that was sent last before a gap is the likeliest to be in it.
	slices.SortStableFunc(e.unanswered, func(a, b UnansweredBatch) int { return cmp.Compare(b.From, a.From) })
	s := &search{evidence: e, tree: tree, gaps: e.gaps(e.from), placed: make([]bool, len(e.unanswered))}
	for _, cp := range e.bySize() {
		if cp.Size <= e.from {
			if err := base.Extends(ctx, cp.Size, cp.Root); err != nil {
				return nil, fmt.Errorf("the folder holds a second history, so refill an older copy: %w", err)
			}
		} else if !s.reach(cp.Size, cp.Root[:]) {
			return nil, s.failure(cp.Size)
		}
	}
	for _, gap := range e.gaps(s.tree.End()) {
		s.reach(gap.First, nil)
		if s.reach(gap.Last+1, nil) {
			continue
		}
		signed := gap.First < e.signedEnd()
		if signed || !discard {
			return nil, &MissingError{e.gaps(gap.First), signed}
		}
		// What was in the gap is given up, so repeats may fill it, and save the entries after it.
		s.repeats = true
		if !s.reach(gap.Last+1, nil) {
			return s.entries, nil
		}
	}
	s.reach(e.end(), nil)
	return s.entries, nil
}

// A search extends a tree with acknowledged entries, and with unanswered batches in the gaps.
type search struct {
	evidence *Evidence
	gaps     []Span
	tree     *compact.Range // of all that is accepted
	entries  [][]byte       // accepted, or on trial
	placed   []bool         // for each unanswered batch, whether it is among the entries
	repeats  bool           // a batch may be placed twice, even where no root confirms it

	size  uint64 // to reach
	root  []byte // to match at that size; nil past the newest checkpoint
	steps int
}

// reach extends the tree to this size and root, and reports whether it could.
func (s *search) reach(size uint64, root []byte) bool {
	s.size = size
	s.root = root
	s.steps = 0
	for detours := 0; detours <= maxDetours; detours = 2*detours + 1 {
		if s.extend(s.tree, nil, detours) {
			return true
		}
	}
	return false
}

// extend adds batch to a copy of tree, then the acknowledged entries that
// follow, and then tries each batch that fits the next gap.
func (s *search) extend(tree *compact.Range, batch [][]byte, detours int) bool {
	tree, _ = ranges.NewRange(0, tree.End(), slices.Clone(tree.Hashes())) // a copy of a range is a range
	before := len(s.entries)
	for _, leaf := range batch {
		s.add(tree, leaf)
	}
	for tree.End() < s.size && s.evidence.entries[tree.End()] != nil {
		s.add(tree, s.evidence.entries[tree.End()])
	}
	if tree.End() == s.size && s.matches(tree) {
		s.tree = tree
		return true
	}
	room := s.room(tree.End())
	for i, next := range s.evidence.unanswered {
		if room == 0 || detours < 0 || s.steps > maxSearchSteps {
			break
		}
		s.steps++
		if !s.fits(i, tree.End(), room) {
			continue
		}
		was := s.placed[i]
		s.placed[i] = true
		if s.extend(tree, next.Leaves, detours) {
			return true
		}
		s.placed[i] = was
		detours--
	}
	s.entries = s.entries[:before]
	return false
}

// fits reports whether unanswered batch i may stand at index.
func (s *search) fits(i int, index, room uint64) bool {
	batch := s.evidence.unanswered[i]
	if batch.From > index || uint64(len(batch.Leaves)) > room {
		return false
	}
	// With no root to check, only a batch that was under way then will do, and
	// only once. Otherwise repeats could cover the entries of a missing home.
	return s.root != nil || index < batch.Retry && (s.repeats || !s.placed[i])
}

func (s *search) add(tree *compact.Range, leaf []byte) {
	hash := record.LeafHash(leaf)
	tree.Append(hash[:], nil) // fails only for a damaged range
	s.entries = append(s.entries, leaf)
	s.steps++
}

func (s *search) matches(tree *compact.Range) bool {
	root, err := tree.GetRootHash(nil)
	return s.root == nil || err == nil && bytes.Equal(root, s.root)
}

// room returns how many entries fit in the gap at index, short of the size to reach.
func (s *search) room(index uint64) uint64 {
	i, _ := slices.BinarySearchFunc(s.gaps, index, func(gap Span, index uint64) int {
		return cmp.Compare(gap.Last, index)
	})
	if i == len(s.gaps) || s.gaps[i].First > index {
		return 0
	}
	return min(s.gaps[i].Last+1, s.size) - index
}

// failure says why the checkpoint of this size was not reached.
func (s *search) failure(size uint64) error {
	gaps := s.evidence.gaps(s.tree.End())
	if len(gaps) > 0 && gaps[0].First < size {
		return &MissingError{gaps, true}
	}
	return fmt.Errorf("the journals' entries %s do not give the root of the log's checkpoint, so nothing was "+
		"changed: a journal was altered, or was recorded into another copy of this log",
		Span{s.tree.End(), size - 1})
}
