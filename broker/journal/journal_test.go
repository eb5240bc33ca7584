package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

func TestHopIsInTheFileWhenAppendReturns(t *testing.T) {
	r := newRig(t)
	j := r.create()
	var group sync.WaitGroup
	for n := range 48 {
		group.Go(func() {
			seq := must(j.Append(note(fmt.Sprint(n))))
			if hops := read(j.Dir()); uint64(len(hops)) <= seq || string(hops[seq].Openings[0].Data) != fmt.Sprint(n) {
				t.Errorf("hop %d is not in the file", seq)
			}
		})
	}
	group.Wait()
	must(0, j.Settle(t.Context()))
	if logged := r.logged(); len(logged) != 49 || !slices.IsSorted(logged) {
		t.Errorf("the log holds %v", logged)
	}
}

func TestHopAfterTheFreezeCitesACheckpointThatHoldsIt(t *testing.T) {
	j := newRig(t).create()
	must(j.Append(journal.Hop{From: "a", To: "b", Kind: record.KindFreeze}))
	appendNotes(j, 2)
	hops := read(j.Dir())
	for seq, hop := range hops[1:3] {
		if a := hop.Body.Awaited; a == nil || a.Seq != uint64(seq) || must(trust.Peek(a.Checkpoint)).Size != uint64(seq+1) {
			t.Errorf("hop %d cites %+v", seq+1, a)
		}
	}
	if hops[3].Body.Awaited != nil {
		t.Error("an ordinary hop waited for the log")
	}
}

func TestNoRunStartsWithoutTheLog(t *testing.T) {
	r := newRig(t)
	stranger := r.config
	stranger.Key = newKey("stranger")
	if _, err := journal.Create(t.Context(), r.parent, stranger, "subject"); !errors.Is(err, client.ErrRefused) {
		t.Errorf("an unregistered recorder: %v", err)
	}
	if left := must(os.ReadDir(r.parent)); len(left) > 0 {
		t.Errorf("a refused run left %v", left)
	}
	r.away.Store(true)
	r.config.Wait = 50 * time.Millisecond
	if _, err := journal.Create(t.Context(), r.parent, r.config, "subject"); err == nil {
		t.Error("a run started while the log was away")
	}
}

func TestFullBacklogFailsTheRun(t *testing.T) {
	r := newRig(t)
	j := r.create()
	appendNotes(j, 1)
	must(0, j.Settle(t.Context()))
	j.SetLimits(3, 50*time.Millisecond)
	r.away.Store(true)
	appendNotes(j, 3)
	if _, err := j.Append(note("one too many")); err == nil || !strings.Contains(err.Error(), "3 hops ahead of the log") {
		t.Fatal(err)
	}
	<-j.Failed()
	if j.Seal() == nil {
		t.Error("the run was sealed all the same")
	}
	must(0, j.Fail())
	j.Close()

	r.away.Store(false)
	must(0, must(r.resume(j.Dir())).Settle(t.Context()))
	if logged := r.logged(); !slices.Equal(logged, []uint64{0, 1, 2, 3, 4, 5}) {
		t.Errorf("once the log is back it holds %v", logged)
	}
}

func TestNothingButOneReleaseFollowsTheSeal(t *testing.T) {
	j := newRig(t).create()
	if _, err := j.Add(journal.Hop{From: "a", To: "b", Kind: record.KindTerminal}); err == nil {
		t.Error("an unsigned terminal hop was added")
	}
	must(0, j.Seal())
	if _, err := j.Append(note("late")); !errors.Is(err, journal.ErrEnded) || !errors.Is(j.Fail(), journal.ErrEnded) {
		t.Errorf("after the seal: %v", err)
	}
	terminal := j.Last()
	checkpoint := must(j.Await(t.Context(), terminal.Seq)).Checkpoint
	release := func(origin string, terminal record.Leaf) error {
		hop := must(record.NewRelease(newKey("reviewer"), origin, terminal.Append(nil), checkpoint, time.Now()))
		return j.Release(hop.RawLeaf, hop.RawBody)
	}
	other := terminal
	other.Body[0] ^= 1
	if release("log.example/other", terminal) == nil || release(j.Origin(), other) == nil {
		t.Error("a release for another log, or of another ending, was taken")
	}
	if err := release(j.Origin(), terminal); err != nil || release(j.Origin(), terminal) == nil {
		t.Errorf("the first release, and no other, must be taken: %v", err)
	}
}

func TestHeldHopsStayOutOfTheLog(t *testing.T) {
	r := newRig(t)
	j := r.create()
	appendNotes(j, 1)
	release := j.Hold()
	appendNotes(j, 2)
	must(j.Await(t.Context(), 1))
	if logged := r.logged(); len(logged) != 2 {
		t.Errorf("while held, the log has %v", logged)
	}
	release()
	if must(0, j.Settle(t.Context())); len(r.logged()) != 4 {
		t.Errorf("afterwards it has %v", r.logged())
	}
}

func TestBadHopIsRefusedAndTheRunGoesOn(t *testing.T) {
	j := newRig(t).create()
	with := func(content ...journal.Content) journal.Hop {
		return journal.Hop{From: "a", To: "b", Kind: "note", Content: content}
	}
	for want, hop := range map[string]journal.Hop{
		"not a word":     {From: `a","kind":"terminal`, To: "b", Kind: "note"},
		"an earlier one": {From: "a", To: "b", Kind: "note", Ref: 9},
		"repeated":       with(journal.Bytes("x", nil), journal.Bytes("x", nil)),
		"at most 16 MiB": with(journal.Bytes("x", make([]byte, record.MaxInline+1))),
		"from Hidden":    with(journal.Bytes("hidden.x", []byte("secret"))),
	} {
		if _, err := j.Append(hop); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q: %v", want, err)
		}
	}
	if seq := must(j.Append(note("fine"))); seq != 1 {
		t.Errorf("the next hop is %d", seq)
	}
}

func TestLargeStreamBecomesABlob(t *testing.T) {
	j := newRig(t).create()
	for size, form := range map[int]record.Form{record.MinBlob: record.Inline, record.MinBlob + 1: record.Blob} {
		data, stream := bytes.Repeat([]byte("x"), size), j.NewStream("file")
		for chunk := range slices.Chunk(data, 1000) {
			must(stream.Write(chunk))
		}
		seq := must(j.Append(journal.Hop{From: "a", To: "b", Kind: "note", Content: []journal.Content{must(stream.Finish())}}))
		hash, opening, _ := read(j.Dir())[seq].Find("file")
		if opening.Form == record.Blob {
			blob := must(journal.OpenBlob(j.Dir(), hash))
			opening.Data = must(io.ReadAll(blob))
			blob.Close()
		}
		if opening.Form != form || !bytes.Equal(opening.Data, data) || record.Commit(opening.Nonce, data) != hash {
			t.Errorf("%d bytes come back as %d in form %d", size, len(opening.Data), opening.Form)
		}
	}
}

func TestShreddedFieldIsInNoFile(t *testing.T) {
	j := newRig(t).create()
	const secret = "account 4711-0815"
	hidden := journal.Hidden("hidden.account", []byte(secret))
	must(j.Append(journal.Hop{From: "a", To: "b", Kind: "note", Content: []journal.Content{hidden}}))
	if opening := must(journal.Reveal(j.Dir(), hidden.Hash())); string(opening.Data) != secret {
		t.Fatalf("it reads %q", opening.Data)
	}
	must(0, journal.Shred(j.Dir(), hidden.Hash()))
	if _, err := journal.Reveal(j.Dir(), hidden.Hash()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after shredding: %v", err)
	}
	must(0, filepath.WalkDir(j.Dir(), func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds it", path)
		}
		return err
	}))
}

func TestFailedWriteStopsTheRunForGood(t *testing.T) {
	r := newRig(t)
	j := r.create()
	j.BreakFile()
	if _, err := j.Append(note("lost")); err == nil || j.Err() == nil || j.Fail() == nil {
		t.Errorf("after a failed write: %v", err)
	}
	j.Close()
	if logged := r.logged(); len(logged) != 1 {
		t.Errorf("the log holds %v, and the disk only the open hop", logged)
	}
}
