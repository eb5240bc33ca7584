package server_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/transparency-dev/tessera"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
)

const origin = "localhost/log"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

// patient returns a context that ends only if a test hangs.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// A fixture is a log's configuration, with one registered recorder.
type fixture struct {
	server.Config
	Dir      string
	t        testing.TB
	ctx      context.Context
	recorder *record.Key
	seq      uint64
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, ctx: patient(t), recorder: newKey("recorder")}
	f.Dir, f.Key, f.Recorders = t.TempDir(), newKey(origin), []string{f.recorder.VKey()}
	f.Trust = must(trust.FromKey(f.Key.VKey()))
	must(0, server.Create(f.ctx, server.Folder(f.Dir, nil), f.Key))
	return f
}

// config returns the configuration, with the folder as its storage unless it has another.
func (f *fixture) config() server.Config {
	config := f.Config
	if config.Storage == nil {
		config.Storage = server.Folder(f.Dir, nil)
	}
	return config
}

func (f *fixture) open() (*server.Server, *client.Client) {
	f.t.Helper()
	s, err := server.Open(f.ctx, f.config())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { s.Close(f.ctx) })
	return s, client.InProcess(s, f.Trust)
}

// hops returns leaves that differ from all before.
func (f *fixture) hops(n int) [][]byte {
	leaves := make([][]byte, n)
	leaf := record.Leaf{Class: record.ClassHop, Recorder: record.NewKeyID(f.recorder.VKey())}
	for i := range leaves {
		f.seq++
		leaf.Seq, leaf.Body = f.seq, sha256.Sum256(leaf.Body[:])
		leaves[i] = leaf.Append(make([]byte, 0, record.HopLeafSize))
	}
	return leaves
}

// add logs n hops, and returns the index of the last.
func (f *fixture) add(c *client.Client, n int) uint64 {
	f.t.Helper()
	indexes, err := c.Append(f.ctx, f.recorder, f.hops(n))
	if err != nil {
		f.t.Fatal(err)
	}
	return indexes[n-1]
}

// publish logs n hops, and returns a checkpoint that covers them.
func (f *fixture) publish(c *client.Client, n int) *trust.Checkpoint {
	f.t.Helper()
	cp, err := c.Await(f.ctx, f.add(c, n))
	if err != nil {
		f.t.Fatal(err)
	}
	return cp
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("got %q, want %q in it", err, word)
		}
	}
}

func request(h http.Handler, method, path string, body []byte) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, path, bytes.NewReader(body)))
	return w
}

// eventually waits for something that the server does in its own time.
func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-f.ctx.Done():
			f.t.Fatalf("never came true: %s", what)
		}
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.Dir, name) }

func (f *fixture) write(name string, data []byte) {
	f.t.Helper()
	os.MkdirAll(filepath.Dir(f.path(name)), 0o755)
	if err := os.WriteFile(f.path(name), data, 0o644); err != nil {
		f.t.Fatal(err)
	}
}

// copy returns a fixture of the same log, in a copy of its folder.
func (f *fixture) copy(t testing.TB) *fixture {
	t.Helper()
	other := *f
	other.t, other.ctx, other.Dir = t, patient(t), t.TempDir()
	if err := os.CopyFS(other.Dir, os.DirFS(f.Dir)); err != nil {
		t.Fatal(err)
	}
	return &other
}

// A gate is a storage whose appends can be held up.
type gate struct {
	server.Storage
	entered chan int // the size of each append
	leave   chan error
}

func (f *fixture) gate() *gate {
	g := &gate{server.Folder(f.Dir, nil), make(chan int, 100), make(chan error, 100)}
	f.Storage = g
	return g
}

func (g *gate) Append(ctx context.Context, entries []*tessera.Entry) ([]uint64, error) {
	g.entered <- len(entries)
	if err := <-g.leave; err != nil {
		return nil, err
	}
	return g.Storage.Append(ctx, entries)
}
