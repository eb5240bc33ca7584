package client_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"github.com/transparency-dev/tessera/api/layout"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/witness"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

// files is a log made without Tessera or hoplog, to compare with and to lie with.
type files map[string][]byte

func (f files) read(_ context.Context, path string) ([]byte, error) {
	if data, ok := f[path]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func entry(i uint64) []byte { return binary.BigEndian.AppendUint64(nil, i) }

func build(size uint64) (files, *testonly.Tree) {
	f, reference := files{}, testonly.New(rfc6962.DefaultHasher)
	var row []tlog.Hash
	for i := range size {
		reference.AppendData(entry(i))
		path := layout.EntriesPathForLogIndex(i, size)
		f[path], row = append(append(f[path], 0, 8), entry(i)...), append(row, tlog.RecordHash(entry(i)))
	}
	for height := uint64(0); len(row) > 0; height++ {
		for i := uint64(0); height%8 == 0 && i < uint64(len(row)); i++ {
			path := layout.TilePath(height/8, i/256, layout.PartialTileSize(height/8, i/256, size))
			f[path] = append(f[path], row[i][:]...)
		}
		for i := range len(row) / 2 {
			row[i] = tlog.NodeHash(row[2*i], row[2*i+1])
		}
		row = row[:len(row)/2]
	}
	return f, reference
}

func TestProofsMatchAReferenceTree(t *testing.T) {
	t.Parallel()
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	for _, size := range []uint64{1, 2, 255, 256, 257, 512, 1000, 65536 + 300} {
		f, reference := build(size)
		tree := client.NewTree(f.read, size, [32]byte(reference.Hash()))
		for _, i := range []uint64{0, size - 1, random.Uint64N(size), random.Uint64N(size), random.Uint64N(size)} {
			if !slices.EqualFunc(must(tree.InclusionProof(ctx, i)), must(reference.InclusionProof(i, size)), bytes.Equal) {
				t.Errorf("inclusion of %d in %d", i, size)
			}
			if !slices.EqualFunc(must(tree.ConsistencyProof(ctx, i)), must(reference.ConsistencyProof(i, size)), bytes.Equal) {
				t.Errorf("consistency of %d with %d", i, size)
			}
			if err := tree.Extends(ctx, i, [32]byte(reference.HashAt(i))); err != nil {
				t.Errorf("%d does not extend %d: %v", size, i, err)
			}
			next, end := i, min(size, i+300)
			err := tree.Entries(ctx, i, end, func(index uint64, leaf []byte) error {
				if next++; index != next-1 || !bytes.Equal(leaf, entry(index)) {
					return fmt.Errorf("entry %d is %x", index, leaf)
				}
				return nil
			})
			if err != nil || next != end {
				t.Errorf("entries %d to %d of %d stopped at %d: %v", i, end, size, next, err)
			}
		}
		if _, err := tree.Range(ctx, 0, size+1); err == nil {
			t.Error("a range past the end was read")
		}
	}
}

// Tessera's own proof builder would believe every one of these.
func TestNoWrongTileIsBelieved(t *testing.T) {
	t.Parallel()
	const size = 600
	honest, reference := build(size)
	for path, data := range honest {
		flipped := slices.Clone(data)
		flipped[len(data)-1] ^= 1
		for _, lie := range [][]byte{flipped, data[:len(data)-10], append(slices.Clone(data), data[:10]...), nil} {
			honest[path] = lie
			tree := client.NewTree(honest.read, size, [32]byte(reference.Hash()))
			err := tree.Entries(t.Context(), 0, size, func(uint64, []byte) error { return nil })
			if !errors.Is(err, client.ErrCorrupt) || !strings.Contains(err.Error(), path) {
				t.Errorf("a wrong %s gives %v", path, err)
			}
		}
		honest[path] = data
	}
	honest["tile/0/000"][0] ^= 1
	tree := client.NewTree(honest.read, size, [32]byte(reference.Hash()))
	if _, err := tree.InclusionProof(t.Context(), 1); !errors.Is(err, client.ErrCorrupt) {
		t.Errorf("a proof from a wrong tile gives %v", err)
	}
}

func checkpoint(key *record.Key, size uint64) string {
	text := log.Checkpoint{Origin: key.Note().Name(), Size: size, Hash: make([]byte, 32)}.Marshal()
	return string(must(note.Sign(&note.Note{Text: string(text)}, key.Note())))
}

// script answers each request with the next of its lines. "HTTP 503 text" sets the status.
func script(answers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var status int
		if _, err := fmt.Sscanf(answers[0], "HTTP %d", &status); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprint(w, answers[0])
		if len(answers) > 1 {
			answers = answers[1:]
		}
	}
}

func TestThePinChoosesTheOrigin(t *testing.T) {
	t.Parallel()
	pinned, second := newKey("log"), newKey("second")
	policy := must(trust.Parse("trust", fmt.Appendf(nil, "log %s\nlog %s\nquorum none\n", pinned.VKey(), second.VKey())))
	for name, answer := range map[string]string{
		"a fork under a new origin": checkpoint(newKey("fork"), 5),
		"another key of that name":  checkpoint(newKey("log"), 5),
		"another pinned log":        checkpoint(second, 5),
		"a web page":                "<html>",
	} {
		c := client.InProcess(script(checkpoint(pinned, 1), answer), policy)
		must(c.Origin(t.Context()))
		if _, err := c.Await(t.Context(), 2); !errors.Is(err, client.ErrRefused) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestAppendBelievesOnlyRisingIndexes(t *testing.T) {
	t.Parallel()
	key := newKey("log")
	leaves := slices.Repeat([][]byte{make([]byte, record.HopLeafSize)}, 3)
	for answer, want := range map[string][]uint64{
		"7 3\n": {7, 8, 9}, "7 1\n20 2\n": {7, 20, 21},
		"7 2\n": nil, "7 4\n": nil, "7 2\n8 1\n": nil, "": nil, "ok": nil, "18446744073709551614 3\n": nil,
		"0 99999999999\n": nil, strings.Repeat("7 0\n", 1<<18) + "7 3\n": nil,
	} {
		c := client.InProcess(script(checkpoint(key, 1), answer), must(trust.FromKey(key.VKey())))
		got, err := c.Append(t.Context(), key, leaves)
		if !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%.30q gives %v, %v", answer, got, err)
		}
	}
}

// One failed read ends every wait of Tessera's PublicationAwaiter.
func TestAwaitOutlastsFailuresAndSaysEachReasonOnce(t *testing.T) {
	t.Parallel()
	key := newKey("log")
	var said []string
	c := client.InProcess(
		script("HTTP 503 away", "HTTP 503 away", "HTTP 502 \x1b[2J", checkpoint(key, 4), checkpoint(key, 5)),
		must(trust.FromKey(key.VKey())), client.WithNotice(func(reason string) { said = append(said, reason) }))
	if cp := must(c.Await(t.Context(), 4)); cp.Size != 5 || len(said) != 3 || strings.Contains(said[1], "\x1b") {
		t.Errorf("size %d after %q", cp.Size, said)
	}
}

func TestAwaitHoldsTheLogToTheCallersQuorum(t *testing.T) {
	t.Parallel()
	key := newKey("log")
	w := must(witness.ParseKey(must(witness.GenerateKey("w", false))))
	policy := must(trust.Parse("trust", fmt.Appendf(nil, "log %s\n%s\nquorum w\n", key.VKey(), w.TrustLine(""))))
	ctx, cancel := context.WithCancel(t.Context())
	c := client.InProcess(script(checkpoint(key, 5)), policy, client.WithNotice(func(string) { cancel() }))
	if _, err := c.Await(ctx, 0); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "witnesses") {
		t.Errorf("got %v", err)
	}
}
