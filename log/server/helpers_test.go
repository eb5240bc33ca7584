package server_test

import (
	"context"
	"crypto/sha256"
	"testing"
	"time"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/verifier/trust"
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
	t        testing.TB
	ctx      context.Context
	recorder *record.Key
	seq      uint64
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, ctx: patient(t), recorder: newKey("recorder")}
	f.Dir, f.Key, f.Recorders = t.TempDir(), newKey(origin), []string{f.recorder.VKey()}
	f.Trust = must(trust.FromKey(f.Key.VKey()))
	return f
}

func (f *fixture) open() (*server.Server, *client.Client) {
	f.t.Helper()
	s, err := server.Open(f.ctx, f.Config)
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
