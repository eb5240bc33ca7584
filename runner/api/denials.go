package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
)

const (
	// OwnSubject is the subject of the server's own runs.
	OwnSubject = "control plane denials"
	// ownRunLife is how long one of them stays open. Its end lets it be exported, and renews its bounds.
	ownRunLife = 24 * time.Hour
)

// A denialCounter bounds the denials in one journal. Each caller has its own
// count for each run, so a stranger's flood cannot hide what a party tried.
type denialCounter struct {
	mu     sync.Mutex
	counts map[[2]string]int
}

func (c *denialCounter) count(caller, run string) int {
	if c.counts == nil {
		c.counts = map[[2]string]int{}
	}
	c.counts[[2]string{caller, run}]++
	return c.counts[[2]string{caller, run}]
}

// recount keeps a restart from renewing the bounds.
func (c *denialCounter) recount(j *runner.Run) error {
	return journal.Read(j.Dir(), func(hop *record.Hop) error {
		if hop.Body.Kind == record.KindDenial && hop.Body.To == rules.Control {
			c.count(hop.Body.From, j.Run().String())
		}
		return nil
	})
}

var errOverBound = errors.New("the caller's denials are over their bound")

// write returns the decision that is now on disk.
func (c *denialCounter) write(j *runner.Run, caller, decision string, d rules.Denial) (string, error) {
	var err error
	// The count and the hop's place go together, so that the overflow hop is the caller's last.
	c.mu.Lock()
	switch n := c.count(caller, d.Run); {
	case n > rules.MaxDenials+1:
		err = errOverBound
	case n > rules.MaxDenials:
		decision = rules.Overflow
		fallthrough
	default:
		content := []journal.Content{journal.JSON(rules.ContentDenial, d)}
		hop := journal.Hop{From: caller, To: rules.Control, Kind: record.KindDenial, Decision: decision,
			Content: content}
		_, err = j.Add(hop)
	}
	c.mu.Unlock()
	if err != nil {
		return "", err
	}
	return decision, j.Sync()
}

var explanations = map[string]string{
	rules.Unauthenticated: "it had no valid token",
	rules.OtherRun:        "its token is of another run",
	rules.WrongRole:       "that role may not",
	rules.WrongState:      "the run's state does not allow it",
	rules.Overflow:        "no more of this caller's denials are recorded",
}

// recordDenial puts a refusal on disk before it is sent. The request is
// refused whether or not that works.
func (c *call) recordDenial(decision string) {
	c.denied.Add(1)
	caller, d := rules.Stranger, rules.Denial{Operation: string(c.op)}
	if c.grant != nil {
		d.Token = c.grant.ID
		if decision == rules.WrongRole || decision == rules.WrongState {
			caller = string(c.grant.Role)
		}
	}
	target := c.run
	if target == nil && caller != rules.Stranger {
		target = c.grant.run
	}
	written, err := "", journal.ErrEnded
	if target != nil {
		d.Run = target.id.String()
		if j, counter, _ := target.openJournal(true); j != nil {
			written, err = counter.write(j, caller, decision, d)
		}
	}
	if err != nil && err != errOverBound {
		written, err = c.own.write(caller, decision, d)
	}
	if err != nil || written == rules.Overflow {
		c.unrecorded.Add(1)
	}
	if err == nil && target != nil {
		target.alert(EventDenied, caller, fmt.Sprintf("was refused %s: %s", c.op, explanations[written]))
	}
}

// ownRun is the server's own run, opened by the first denial that needs it.
type ownRun struct {
	recorder *runner.Recorder
	logger   *slog.Logger
	sealing  sync.WaitGroup

	mu      sync.Mutex
	journal *runner.Run // nil if none is open
	counter *denialCounter
	end     context.CancelFunc
	retry   time.Time // of the next attempt to open one, after a failure
}

func (o *ownRun) write(caller, decision string, d rules.Denial) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.journal == nil {
		if err := o.open(); err != nil {
			return "", err
		}
	}
	return o.counter.write(o.journal, caller, decision, d)
}

// open needs o.mu. While the log is away, one refusal a minute waits for it, and not each one.
func (o *ownRun) open() error {
	errAway := errors.New("the server's own run could not be opened")
	if time.Now().Before(o.retry) {
		return errAway
	}
	life, end := context.WithTimeout(context.Background(), ownRunLife)
	started := make(chan *runner.Run)
	o.sealing.Go(func() {
		defer close(started)
		defer end()
		job := runner.Job{Subject: OwnSubject, Rules: rules.Control1}
		_, err := o.recorder.Record(context.Background(), job, func(ctx context.Context, j *runner.Run) error {
			started <- j
			select {
			case <-life.Done():
			case <-ctx.Done():
			}
			o.mu.Lock()
			defer o.mu.Unlock()
			o.journal = nil
			return nil
		})
		if err != nil {
			o.logger.Error("the server's own run failed", "cause", err)
		}
	})
	o.journal = <-started
	o.counter = new(denialCounter)
	o.end = end
	if o.journal == nil {
		o.retry = time.Now().Add(time.Minute)
		return errAway
	}
	return nil
}

func (o *ownRun) close() {
	o.mu.Lock()
	if o.end != nil {
		o.end()
	}
	o.mu.Unlock()
	o.sealing.Wait()
}
