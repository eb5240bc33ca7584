package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/witness"
)

// A peer is a real witness, whose answers a test can replace.
type peer struct {
	*witness.Witness
	key     *witness.Key
	url     string
	instead atomic.Pointer[http.HandlerFunc]
}

func (f *fixture) peer(name string, postQuantum bool, otherLogs ...string) *peer {
	p := &peer{key: must(witness.ParseKey(must(witness.GenerateKey(name, postQuantum))))}
	state := f.t.TempDir()
	must(0, witness.Create(state))
	p.Witness = must(witness.Open(witness.Config{
		Keys: []*witness.Key{p.key}, Logs: append(otherLogs, f.Key.VKey()), Dir: state,
	}))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if instead := p.instead.Load(); instead != nil {
			(*instead)(w, r)
			return
		}
		p.ServeHTTP(w, r)
	}))
	f.t.Cleanup(func() { front.Close(); p.Close() })
	p.url = front.URL
	return p
}

func (p *peer) answer(h http.HandlerFunc) { p.instead.Store(&h) }
func (p *peer) leave() {
	p.answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
}
func (p *peer) comeBack() { p.instead.Store(nil) }

func (p *peer) hang() {
	p.answer(func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
}

func (f *fixture) trust(quorum string, peers ...*peer) {
	text := "log " + f.Key.VKey() + "\n"
	for _, p := range peers {
		text += p.key.TrustLine(p.url) + "\n"
	}
	f.Trust = must(trust.Parse("trust", []byte(text+quorum+"\n")))
}

// whyNot returns the error of a wait that is given up at its first reason.
func (f *fixture) whyNot(s *server.Server, index uint64) error {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	_, err := client.InProcess(s, f.Trust, client.WithNotice(func(string) { cancel() })).Await(ctx, index)
	return err
}

func TestNestedQuorumOfBothKindsOfKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, b, c := f.peer("a", false), f.peer("b", true), f.peer("c", false)
	f.trust("group either any b c\ngroup top all a either\nquorum top", a, b, c)
	c.hang()
	s, log := f.open()
	for range 3 {
		if cp := f.publish(log, 200); !cp.CosignedBy("a") || !cp.CosignedBy("b") || cp.CosignedBy("c") {
			t.Fatalf("cosigned by %v", cp.Cosignatures)
		}
	}
	if w := s.Status().Witnesses; w[0].Lag != 0 || w[2].Lag != 600 {
		t.Errorf("witnesses: %v", w)
	}
}

func TestWithTheQuorumAwayAppendsGoOnAndAllResumes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.peer("w", false)
	f.trust("quorum w", w)
	w.leave()
	s, c := f.open() // a new log starts without its witnesses

	for size := range uint64(2) {
		last := f.add(c, 1)
		wantError(t, f.whyNot(s, last), "lacks its witness quorum", "witness w is away")
		if cp := must(client.Folder(f.Dir, f.Trust).Checkpoint(f.ctx)); cp.Size != size || s.Health() != nil {
			t.Fatalf("published %d entries; health: %v", cp.Size, s.Health())
		}
		w.comeBack()
		// Nobody waits, and the log catches up all the same.
		f.eventually("published", func() bool { return s.Status().Published == last+1 && s.Status().Problem == nil })
		w.leave()
	}
}

func TestWaitingNamesAWitnessThatHangs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.peer("w", false)
	f.trust("quorum w", w)
	w.hang()
	s, c := f.open()
	wantError(t, f.whyNot(s, f.add(c, 1)), "witness w")
}

func TestBadRepliesOfAWitnessNeverCount(t *testing.T) {
	t.Parallel()
	for want, reply := range map[string]http.HandlerFunc{
		"more than 65536 bytes": func(w http.ResponseWriter, _ *http.Request) {
			for _, err := w.Write(nil); err == nil; _, err = w.Write(make([]byte, 4096)) {
			}
		},
		"no valid cosignature": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "— w %s\n", strings.Repeat("A", 104))
		},
		"another size 4 times":   func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "0", http.StatusConflict) },
		"does not know this log": http.NotFound,
		"HTTP 500":               func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "\x1b[2J", 500) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			w := f.peer("w", false)
			f.trust("quorum w", w)
			w.answer(reply)
			s, c := f.open()
			err := f.whyNot(s, f.add(c, 1))
			if wantError(t, err, want); strings.Contains(err.Error(), "\x1b") {
				t.Error("the witness reached the terminal")
			}
		})
	}
}

func TestAWitnessOutsideTheQuorumCannotStopTheLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	honest, liar := f.peer("honest", false), f.peer("liar", false)
	f.trust("group g any honest liar\nquorum g", honest, liar)
	liar.answer(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "999999", http.StatusConflict) })
	_, c := f.open()
	f.publish(c, 1)
	f.publish(c, 1)
}

func TestALogRestoredFromAnOlderBackupSaysWhyItCannotPublish(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.trust("quorum w", f.peer("w", false))
	s, c := f.open()
	f.publish(c, 4)
	s.Close(f.ctx)
	shorter, longer := f.copy(t), f.copy(t)
	_, c = f.open()
	f.publish(c, 4)

	longer.seq = 100
	for restored, want := range map[*fixture]string{shorter: "has cosigned 8 entries", longer: "other entries"} {
		s, c := restored.open()
		_, err := c.Await(f.ctx, restored.add(c, map[*fixture]int{shorter: 1, longer: 9}[restored]))
		wantError(t, err, want, "older backup")
		wantError(t, s.Health(), "older backup")
		if _, err := c.Append(f.ctx, f.recorder, f.hops(1)); !errors.Is(err, client.ErrRefused) {
			t.Errorf("it goes on taking batches: %v", err)
		}
		if cp := must(c.Checkpoint(f.ctx)); cp.Size != 4 {
			t.Errorf("it published %d entries", cp.Size)
		}
	}
}

func TestAirGappedWitnessesCosignThroughFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	online, vault, safe := f.peer("online", false), f.peer("vault", true), f.peer("safe", false)
	vault.url, safe.url = "", ""
	f.trust("group g all online vault safe\nquorum g", online, vault, safe)
	s, c := f.open()
	operator, _ := f.open()

	var files [][]byte
	for range 2 {
		last := f.add(c, 300)
		wantError(t, f.whyNot(s, last), "hoplog log request")
		earlier, request := files, must(operator.Request(f.ctx, nil))
		files = [][]byte{
			bytes.ReplaceAll(request, []byte("\n"), []byte("\r\n")), // as a laptop on the way may save it
			must(vault.AddCheckpoint(request)),
		}
		// While the files travel the log grows, and the online witness moves on.
		f.whyNot(s, f.add(c, 1))

		_, err := operator.Publish(f.ctx, files...)
		wantError(t, err, "no cosignature on it by safe")
		files = append(files, must(safe.AddCheckpoint(request)))
		must(operator.Publish(f.ctx, files...))
		if cp := must(c.Await(f.ctx, last)); cp.Size != last+1 || len(cp.Cosignatures) != 3 {
			t.Fatalf("published %d entries with %v", cp.Size, cp.Cosignatures)
		}
		if earlier != nil {
			_, err := operator.Publish(f.ctx, earlier...)
			wantError(t, err, "published already")
		}
	}

	fork := *f
	fork.Dir, fork.seq = t.TempDir(), 5000
	must(0, server.Create(f.ctx, server.Folder(fork.Dir, nil), f.Key))
	fork.trust("quorum none")
	_, c = fork.open()
	fork.add(c, 700)
	fork.Trust = f.Trust
	forked, _ := fork.open()
	_, err := forked.Publish(f.ctx, files...)
	wantError(t, err, "not of this log's tree")
}

func TestANewKeyUnderTheSameOrigin(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	oldKey, nextKey := f.Key, newKey(origin)
	f.trust("quorum w", f.peer("w", false, nextKey.VKey()))
	s, c := f.open()
	before := f.publish(c, 3)
	s.Close(f.ctx)

	f.Key, f.Trust = nextKey, must(trust.Parse("trust", append(f.Trust.Text(), "log "+nextKey.VKey()+"\n"...)))
	_, c = f.open()
	after := f.publish(c, 3)
	if err := c.Tree(after).Extends(f.ctx, before.Size, before.Root); err != nil || after.LogKey != nextKey.VKey() {
		t.Errorf("signed by %s: %v", after.LogKey, err)
	}
	if cp := must(f.Trust.Open(before.Signed)); !cp.Quorum || cp.LogKey != oldKey.VKey() {
		t.Error("the old checkpoint no longer verifies")
	}
}

func TestAQuietLogIsCosignedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.trust("quorum w", f.peer("w", false))
	s, c := f.open()
	first := f.publish(c, 1).Cosignatures[0].Time
	s.Close(f.ctx)
	f.eventually("a second has passed", func() bool { return time.Since(first) > time.Second })
	f.Refresh = time.Hour
	_, c = f.open()
	f.eventually("cosigned again", func() bool { return must(c.Checkpoint(f.ctx)).Cosignatures[0].Time.After(first) })
}
