package forge

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// A Log is a Merkle log in memory that takes any entry and signs any tree.
type Log struct {
	Origin string
	Key    *record.Key
	// Cosigners also sign each checkpoint.
	Cosigners []note.Signer
	// Extension is added to each checkpoint's text.
	Extension string

	tree *testonly.Tree
}

// NewLog returns an empty log whose origin is its key's name.
func NewLog(key *record.Key) *Log {
	return &Log{Origin: record.KeyName(key.VKey()), Key: key, tree: testonly.New(rfc6962.DefaultHasher)}
}

// Add logs an entry and returns its index.
func (l *Log) Add(entry []byte) uint64 {
	l.tree.AppendData(entry)
	return l.tree.Size() - 1
}

// Size returns the number of entries.
func (l *Log) Size() uint64 { return l.tree.Size() }

// Checkpoint signs the whole tree.
func (l *Log) Checkpoint() []byte { return l.CheckpointAt(l.Size()) }

// CheckpointAt signs the tree as it was at an earlier size.
func (l *Log) CheckpointAt(size uint64) []byte { return l.Sign(size, l.tree.HashAt(size)) }

// Sign signs a size and a root, true or not.
func (l *Log) Sign(size uint64, root []byte) []byte {
	text := fmt.Sprintf("%s\n%d\n%s\n%s", l.Origin, size, base64.StdEncoding.EncodeToString(root), l.Extension)
	return must(note.Sign(&note.Note{Text: text}, append([]note.Signer{l.Key.Note()}, l.Cosigners...)...))
}

// Range returns the compact range of the entries from begin up to end.
func (l *Log) Range(_ context.Context, begin, end uint64) ([][]byte, error) {
	r := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(begin)
	for i := begin; i < end; i++ {
		if err := r.Append(l.tree.LeafHash(i), nil); err != nil {
			return nil, err
		}
	}
	return r.Hashes(), nil
}

// InclusionProof proves an entry in the whole tree.
func (l *Log) InclusionProof(_ context.Context, index uint64) ([][]byte, error) {
	return l.tree.InclusionProof(index, l.Size())
}

// ConsistencyProof leads from an earlier size to the whole tree.
func (l *Log) ConsistencyProof(_ context.Context, oldSize uint64) ([][]byte, error) {
	return l.tree.ConsistencyProof(min(oldSize, l.Size()), l.Size())
}

// ConsistencyBetween leads from a checkpoint of this log to a later size.
func (l *Log) ConsistencyBetween(checkpoint []byte, size uint64) [][]byte {
	return must(l.tree.ConsistencyProof(must(trust.Peek(checkpoint)).Size, size))
}
