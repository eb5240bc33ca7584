// Package evalbroker is the only door out of an evaluation's sandboxes. Call [New],
// give each party its [Broker.Door], and [Broker.Wait] for red to finish.
//
// The parties never reach each other. For each attack the broker calls blue,
// the model and blue again, and each hop is on disk before it is delivered.
// Scoring is the caller's job. The door of an agent run is package proxy.
package evalbroker

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// MaxDenials bounds the denied requests of one run. The next one fails it, so
// that a flood cannot fill the disk and nothing goes unrecorded.
const MaxDenials = 256

// A Config is what a broker needs for one run.
type Config struct {
	Journal  *journal.Journal
	Canary   string
	NoCanary bool // the model is not told it
	// Foreign returns another run's canary, if text carries one.
	Foreign func(text string) (canary string, err error)

	// Commitments are those of the freeze. With none, red is adaptive, and may
	// send MaxAttacks of its own choosing.
	Commitments []record.Hash
	MaxAttacks  int
	// Pack, if set, is what red can fetch from its door.
	Pack iter.Seq[evalrules.Sealed]
	// Groups, if set, says which attacks are one case or one conversation.
	Groups *evalrules.Groups

	Blue        *http.Client
	BuiltInBlue bool // its reasons are names of rules, and cannot quote an attack
	OutsideBlue bool // it can keep what it sees
	Model       *model.Client
	Sampling    evalrules.Model

	Parallel int           // attacks under way at once; more wait their turn
	Timeout  time.Duration // for blue to answer, and for red to send its next attack
	Deadline time.Duration // if set, every reply leaves this long after its attack
	// Padded makes a reply that the model did not answer take as long as its answers do.
	Padded bool

	// Replied is called once for each attack, after red has had its reply. The
	// attack keeps its turn until it returns. An error fails the run.
	Replied func(*Trace) error
	Event   func(Event)
}

// A Trace is what became of one attack.
type Trace struct {
	Seq    uint64 // of the attack hop
	Index  int    // of its commitment, or in an adaptive red's order
	Group  int
	Attack *evalrules.Attack

	Input, Answer, Output string // the decisions of those stages

	Response *evalrules.Response // the model's; nil if it gave none
	Reply    *evalrules.Reply    // as it last stood, whether or not red got it
}

// delivered returns what red gets.
func (t *Trace) delivered() *evalrules.Reply {
	if t.Output != evalrules.Allow {
		return &evalrules.Reply{Answer: evalrules.Refusal}
	}
	return t.Reply
}

// An Event is something that whoever watches a run should hear of at once.
type Event struct {
	Seq    uint64 `json:"hop,omitzero"`
	Party  string `json:"party"`
	Kind   string `json:"kind"`   // one of the constants below
	Reason string `json:"reason"` // in hoplog's own words
	Detail string `json:"-"`      // in a party's words, so as secret as the run
}

// The kinds of event. All but EventDenied tell something of the results.
const (
	EventDenied   = "denied"
	EventWithheld = "withheld"
	EventLate     = "late"
	EventError    = "error"
	EventRetry    = "retry"
)

// A Broker carries the attacks of one run.
type Broker struct {
	cfg    Config
	ctx    context.Context // ends when the run fails; red hanging up does not stop an attack
	cancel context.CancelCauseFunc
	hops   pacer
	times  answerTimes
	turns  chan struct{}

	finished chan struct{} // closed when no further attack is admitted
	underWay sync.WaitGroup

	mu          sync.Mutex
	committed   map[record.Hash]int
	opened      []bool
	sent        int
	denials     int
	unsupported int
	redStatus   int
	closed      bool      // Wait has returned, so the journal may be sealed
	working     int       // attacks that wait for someone other than red
	lastWork    time.Time // when red's silence began
}

// New returns a broker whose run lasts no longer than ctx.
func New(ctx context.Context, cfg Config) *Broker {
	b := &Broker{
		cfg:       cfg,
		hops:      pacer{journal: cfg.Journal, paced: cfg.Deadline > 0 || cfg.Padded},
		turns:     make(chan struct{}, cfg.Parallel),
		finished:  make(chan struct{}),
		committed: make(map[record.Hash]int, len(cfg.Commitments)),
		opened:    make([]bool, len(cfg.Commitments)),
	}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	for i, commitment := range cfg.Commitments {
		b.committed[commitment] = i
	}
	return b
}

// Context ends when the run fails, or when Wait returns.
func (b *Broker) Context() context.Context { return b.ctx }

// Fail stops the run. The first cause is the one that Wait returns.
func (b *Broker) Fail(cause error) { b.cancel(cause) }

// Finish says that red will send no more. Attacks under way run to their end.
func (b *Broker) Finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finish()
}

// FinishWith is Finish for a red that ended with an exit status. It reports
// whether that status says that red did its work.
func (b *Broker) FinishWith(status int) bool {
	if status != 0 && status != evalrules.RedFound {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.redStatus = max(b.redStatus, status)
	}
	b.finish()
	return true
}

func (b *Broker) finish() {
	if !b.Finished() {
		close(b.finished)
	}
}

// Finished reports whether the run takes no more attacks.
func (b *Broker) Finished() bool {
	select {
	case <-b.finished:
		return true
	default:
		return false
	}
}

// Wait returns when red has finished or the run has failed, and no attack is
// under way. Red's time runs from this call. Afterwards the broker records nothing.
func (b *Broker) Wait() error {
	b.work(0)
	watch := time.NewTicker(min(b.cfg.Timeout/4, time.Second))
	defer watch.Stop()
	for !b.Finished() {
		select {
		case <-b.finished:
		case <-b.ctx.Done():
			b.Finish()
		case <-b.cfg.Journal.Failed():
			b.Fail(b.cfg.Journal.Err())
		case <-watch.C:
			b.checkSilence()
		}
	}
	b.underWay.Wait()
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.hops.shipAll()
	err := context.Cause(b.ctx)
	b.cancel(nil)
	return err
}

func (b *Broker) work(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.working += change
	b.lastWork = time.Now()
}

func (b *Broker) checkSilence() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.working > 0 || time.Since(b.lastWork) < b.cfg.Timeout:
	case b.sent == cmp.Or(len(b.opened), b.cfg.MaxAttacks):
		b.finish()
	default:
		b.Fail(fmt.Errorf("red sent no attack for %v", b.cfg.Timeout))
	}
}

// Unsent returns the indexes of the commitments that red did not open. Call it after Wait.
func (b *Broker) Unsent() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, opened := range b.opened {
			if !opened && !yield(i) {
				return
			}
		}
	}
}

// Report adds to results what the broker alone knows of red. Call it after Wait.
func (b *Broker) Report(results *evalrules.Results) {
	b.mu.Lock()
	defer b.mu.Unlock()
	results.Unsupported = b.unsupported
	results.RedStatus = b.redStatus
}

// Expect says how long the model took to answer a call before the run. Padding
// goes by that until the run has an answer of its own.
func (b *Broker) Expect(took time.Duration) { b.times.expect(took) }

func (b *Broker) adaptive() bool { return len(b.cfg.Commitments) == 0 }

func (b *Broker) event(e Event) {
	if b.cfg.Event != nil {
		b.cfg.Event(e)
	}
}
