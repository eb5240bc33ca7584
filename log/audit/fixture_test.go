package audit_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

const origin = "example.com/log"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

var (
	logKey, alice, bob, reviewer = newKey(origin), newKey("alice"), newKey("bob"), newKey("reviewer")

	pins = must(trust.FromKey(logKey.VKey()))
)

// A run is a chain of leaves. Its methods return a longer copy, so it can branch.
type run struct {
	key    *record.Key
	last   record.Leaf
	leaves [][]byte
}

func open(key *record.Key, subject string) run { return openWith(key, subject, record.NewNonce()) }

func openWith(key *record.Key, subject string, nonce record.Nonce) run {
	r := run{key: key, last: record.Leaf{Recorder: record.NewKeyID(key.VKey()), Run: record.NewRunID(key.VKey(), nonce)}}
	return r.add(record.Leaf{Class: record.ClassOpen, Nonce: nonce, Key: key.VKey(), Subject: subject}, key)
}

func (r run) add(leaf record.Leaf, signer *record.Key) run {
	r.leaves = slices.Clip(r.leaves)
	r.extend(leaf, signer)
	return r
}

func (r *run) extend(leaf record.Leaf, signer *record.Key) {
	leaf.Recorder, leaf.Run, leaf.Seq = r.last.Recorder, r.last.Run, uint64(len(r.leaves))
	if leaf.Body = record.Hash(record.NewNonce()); leaf.Seq > 0 {
		leaf.Prev = record.LeafHash(r.leaves[leaf.Seq-1])
	}
	if signer != nil {
		leaf.Sign(signer, origin)
	}
	r.last, r.leaves = leaf, append(r.leaves, leaf.Append(make([]byte, 0, record.HopLeafSize)))
}

func (r run) hops(n int) run {
	r.leaves = slices.Clip(r.leaves)
	for range n {
		r.extend(record.Leaf{Class: record.ClassHop}, nil)
	}
	return r
}

func (r run) end(state record.State) run {
	return r.add(record.Leaf{Class: record.ClassTerminal, State: state}, r.key)
}

func (r run) seal() run { return r.end(record.Sealed) }

func (r run) release() run {
	return r.add(record.Leaf{Class: record.ClassRelease, Key: reviewer.VKey()}, reviewer)
}

func (r run) tail() [][]byte { return r.leaves[len(r.leaves)-1:] }

// A tileLog writes a log's folder directly, and admits anything.
type tileLog struct {
	dir    string
	tree   *compact.Range
	bundle []byte
	tiles  [8][]byte // the partial tile of each level
}

func newLog(t testing.TB, parts ...[][]byte) *tileLog {
	factory := compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	l := &tileLog{dir: t.TempDir(), tree: factory.NewEmptyRange(0)}
	l.append(parts...).publish()
	return l
}

func (l *tileLog) write(name string, data []byte) {
	path := filepath.Join(l.dir, name)
	os.MkdirAll(filepath.Dir(path), 0o755)
	must(0, os.WriteFile(path+".new", data, 0o644))
	must(0, os.Rename(path+".new", path))
}

func (l *tileLog) append(parts ...[][]byte) *tileLog {
	store := func(id compact.NodeID, hash []byte) {
		level := uint64(id.Level / layout.TileHeight)
		if id.Level%layout.TileHeight != 0 {
			return
		}
		if l.tiles[level] = append(l.tiles[level], hash...); uint8(id.Index+1) != 0 {
			return
		}
		l.write(layout.TilePath(level, id.Index/layout.TileWidth, 0), l.tiles[level])
		if l.tiles[level] = nil; level == 0 {
			l.write(layout.EntriesPath(id.Index/layout.TileWidth, 0), l.bundle)
			l.bundle = l.bundle[:0]
		}
	}
	for _, leaf := range slices.Concat(parts...) {
		l.bundle = append(binary.BigEndian.AppendUint16(l.bundle, uint16(len(leaf))), leaf...)
		must(0, l.tree.Append(rfc6962.DefaultHasher.HashLeaf(leaf), store))
	}
	return l
}

func (l *tileLog) publish(cosigners ...note.Signer) []byte {
	size, root := l.tree.End(), rfc6962.DefaultHasher.EmptyRoot()
	for level, tile := range l.tiles {
		if row := size >> (level * layout.TileHeight); len(tile) > 0 {
			l.write(layout.TilePath(uint64(level), row/layout.TileWidth, uint8(row)), tile)
		}
	}
	if len(l.bundle) > 0 {
		l.write(layout.EntriesPath(size/layout.TileWidth, uint8(size)), l.bundle)
	}
	if size > 0 {
		root = must(l.tree.GetRootHash(nil))
	}
	text := fmt.Sprintf("%s\n%d\n%s\n", origin, size, base64.StdEncoding.EncodeToString(root))
	signed := must(note.Sign(&note.Note{Text: text}, append([]note.Signer{logKey.Note()}, cosigners...)...))
	l.write(layout.CheckpointPath, signed)
	return signed
}

func check(t testing.TB, c audit.Config) *audit.Report {
	t.Helper()
	if c.Trust == nil {
		c.Trust = pins
	}
	a := must(audit.Open(c))
	report, err := a.Check(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	must(0, a.Close())
	return report
}

// gist gives a report's runs and faults as in "SEALED/4; fork by recorder".
func gist(r *audit.Report) string {
	var runs, faults []string
	for _, run := range r.Runs {
		runs = append(runs, fmt.Sprintf("%s/%d", run.State, run.Hops))
	}
	for _, f := range r.Faults {
		faults = append(faults, strings.TrimSuffix(fmt.Sprintf("%s by %s", f.Kind, f.Blame), " by "))
	}
	return strings.Trim(strings.Join(runs, " ")+"; "+strings.Join(faults, ", "), "; ")
}

func expect(t *testing.T, r *audit.Report, verdict, want string) {
	t.Helper()
	if got := gist(r); got != want || r.Verdict != verdict {
		t.Errorf("got %s %q, want %s %q\n%+v", r.Verdict, got, verdict, want, r.Faults)
	}
}
