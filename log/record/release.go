package record

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"time"
)

// NewRelease returns the hop in which a reviewer releases a sealed run. The
// terminal leaf and the checkpoint that covers it come from the bundle that
// the reviewer verified, so this needs no access to the recorder.
func NewRelease(reviewer Signer, origin string, terminal, checkpoint []byte, now time.Time) (*Hop, error) {
	end, err := ParseLeaf(terminal)
	if err != nil {
		return nil, err
	}
	if end.State != Sealed {
		return nil, errors.New("only a SEALED run can be released")
	}
	hop := &Hop{Body: Body{
		Time: now, From: "reviewer", To: "recorder", Kind: KindRelease,
		Awaited: &Awaited{Seq: end.Seq, Checkpoint: checkpoint},
	}}
	rand.Read(hop.Body.Salt[:])
	if err := hop.Body.Check(); err != nil {
		return nil, err
	}
	hop.RawBody = hop.Body.Append(nil)
	hop.Leaf = Leaf{
		Class: ClassRelease, Recorder: end.Recorder, Run: end.Run, Seq: end.Seq + 1,
		Prev: LeafHash(terminal), Body: sha256.Sum256(hop.RawBody), Key: reviewer.VKey(),
	}
	if err := hop.Leaf.Sign(reviewer, origin); err != nil {
		return nil, err
	}
	hop.RawLeaf = hop.Leaf.Append(nil)
	return hop, nil
}
