package server

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/trust"
)

// Evidence is what is known of the entries that a log's folder lacks.
type Evidence struct {
	Origin string // of the log

	from        uint64 // the index of the first entry that the folder lacks
	published   uint64 // the size of the folder's checkpoint
	cosigned    uint64 // the largest size that a witness named
	policy      *trust.Policy
	checkpoints map[uint64]*trust.Checkpoint // by size
	entries     map[uint64][]byte            // by index
	unanswered  []UnansweredBatch
}

// An UnansweredBatch was sent to the log, which may or may not have taken it.
type UnansweredBatch struct {
	Leaves [][]byte
	// From is the least index that it can have got. Retry is the index at
	// which the log later acknowledged its first leaf, or math.MaxUint64.
	From, Retry uint64
}

// AddUnanswered notes a batch that may fill a gap.
func (e *Evidence) AddUnanswered(batch UnansweredBatch) { e.unanswered = append(e.unanswered, batch) }

// AddEntry notes that the log acknowledged this leaf at this index.
func (e *Evidence) AddEntry(index uint64, leaf []byte) error {
	if index < e.from {
		return nil
	}
	if other, ok := e.entries[index]; ok && !bytes.Equal(other, leaf) {
		return fmt.Errorf("another journal has a different entry %d: one of the two was recorded into another "+
			"copy of this log, so leave it out", index)
	}
	e.entries[index] = bytes.Clone(leaf)
	return nil
}

// AddCheckpoint notes a checkpoint, which the trust file must pin as this log's.
func (e *Evidence) AddCheckpoint(signed []byte) error {
	// Most of those that journals cite are older than the folder's, and not worth verifying.
	if cp, err := trust.Peek(signed); err == nil && cp.Size < e.published {
		return nil
	}
	cp, err := e.policy.Open(signed)
	if err != nil {
		return err
	}
	if cp.Origin != e.Origin {
		return fmt.Errorf("a checkpoint is of the log %s, and this is %s", cp.Origin, e.Origin)
	}
	other := e.checkpoints[cp.Size]
	if other != nil && other.Root != cp.Root {
		return fmt.Errorf("the log has signed two different trees of %d entries: one of them comes from "+
			"a second history, so leave out the home or the folder that holds it", cp.Size)
	}
	if other == nil || !other.Quorum {
		e.checkpoints[cp.Size] = cp
	}
	return nil
}

func (e *Evidence) addCheckpoints(all [][]byte) error {
	for _, signed := range all {
		if err := e.AddCheckpoint(signed); err != nil {
			return err
		}
	}
	return nil
}

// bySize returns the checkpoints, the smallest first.
func (e *Evidence) bySize() []*trust.Checkpoint {
	return slices.SortedFunc(maps.Values(e.checkpoints), func(a, b *trust.Checkpoint) int {
		return cmp.Compare(a.Size, b.Size)
	})
}

// newest returns the largest checkpoint, or nil.
func (e *Evidence) newest() *trust.Checkpoint {
	all := e.bySize()
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1]
}

// publishable returns the largest checkpoint that has its quorum or, failing that, the largest.
func (e *Evidence) publishable() *trust.Checkpoint {
	for _, cp := range slices.Backward(e.bySize()) {
		if cp.Quorum {
			return cp
		}
	}
	return e.newest()
}

// signedEnd returns the size up to which the log is known to have signed its tree.
func (e *Evidence) signedEnd() uint64 { return max(e.newest().Size, e.cosigned) }

// end returns the size that the log is known to have reached.
func (e *Evidence) end() uint64 {
	end := max(e.from, e.signedEnd())
	for index := range e.entries {
		end = max(end, index+1)
	}
	return end
}

// A Span is the entries from First to Last, both included.
type Span struct{ First, Last uint64 }

func (s Span) String() string {
	if s.First == s.Last {
		return fmt.Sprint(s.First)
	}
	return fmt.Sprintf("%d to %d", s.First, s.Last)
}

// gaps returns the entries from begin on that no journal places.
func (e *Evidence) gaps(begin uint64) []Span {
	var gaps []Span
	next := begin
	for _, index := range append(slices.Sorted(maps.Keys(e.entries)), e.end()) {
		if index > next {
			gaps = append(gaps, Span{next, index - 1})
		}
		next = max(next, index+1)
	}
	return gaps
}

// A MissingError lists the entries that none of the given journals holds.
type MissingError struct {
	Spans []Span
	// Signed is set if a checkpoint or a witness covers some of them, so that the log cannot go on without.
	Signed bool
}

func (m *MissingError) Error() string {
	spans := make([]string, len(m.Spans))
	for i, span := range m.Spans {
		spans[i] = span.String()
	}
	way := "add --discard-unpublished: no known checkpoint covers them. The unfinished runs that have " +
		"entries from there on may then have to be given up with hoplog abandon"
	if m.Signed {
		way = "this log cannot go on. Start a new log under a new name with hoplog log create. Bundles " +
			"keep verifying, and hoplog export RUN --log FOLDER still exports each run that this folder covers"
	}
	return fmt.Sprintf("entries %s are in none of the journals, so nothing was changed.\n"+
		"Add the home of every other recorder with --from. If they are gone for good, %s",
		strings.Join(spans, ", "), way)
}
