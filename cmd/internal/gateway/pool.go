package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	s3log "example.com/hoplog/log/s3"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/events"
)

// The defaults of a [Rotation].
const (
	DefaultAge  = time.Hour
	DefaultIdle = 5 * time.Minute
	DefaultSize = 256 << 20
)

const (
	// DefaultSessions bounds the sessions that have a run open. One token gets half of them.
	DefaultSessions = 4096
	// DefaultBacklog is how many hops a run may be ahead of the log and still take a request.
	// It leaves the journal room for the results of those under way.
	DefaultBacklog = journal.DefaultBacklog / 2
	// MaxRequests bounds the requests and open streams of all tokens. One token gets half of them.
	MaxRequests = 2048

	sweepEvery = 100 * time.Millisecond
	// openWait is how long a request waits for its session's run to open.
	openWait = 30 * time.Second
	// closeWait is how long the runs get to reach the log and their bundles, once the requests have ended.
	closeWait = 2 * time.Minute
	// hopSize is about what a step adds to a run, besides its bodies.
	hopSize = 1 << 10
)

// A Rotation says when a session's run ends.
type Rotation struct {
	Age, Idle time.Duration
	Size      int64 // in bytes
}

// Check refuses a rotation that would never let a run record anything.
func (r Rotation) Check() error {
	if r.Age <= 0 || r.Idle <= 0 || r.Size <= 0 {
		return errors.New("--rotate, --idle and --rotate-size must be above zero")
	}
	return nil
}

// A PoolConfig says where runs are kept, and when they end. Archive, Ended and the limits are optional.
type PoolConfig struct {
	Recorder *runner.Recorder
	Logger   *slog.Logger
	// Dir holds the pool's state. One process at a time may use it.
	Dir string
	// Out is the folder for bundles, and Archive an s3:// location that gets them too.
	Out, Archive string
	Subject      string
	Rotation
	Sessions, Backlog int
	// Ended is told of each run once its bundle is written.
	Ended func(runner.Outcome)
}

// Terms are what a pool's runs freeze. Without a gate, they record events.
type Terms struct{ Gate *gate.Config }

func (t *Terms) rules() string {
	if t.Gate == nil {
		return events.Rules
	}
	return gate.Rules
}

func (t *Terms) frozen() []journal.Content {
	if t.Gate == nil {
		return nil
	}
	return t.Gate.Frozen()
}

// A Pool keeps a run open for each session that is in use, and ends, chains and exports
// those runs. Call [OpenPool], then [Pool.acquire] for each request. It is safe for concurrent use.
type Pool struct {
	PoolConfig
	lock      *flock.Flock
	health    health
	life      context.Context
	stop      context.CancelFunc
	closing   context.Context // ends when Close is called
	hurry     context.CancelFunc
	watchers  sync.WaitGroup
	runs      sync.WaitGroup // those being opened, in use or not yet published
	exporting chan struct{}  // bounds the bundles that are being written

	loading sync.Mutex // held while a series is read

	mu          sync.Mutex
	terms       *Terms
	series      map[string]*series
	sessions    map[sessionKey]*session
	requests    int
	unended     int // runs
	unpublished int // runs
	closed      bool
}

type sessionKey struct{ token, name string }

// A session exists until it is idle, and all its runs have ended.
type session struct {
	key     sessionKey
	series  *series
	current *part    // takes new requests; nil if there is none
	last    *part    // the latest that was frozen
	opening *attempt // set while the next run is being opened
}

type attempt struct {
	done chan struct{}
	err  error
}

// OpenPool closes the runs that an earlier process left, and is then ready for requests.
func OpenPool(ctx context.Context, c PoolConfig, terms *Terms) (*Pool, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Archive != "" {
		if _, err := s3log.OpenStore(ctx, c.Archive); err != nil {
			return nil, fmt.Errorf("--archive: %w", err)
		}
	}
	if c.Sessions < 0 || c.Backlog < 0 || c.Backlog > DefaultBacklog {
		return nil, fmt.Errorf("--max-sessions must be above zero, and --backlog from 1 to %d", DefaultBacklog)
	}
	c.Sessions = cmp.Or(c.Sessions, DefaultSessions)
	c.Backlog = cmp.Or(c.Backlog, DefaultBacklog)
	err := errors.Join(record.CheckSubject(c.Subject), makeOut(c.Out), os.MkdirAll(c.Dir, 0o700))
	if err != nil {
		return nil, err
	}
	p := &Pool{
		PoolConfig: c, lock: flock.New(filepath.Join(c.Dir, "lock")), exporting: make(chan struct{}, 2),
		terms: terms, series: map[string]*series{}, sessions: map[sessionKey]*session{},
	}
	if locked, err := p.lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another process is recording the series in %s: "+
			"stop it, or give this one a HOPLOG_HOME of its own", c.Dir))
	}
	unpublished, err := p.recoverRuns(ctx)
	if err != nil {
		p.lock.Close()
		return nil, err
	}
	p.life, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	p.closing, p.hurry = context.WithCancel(p.life)
	p.unpublished = len(unpublished)
	for _, id := range unpublished {
		p.runs.Go(func() { p.publish(id) })
	}
	p.checkDisk()
	p.watchers.Go(func() { every(p.life, sweepEvery, p.sweep) })
	p.watchers.Go(func() { every(p.life, diskEvery, p.checkDisk) })
	p.watchers.Go(func() { every(p.life, logEvery, p.checkLog) })
	return p, nil
}

func makeOut(out string) error {
	if out == "" {
		return errors.New("name the folder for the bundles with --out")
	}
	if err := os.MkdirAll(out, 0o700); err != nil {
		return fmt.Errorf("--out must be a folder, since each run gets a bundle of its own: %w", err)
	}
	return runner.CheckOut(out)
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}

// setTerms makes every later request go to a run that freezes these terms.
func (p *Pool) setTerms(terms *Terms) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.terms = terms
}

// due reports whether a run should take no more requests. The caller holds mu.
func (p *Pool) due(run *part, now time.Time) bool {
	switch {
	case run.terms != p.terms || run.failure() != nil:
		return true
	case p.health.log.get() != nil:
		// No other run could be opened, and this one can go on up to its backlog.
		return false
	case run.before != nil:
		// A long stream holds the run before this one open, and runs must not pile up behind it.
		return false
	case run.size == 0:
		// The request that asked for the run may not have reached it yet.
		return now.Sub(run.used) >= max(p.Idle, openWait)
	}
	return now.Sub(run.opened) >= p.Age || run.size >= p.Size || run.active == 0 && now.Sub(run.used) >= p.Idle
}

// retire lets a run end once its requests have. The caller holds mu.
func (p *Pool) retire(run *part) {
	if run.session.current == run {
		run.session.current = nil
	}
	run.retired = true
	if run.active == 0 {
		close(run.drained)
	}
}

func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, s := range p.sessions {
		if s.current == nil {
			p.forgetIfEnded(s)
		} else if p.closed || p.due(s.current, now) {
			p.retire(s.current)
		}
	}
}

// drain refuses new requests, and lets each run end once its own have.
func (p *Pool) drain() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sweep()
}

// Close seals every run and writes its bundle. The caller has ended the requests. If the
// log or the disk keeps a run from that, Close says so, and the next start does the rest.
func (p *Pool) Close() error {
	p.drain()
	p.checkLog()
	p.hurry()
	limit := time.AfterFunc(closeWait, p.stop)
	defer limit.Stop()
	p.runs.Wait()
	p.stop()
	p.watchers.Wait()
	p.lock.Close()
	if p.unpublished > 0 {
		return fmt.Errorf("the bundles of %d runs are not written. Nothing is lost: the next start writes them",
			p.unpublished)
	}
	return nil
}
