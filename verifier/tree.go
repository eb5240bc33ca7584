package verifier

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules/replay"
)

// ranges hashes RFC 6962 nodes with one allocation each, where the library's hasher makes three.
var ranges = &compact.RangeFactory{Hash: func(left, right []byte) []byte {
	node := [1 + 2*sha256.Size]byte{1}
	copy(node[1:], left)
	copy(node[1+sha256.Size:], right)
	sum := sha256.Sum256(node[:])
	return sum[:]
}}

// include rebuilds the log's tree from left to right: the run's own leaves,
// and between them the hashes of everybody else's.
func (v *verification) include(e *bundle.Entry, hash record.Hash) {
	v.skipTo(e.Index, e.Gap)
	// The reader has made sure that indexes rise, so the ranges always meet.
	v.tree.Append(hash[:], nil)
	if size := v.report.Checkpoint.Size; e.Index >= size {
		v.Fail(replay.Inclusion, "hop %d has index %d, beyond the checkpoint's size of %d",
			v.report.Hops, e.Index, size)
	}
}

func (v *verification) skipTo(end uint64, hashes [][]byte) {
	if v.tree == nil {
		v.tree = ranges.NewEmptyRange(0)
	}
	if len(hashes) > 0 {
		gap, _ := ranges.NewRange(v.tree.End(), end, hashes)
		v.tree.AppendRange(gap, nil)
	}
}

func (v *verification) finishTree(tail [][]byte) {
	last := v.report.Checkpoint
	v.skipTo(last.Size, tail)
	root, _ := v.tree.GetRootHash(nil)
	if v.tree.End() != last.Size || !bytes.Equal(root, last.Root[:]) {
		v.Fail(replay.Inclusion,
			"the hops and their proof do not lead to the checkpoint's root: they are not what the log holds")
	}
	v.Pass(replay.Inclusion, "all %d hops are in the log", v.report.Hops)
}

// checkTerminalProof checks the proof that is there for other people's tools.
// Only its path is free to vary, and the path must lead to the root.
func (v *verification) checkTerminalProof(index uint64, hash record.Hash) {
	last := v.report.Checkpoint
	front, _, _ := strings.Cut(string(v.reader.TerminalProof), "\n\n")
	var path [][]byte
	for i, line := range strings.Split(front, "\n") {
		node, err := base64.StdEncoding.DecodeString(line)
		if i >= 2 && err == nil && len(node) == sha256.Size {
			path = append(path, node)
		}
	}
	if !bytes.Equal(v.reader.TerminalProof, bundle.TlogProof(index, path, last.Signed)) ||
		proof.VerifyInclusion(rfc6962.DefaultHasher, index, last.Size, hash[:], path, last.Root[:]) != nil {
		v.Fail(replay.Inclusion, "terminal.tlog-proof does not prove the terminal leaf in the bundle's checkpoint")
	}
}
