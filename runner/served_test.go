package runner_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/witness"
)

// A front gives a server one address, behind which a test can replace it or its answers.
type front struct {
	url     string
	handler atomic.Pointer[http.Handler]
}

func newFront(t *testing.T, h http.Handler) *front {
	f := new(front)
	f.point(h)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*f.handler.Load()).ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	f.url = listener.URL
	return f
}

func (f *front) point(h http.Handler) { f.handler.Store(&h) }

var away = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "away", http.StatusBadGateway) })

// A served is a log server, with a witness if wanted.
type served struct {
	*testing.T
	*front
	log                      *server.Server
	key                      *record.Key
	dir, recorders, pinsFile string
	pins                     *trust.Policy
	witness                  *witness.Witness
	witnessFront             *front
}

func newServed(t *testing.T, witnessed bool) *served {
	t.Parallel()
	root := t.TempDir()
	s := &served{T: t, front: newFront(t, away), key: must(record.ParseKey(must(record.GenerateKey("example.com/log"))))}
	s.dir, s.recorders, s.pinsFile = root+"/log", root+"/recorders", root+"/trust.policy"
	var witnesses []server.NewWitness
	if witnessed {
		key := must(witness.ParseKey(must(witness.GenerateKey("example.org/w", false))))
		must(0, witness.Create(root+"/state"))
		s.witness = must(witness.Open(witness.Config{Keys: []*witness.Key{key}, Logs: []string{s.key.VKey()}, Dir: root + "/state"}))
		t.Cleanup(func() { s.witness.Close() })
		s.witnessFront = newFront(t, s.witness)
		witnesses = append(witnesses, server.NewWitness{VKey: key.VKey(), URL: s.witnessFront.url})
	}
	s.pins = must(server.NewTrust(s.key.VKey(), witnesses, 0))
	must(0, server.SaveTrust(s.pinsFile, s.pins, s.key))
	must(0, server.AddRecorder(s.recorders))
	must(0, server.Create(t.Context(), server.Folder(s.dir, nil), s.key))
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *served) start() {
	config := server.Config{Storage: server.Folder(s.dir, nil), Key: s.key, Trust: s.pins, RecordersFile: s.recorders}
	s.log = must(server.Open(s.Context(), config))
	s.point(s.log)
}

// stop publishes nothing more, as if the log were killed.
func (s *served) stop() {
	s.point(away)
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	s.log.Close(ended)
}

// config returns the configuration of a new home that the log admits.
func (s *served) config() runner.Config {
	h := must(home.Open(s.TempDir()))
	must(0, server.AddRecorder(s.recorders, must(h.Key(home.Recorder)).VKey()))
	return runner.Config{Home: h.Dir, LogURL: s.url, TrustFile: s.pinsFile}
}

func (s *served) size() uint64 {
	return must(client.Folder(s.dir, s.pins).Checkpoint(s.Context())).Size
}

func connectWith(t *testing.T, config runner.Config) *runner.Recorder {
	r := must(runner.Connect(t.Context(), config))
	t.Cleanup(func() { r.Close() })
	return r
}

func copyOf(t *testing.T, dir string) string {
	copied := filepath.Join(t.TempDir(), "copy")
	must(0, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

// notices collects what a recorder says.
type notices struct {
	mu   sync.Mutex
	said string
}

func (n *notices) add(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.said += text + "\n"
}

func (n *notices) has(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Contains(n.said, text)
}

func TestARunWaitsForALogThatIsDownOrBusyAndSaysSo(t *testing.T) {
	s := newServed(t, false)
	busy := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "slow down", http.StatusTooManyRequests) })
	config := s.config()
	config.Notice = func(text string) {
		if strings.Contains(text, "away") {
			s.point(busy)
		} else if strings.Contains(text, "is busy") {
			s.point(s.log)
		}
	}
	s.point(away)
	r := connectWith(t, config)
	expectValid(t, r, must(r.Record(t.Context(), job(t), oneEvent)).Path, record.Sealed)

	s.point(away)
	config.Notice, config.Wait = nil, 50*time.Millisecond
	_, err := connectWith(t, config).Record(t.Context(), job(t), oneEvent)
	wantError(t, err, "no run was started", "gave up waiting for the log")
}

func TestARunThatCannotStartIsNoAttempt(t *testing.T) {
	s := newServed(t, true)
	config := s.config()
	r := connectWith(t, config)
	must(r.Record(t.Context(), job(t), oneEvent))
	size := s.size()
	s.witnessFront.point(away)
	// A cosignature of the last tenth of a second still counts as an answer.
	time.Sleep(150 * time.Millisecond)

	ctx, giveUp := context.WithCancel(t.Context())
	config.Notice = func(string) { giveUp() }
	_, err := connectWith(t, config).Record(ctx, job(t), oneEvent)
	wantError(t, err, "no run was started", "witness example.org/w")
	if got := s.log.Status().Size; got != size || len(must(runner.Runs(r.Home))) != 1 {
		t.Errorf("the log went from %d entries to %d", size, got)
	}
}

func TestAWitnessedSealCitesACosignedCheckpointOfTheWork(t *testing.T) {
	s := newServed(t, true)
	r := connectWith(t, s.config())
	outcome := must(r.Record(t.Context(), job(t), oneEvent))
	expectValid(t, r, outcome.Path, record.Sealed)
	must(0, journal.ReadShipped(r.Home.RunDir(outcome.Run), func(hop *record.Hop) error {
		if hop.Leaf.State != record.Sealed {
			return nil
		}
		if cited := hop.Body.Awaited; cited == nil || must(s.pins.Open(cited.Checkpoint)).Size != hop.Index {
			t.Errorf("the seal at %d cites %v", hop.Index, cited)
		}
		return nil
	}))
}
