package verifier

import (
	"bytes"
	"fmt"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/rules/replay"
)

// checkCheckpoint reports whether there is a pinned tree to check the rest against.
func (v *verification) checkCheckpoint() bool {
	last, err := v.options.Trust.OpenAt(v.reader.Checkpoint, v.options.Now)
	if err != nil {
		v.Fail(replay.Checkpoint, "%v", err)
		return false
	}
	v.report.Checkpoint = last
	v.report.Origin = last.Origin
	v.Origin = last.Origin
	v.Pass(replay.Checkpoint, "signed by the pinned log %s, at size %d", last.Origin, last.Size)
	v.checkWitnesses(last)
	return true
}

// checkAnchor checks the bundle's anchor whether or not the reader asked
// for it, since no byte of a bundle may go unchecked.
func (v *verification) checkAnchor() {
	last, since := v.report.Checkpoint, v.since
	var anchor *trust.Checkpoint
	if a := v.reader.Anchor; a != nil {
		var err error
		anchor, err = v.options.Trust.Open(a.Checkpoint)
		if err == nil {
			err = sameHistory(anchor, last, a.Proof)
		}
		if err != nil {
			v.Fail(replay.Anchor, "the bundle's anchor: %v", err)
			return
		}
	}
	if since == nil {
		return
	}
	// Two trees of one size need no proof.
	for _, known := range []*trust.Checkpoint{last, anchor} {
		if known != nil && (known.Size == since.Size || known.Origin != since.Origin) {
			if err := sameHistory(since, known, nil); err != nil {
				v.Fail(replay.Anchor, "the saved checkpoint: %v", err)
			}
			v.Pass(replay.Anchor, "the bundle's log has the history of the saved checkpoint, of size %d", since.Size)
			return
		}
	}
	v.Missing(replay.Anchor, "the bundle has no proof for the saved checkpoint: ask for hoplog export --since")
}

// sameHistory checks that the larger of two trees extends the smaller.
func sameHistory(a, b *trust.Checkpoint, hashes [][]byte) error {
	if a.Origin != b.Origin {
		return fmt.Errorf("it is from the log %s, not %s", a.Origin, b.Origin)
	}
	if a.Size > b.Size {
		a, b = b, a
	}
	emptyButNot := a.Size == 0 && !bytes.Equal(a.Root[:], rfc6962.DefaultHasher.EmptyRoot())
	err := proof.VerifyConsistency(rfc6962.DefaultHasher, a.Size, b.Size, hashes, a.Root[:], b.Root[:])
	if emptyButNot || err != nil {
		return fmt.Errorf("the tree of size %d is not shown to extend that of size %d: a fork, or a wrong proof",
			b.Size, a.Size)
	}
	return nil
}
