// Package api is the control plane, through which separate parties take an
// evaluation from creation to release. Call [New] for a [Server], which is an
// [http.Handler]. Call [NewClient] to reach one over the network, or
// [Server.Client] to reach it from the same process by the same routes.
//
// One table says who may do what in which state: see [Allowed]. Red never gets
// the defence, nor blue the pack, and only the reviewer gets any result before
// the release. openapi.yaml describes the routes.
package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/sandbox"
)

const (
	// MaxOpen bounds the runs that have not ended.
	MaxOpen = 256
	// MaxRunning bounds the runs that are at work.
	MaxRunning = 32
)

// A Config is what a server needs. The caller closes Recorder and Engine after the server.
type Config struct {
	Recorder *runner.Recorder
	Engine   *sandbox.Engine
	// Dir keeps the tokens' hashes and what waits for a start. The default is
	// the folder control in the recorder's home.
	Dir string
	// Keys go only to the URLs that the host names.
	Keys model.Keys
	// Logger gets what only the host may read. It may be nil.
	Logger *slog.Logger
}

// A Server serves the API under /v1/. One server at a time can use a folder.
type Server struct {
	config    Config
	lock      *flock.Flock
	mux       *http.ServeMux
	pipes     *pipes
	own       ownRun
	hostToken string
	host      *grant

	ctx     context.Context // ends when the server drains
	stop    context.CancelCauseFunc
	calls   sync.RWMutex // read-locked by each request, so that Close can wait for them
	parsing sync.Mutex   // one upload at a time is parsed, which bounds the memory that all together take
	open    chan struct{}
	running chan struct{}

	denied, unrecorded atomic.Uint64

	mu     sync.Mutex
	runs   map[record.RunID]*run
	grants map[record.Hash]*grant
}

var errStopping = errors.New("the server stopped before the run ended")

// New returns a server that goes on with the runs that an earlier one left waiting.
func New(config Config) (*Server, error) {
	config.Dir = cmp.Or(config.Dir, config.Recorder.Home.Path("control"))
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	s := &Server{
		config: config, lock: flock.New(filepath.Join(config.Dir, "lock")),
		open: make(chan struct{}, MaxOpen), running: make(chan struct{}, MaxRunning),
		runs: map[record.RunID]*run{}, grants: map[record.Hash]*grant{},
	}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another server is using %s: stop it, or set HOPLOG_HOME to another folder",
			config.Dir)
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.own.recorder = config.Recorder
	s.own.logger = config.Logger
	s.hostToken = newSecret(Host, record.RunID{})
	s.host = &grant{Token: Token{ID: string(Host), Role: Host}}
	s.grants[sha256.Sum256([]byte(s.hostToken))] = s.host
	if err := s.load(); err != nil {
		s.lock.Close()
		return nil, err
	}
	s.mux = s.newMux()
	s.pipes = servePipes(s)
	return s, nil
}

// HostToken returns the token that creates runs. It lasts as long as this server.
func (s *Server) HostToken() string { return s.hostToken }

// Isolated reports whether parties run in sandboxes.
func (s *Server) Isolated() bool { return s.config.Engine.Isolated() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.calls.RLock()
	defer s.calls.RUnlock()
	if s.ctx.Err() != nil {
		writeError(w, refuse(http.StatusServiceUnavailable, CodeUnavailable, "the server is stopping"))
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Drain refuses new requests, ends those that only wait, and stops the runs that are at work.
func (s *Server) Drain() { s.stop(errStopping) }

// Close drains the server. A run that is at work ends as FAILED, one whose work
// is over is sealed, and those that wait are left for the next server.
func (s *Server) Close() error {
	s.Drain()
	s.pipes.close()
	s.calls.Lock()
	defer s.calls.Unlock()
	runs := s.allRuns()
	errs := make([]error, len(runs))
	var closing sync.WaitGroup
	for i, r := range runs {
		closing.Go(func() { errs[i] = r.shutDown() })
	}
	closing.Wait()
	s.own.close()
	return errors.Join(append(errs, s.lock.Close())...)
}

// allRuns returns the newest first.
func (s *Server) allRuns() []*run {
	s.mu.Lock()
	runs := slices.Collect(maps.Values(s.runs))
	s.mu.Unlock()
	slices.SortFunc(runs, func(a, b *run) int {
		return cmp.Or(b.opened.Compare(a.opened), slices.Compare(a.id[:], b.id[:]))
	})
	return runs
}

func (s *Server) find(id string) *run {
	parsed, err := record.ParseRunID(id)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[parsed]
}

// Counts are a server's metrics. They name no run, and depend on no result.
type Counts struct {
	Runs               map[record.State]int
	Denied, Unrecorded uint64 // requests refused, and those of them that no run holds
}

// Counts returns the metrics as they are now.
func (s *Server) Counts() Counts {
	counts := Counts{map[record.State]int{}, s.denied.Load(), s.unrecorded.Load()}
	for _, r := range s.allRuns() {
		counts.Runs[r.currentState()]++
	}
	return counts
}

// take claims a place among a bounded number, without waiting.
func take(places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
		return false
	}
}
