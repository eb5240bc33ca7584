package runner

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/runner/home"
)

// CollectEvidence adds all that some homes know of a log to the evidence for
// [server.Refill]. It only reads, and their recorders may be running.
func CollectEvidence(evidence *server.Evidence, homes ...*home.Home) error {
	for _, h := range homes {
		if err := collectHome(h, evidence); err != nil {
			return err
		}
	}
	return nil
}

func collectHome(h *home.Home, evidence *server.Evidence) error {
	seen, err := h.Newest(evidence.Origin)
	if err == nil && seen != nil {
		err = evidence.AddCheckpoint(seen.Signed)
	}
	if err != nil {
		return fmt.Errorf("the home %s: %w", h.Dir, err)
	}
	ids, err := RunIDs(h)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := collectRun(h.RunDir(id), evidence); err != nil && !neverBegan(err) {
			return fmt.Errorf("%s: %w", h.RunDir(id), err)
		}
	}
	return nil
}

func collectRun(dir string, evidence *server.Evidence) error {
	origin, err := journal.OriginOf(dir)
	if err != nil || origin != evidence.Origin {
		return err
	}
	sent, err := journal.ReadSent(dir)
	if err != nil {
		return err
	}
	retries := map[uint64]uint64{} // the index of each batch's first leaf, by its sequence number
	for _, s := range sent {
		retries[s.Seq] = math.MaxUint64
	}
	err = journal.ReadShipped(dir, func(hop *record.Hop) error {
		if _, wanted := retries[hop.Leaf.Seq]; wanted {
			retries[hop.Leaf.Seq] = hop.Index
		}
		if hop.Body.Awaited != nil {
			if err := evidence.AddCheckpoint(hop.Body.Awaited.Checkpoint); err != nil {
				return err
			}
		}
		return evidence.AddEntry(hop.Index, hop.RawLeaf)
	})
	if err != nil && !errors.Is(err, journal.ErrUnshipped) {
		return err
	}
	batches, err := sentLeaves(dir, sent)
	if err != nil {
		return err
	}
	for i, s := range sent {
		switch {
		case uint64(len(batches[i])) != s.Count: // the journal is older than the note
		case s.Answered:
			err = errors.Join(err, evidence.AddEntry(s.Index, batches[i][0]))
		default:
			evidence.AddUnanswered(server.UnansweredBatch{Leaves: batches[i], From: s.Index, Retry: retries[s.Seq]})
		}
	}
	return err
}

// sentLeaves returns the leaves of each batch.
func sentLeaves(dir string, sent []journal.Sent) ([][][]byte, error) {
	if len(sent) == 0 {
		return nil, nil
	}
	batches := make([][][]byte, len(sent))
	err := journal.Read(dir, func(hop *record.Hop) error {
		for i, s := range sent {
			if s.Seq <= hop.Leaf.Seq && hop.Leaf.Seq-s.Seq < s.Count {
				batches[i] = append(batches[i], bytes.Clone(hop.RawLeaf))
			}
		}
		return nil
	})
	return batches, err
}
