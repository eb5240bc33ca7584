package journal_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

// A rig is a real log that a test can take away, or make lose its answers.
type rig struct {
	*testing.T
	config     journal.Config
	parent     string
	away, mute atomic.Bool
	lost       chan struct{} // gets a value for each answer that was lost
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, parent: t.TempDir(), lost: make(chan struct{}, 1000)}
	logKey, recorder := newKey("localhost/log"), newKey("recorder")
	config := server.Config{Storage: server.Folder(t.TempDir(), nil), Key: logKey, Recorders: []string{recorder.VKey()}}
	must(0, server.Create(t.Context(), config.Storage, logKey))
	log := must(server.Open(t.Context(), config))
	t.Cleanup(func() { log.Close(context.Background()) })
	front := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case r.mute.Load() && req.Method == http.MethodPost:
			log.ServeHTTP(httptest.NewRecorder(), req)
			r.lost <- struct{}{}
			fallthrough
		case r.away.Load():
			http.Error(w, "the log is away", http.StatusBadGateway)
		default:
			log.ServeHTTP(w, req)
		}
	})
	r.config = journal.Config{Log: client.InProcess(front, must(trust.FromKey(logKey.VKey()))), Key: recorder, Wait: time.Minute}
	return r
}

func (r *rig) create() *journal.Journal {
	j := must(journal.Create(r.Context(), r.parent, r.config, "subject"))
	r.Cleanup(func() { j.Close() })
	return j
}

func (r *rig) resume(dir string) (*journal.Journal, error) {
	j, err := journal.Resume(r.Context(), dir, r.config, func(*record.Hop) error { return nil })
	if err == nil {
		r.Cleanup(func() { j.Close() })
	}
	return j, err
}

// logged returns the sequence number of each entry of the log.
func (r *rig) logged() (seqs []uint64) {
	checkpoint := must(r.config.Log.Checkpoint(r.Context()))
	must(0, r.config.Log.Tree(checkpoint).Entries(r.Context(), 0, checkpoint.Size, func(_ uint64, raw []byte) error {
		seqs = append(seqs, must(record.ParseLeaf(raw)).Seq)
		return nil
	}))
	return seqs
}

func note(text string) journal.Hop {
	return journal.Hop{From: "a", To: "b", Kind: "note", Content: []journal.Content{journal.Bytes("text", []byte(text))}}
}

func appendNotes(j *journal.Journal, n int) {
	for range n {
		must(j.Append(note("text")))
	}
}

func read(dir string) (hops []*record.Hop) {
	must(0, journal.Read(dir, func(hop *record.Hop) error {
		hops = append(hops, hop)
		return nil
	}))
	return hops
}
