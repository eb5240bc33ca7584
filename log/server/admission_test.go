package server_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/transparency-dev/tessera"
	"golang.org/x/text/encoding/unicode"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
)

// impostor claims one key and signs with another.
type impostor struct {
	*record.Key
	claims string
}

func (i impostor) VKey() string { return i.claims }

func TestOnlyWellFormedLeavesOfRegisteredRecordersEnter(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	colleague, stranger, reviewer := newKey("colleague"), newKey("stranger"), newKey("reviewer")
	f.Recorders = append(f.Recorders, colleague.VKey())
	s, c := f.open()

	me := f.recorder.VKey()
	signed := func(class record.Class, signer record.Signer, origin string) []byte {
		leaf := record.Leaf{
			Class: class, Recorder: record.NewKeyID(me), Run: record.NewRunID(me, record.Nonce{}),
			Seq: 1, Subject: "s", State: record.Sealed, Key: reviewer.VKey(),
		}
		if class == record.ClassOpen {
			leaf.Seq, leaf.Key = 0, me
		}
		leaf.Sign(signer, origin)
		return leaf.Append(nil)
	}
	hop := f.hops(1)[0]
	for name, bad := range map[string]struct {
		sender record.Signer
		leaf   []byte
		want   string
	}{
		"stranger":          {stranger, hop, "not registered"},
		"impostor":          {impostor{stranger, me}, hop, "not signed by its recorder"},
		"another's leaf":    {colleague, hop, "names the recorder"},
		"no leaf":           {f.recorder, make([]byte, 200), "not a hoplog leaf"},
		"hop with a tail":   {f.recorder, append(slices.Clone(hop), 0), "malformed hop"},
		"forged open":       {f.recorder, signed(record.ClassOpen, stranger, origin), "open signature"},
		"forged terminal":   {f.recorder, signed(record.ClassTerminal, stranger, origin), "terminal signature"},
		"forged release":    {f.recorder, signed(record.ClassRelease, f.recorder, origin), "release signature"},
		"another log's run": {f.recorder, signed(record.ClassOpen, f.recorder, "elsewhere"), "open signature"},
	} {
		_, err := c.Append(f.ctx, bad.sender, [][]byte{hop, bad.leaf})
		if !errors.Is(err, client.ErrRefused) || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%s: got %v, want a refusal with %q", name, err, bad.want)
		}
	}
	batch := must(record.SignBatch(f.recorder, origin, [][]byte{hop}))
	for name, body := range map[string][]byte{
		"empty":           nil,
		"cut":             batch[:len(batch)-1],
		"too long":        append(slices.Clone(batch), 0),
		"edited":          append(slices.Clone(batch[:len(batch)-1]), ^batch[len(batch)-1]),
		"for another log": must(record.SignBatch(f.recorder, "elsewhere", [][]byte{hop})),
	} {
		if code := request(s, "POST", "/batch", body).Code; code/100 != 4 {
			t.Errorf("a batch that is %s got %d", name, code)
		}
	}

	indexes := must(c.Append(f.ctx, f.recorder, [][]byte{
		signed(record.ClassOpen, f.recorder, origin), hop,
		signed(record.ClassTerminal, f.recorder, origin), signed(record.ClassRelease, reviewer, origin),
	}))
	if indexes[0] != 0 {
		t.Errorf("%d leaves of refused batches were logged", indexes[0])
	}
}

func TestAStrangerIsRefusedBeforeThePayloadIsRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s, _ := f.open()
	batch := must(record.SignBatch(impostor{newKey("x"), f.recorder.VKey()}, origin, f.hops(10)))
	body, w := bytes.NewReader(batch), httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest("POST", "/batch", body))
	if read := len(batch) - body.Len(); w.Code != http.StatusForbidden || read != record.BatchHeaderSize {
		t.Errorf("status %d after %d bytes", w.Code, read)
	}
}

func TestRecordersAreAddedAndRevokedWhileTheLogRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Recorders, f.RecordersFile = nil, filepath.Join(t.TempDir(), "recorders")
	os.WriteFile(f.RecordersFile, []byte("# the team"), 0o600)
	s, c := f.open()
	send := func() error {
		_, err := c.Append(f.ctx, f.recorder, f.hops(1))
		return err
	}
	wantError(t, send(), "not registered")
	for range 2 {
		if err := server.AddRecorder(f.RecordersFile, f.recorder.VKey()); err != nil {
			t.Fatal(err)
		}
	}
	f.add(c, 1)
	good := must(os.ReadFile(f.RecordersFile))
	if want := "# the team\n" + f.recorder.VKey() + "\n"; string(good) != want {
		t.Errorf("the file is %q", good)
	}

	os.WriteFile(f.RecordersFile, append(slices.Clone(good), "oops\n"...), 0o600)
	wantError(t, send(), "admits nobody")
	wantError(t, s.Health(), "recorders:3")
	os.WriteFile(f.RecordersFile, good, 0o600)
	f.add(c, 1)

	if err := server.RevokeRecorder(f.RecordersFile, f.recorder.VKey()); err != nil {
		t.Fatal(err)
	}
	wantError(t, send(), "revoked")
	wantError(t, server.RevokeRecorder(f.RecordersFile, f.recorder.VKey()), "does not list")
}

func TestRecordersFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	a, b := newKey("a#1").VKey(), newKey("b").VKey()
	clean := "# title\n\n" + a + "\n  " + b + "\t# laptop\n"
	path := filepath.Join(t.TempDir(), "recorders")
	for _, text := range []string{
		clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		os.WriteFile(path, []byte(text), 0o600)
		if got, err := server.ListRecorders(path); !slices.Equal(got, []string{a, b}) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	secret := must(record.GenerateKey("a"))
	os.WriteFile(path, []byte("\n"+secret), 0o600)
	_, err := server.ListRecorders(path)
	if wantError(t, err, "recorders:2", "private key"); strings.Contains(err.Error(), secret) {
		t.Error("the error shows the private key")
	}
	os.WriteFile(path, make([]byte, 1<<20+1), 0o600)
	_, err = server.ListRecorders(path)
	wantError(t, err, "limit of 1 MiB")
}

func TestARecorderOverItsRateIsToldWhenToRetry(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	colleague := *f
	colleague.recorder = newKey("colleague")
	f.Recorders, f.LeafRate = append(f.Recorders, colleague.recorder.VKey()), 1
	s, c := f.open()
	// The allowance is spent on the header's word, so this need not write a full batch.
	full := must(record.SignBatch(f.recorder, origin, f.hops(client.MaxBatch)))
	request(s, "POST", "/batch", full[:record.BatchHeaderSize])

	_, err := c.Append(f.ctx, f.recorder, f.hops(1000))
	if busy, ok := errors.AsType[*client.BusyError](err); !ok || busy.RetryAfter < 2*time.Second {
		t.Errorf("got %v", err)
	}
	colleague.add(c, 1)
}

func TestWaitingWorkIsBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s, c := f.open()
	header := must(record.SignBatch(f.recorder, origin,
		slices.Repeat([][]byte{make([]byte, record.MaxLeafSize)}, 12000)))[:record.BatchHeaderSize]
	var uploads sync.WaitGroup
	var stalled []io.Closer
	for range 2 {
		r, w := io.Pipe()
		uploads.Go(func() { s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/batch", r)) })
		w.Write(header)
		w.Write([]byte{0}) // returns once the server has made room for the payload
		stalled = append(stalled, w)
	}
	if w := request(s, "POST", "/batch", header); w.Code != 429 || w.Header().Get("Retry-After") == "" {
		t.Errorf("a third large batch got %d, %v", w.Code, w.Header())
	}
	f.add(c, 1)
	for _, w := range stalled {
		w.Close()
	}
	uploads.Wait()
	if w := request(s, "POST", "/batch", header); w.Code == 429 {
		t.Error("the room was not given back")
	}
}

func TestACancelledAppendLeavesTheOtherToComplete(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	g := f.gate()
	_, c := f.open()
	send := func(ctx context.Context, n int) chan error {
		done, leaves := make(chan error, 1), f.hops(n)
		go func() {
			_, err := c.Append(ctx, f.recorder, leaves)
			done <- err
		}()
		return done
	}
	ctx, cancel := context.WithCancel(f.ctx)
	writing := send(ctx, 1)
	<-g.entered
	queued, other := send(ctx, 2), send(f.ctx, 4)
	cancel()
	// Both return while the storage is still stuck, which Tessera's Add would not.
	if err := errors.Join(<-writing, <-queued); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	g.leave <- nil
	g.leave <- nil
	if err := <-other; err != nil {
		t.Fatal(err)
	}
	if n := <-g.entered; n != 4 {
		t.Errorf("the second write had %d leaves", n)
	}
}

func TestAFailedWriteIsReportedAndPasses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	g := f.gate()
	s, c := f.open()
	g.leave <- syscall.ENOSPC
	_, err := c.Append(f.ctx, f.recorder, f.hops(1))
	if wantError(t, err, "no space"); errors.Is(err, client.ErrRefused) {
		t.Error("a full disk is worth another try")
	}
	wantError(t, s.Health(), "no space")

	g.leave <- tessera.ErrPushbackIntegration
	_, err = c.Append(f.ctx, f.recorder, f.hops(1))
	if _, ok := errors.AsType[*client.BusyError](err); !ok {
		t.Errorf("pushback gives %v", err)
	}
	g.leave <- nil
	if f.publish(c, 1); s.Health() != nil {
		t.Error(s.Health())
	}
}
