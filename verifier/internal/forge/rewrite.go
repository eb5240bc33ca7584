package forge

import (
	"slices"
	"time"

	"example.com/hoplog/log/record"
)

// CopyHops returns copies of the run's hops, to change and pass to [Run.Rewrite].
func (r *Run) CopyHops() []*record.Hop {
	var hops []*record.Hop
	for _, hop := range r.Hops {
		hops = append(hops, CopyHop(hop))
	}
	return hops
}

// CopyHop returns a hop whose commitments and openings can be replaced.
func CopyHop(hop *record.Hop) *record.Hop {
	c := *hop
	c.Body.Content = slices.Clone(c.Body.Content)
	c.Openings = slices.Clone(c.Openings)
	return &c
}

// Rewrite signs hops again with the run's keys, in a new log that a witness
// cosigns. It is as careful as a liar would be: references and citations follow
// the hops that they name, and the witness's clock keeps to the original run's.
func (r *Run) Rewrite(hops []*record.Hop) (*Run, *Witness) {
	again := Unopened(0)
	again.ID = r.ID
	again.Recorder = r.Recorder
	again.Reviewer = r.Reviewer
	again.Blobs = r.Blobs
	again.Log = NewLog(r.Log.Key)
	witness := again.LiveWitness("witness.example")
	again.Log.Cosigners = append(again.Log.Cosigners, witness)

	moved := map[uint64]uint64{}
	for i, hop := range hops {
		hop = CopyHop(hop)
		again.Now = r.timeOf(i)
		if seq, ok := moved[hop.Body.Ref]; ok {
			hop.Body.Ref = seq
		}
		if cited := hop.Body.Awaited; cited != nil {
			hop.Body.Awaited = nil
			seq, ok := moved[cited.Seq]
			if ok && !mustBeCited(again.Hops[i-1]) {
				hop.Body.Awaited = again.Await(seq)
			}
		}
		moved[hop.Leaf.Seq] = uint64(i)
		leaf := hop.Leaf
		leaf.Seq = 0
		leaf.Prev = record.Hash{}
		again.chain(leaf, hop)
	}
	again.Now = r.timeOf(len(r.Hops))
	return again, witness
}

// timeOf returns the time of the hop in a place, or of the last hop.
func (r *Run) timeOf(place int) time.Time { return r.Hops[min(place, len(r.Hops)-1)].Body.Time }
