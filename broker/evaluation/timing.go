package evalbroker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// release writes an attack's reply, and returns when red may have it.
func (b *Broker) release(reply journal.Hop, t *Trace, arrived time.Time) error {
	// Under a deadline every reply is written at the same moment, so a slow disk delays all alike.
	writeAfter := evalrules.Cutoff(b.cfg.Deadline)
	if b.cfg.Padded {
		// With the earlier hops on disk, the last write costs the same for every reply.
		if err := b.cfg.Journal.Sync(); err != nil {
			return err
		}
		writeAfter = b.times.pad(time.Since(arrived), t.Reply != nil)
	}
	b.sleepUntil(arrived.Add(writeAfter))
	if _, err := b.hops.add(reply); err != nil {
		return err
	}
	// The verifier reads the wall clock, which also runs while the machine sleeps.
	if late := time.Since(arrived.Round(0)) - b.cfg.Deadline; b.cfg.Deadline > 0 && late > evalrules.MaxStall {
		b.Fail(fmt.Errorf("the recorder stalled, and missed the deadline by %v", late.Round(time.Second)))
	}
	if err := b.cfg.Journal.Sync(); err != nil {
		return err
	}
	b.sleepUntil(arrived.Add(b.cfg.Deadline))
	b.hops.ship()
	return nil
}

func (b *Broker) sleepUntil(t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-b.ctx.Done():
		}
	}
}

const (
	// recentAnswers is how many answers padding draws on. It is few, so that it follows a model that slows down.
	recentAnswers = 32
	// Every padded reply waits a further 1 to 3 ms, so that answers and refusals
	// both end on a timer, and the timer's own rounding tells nothing.
	leastWait = time.Millisecond
	jitter    = 2 * time.Millisecond
)

// answerTimes remembers how long the latest answers took. It is safe for concurrent use.
type answerTimes struct {
	mu       sync.Mutex
	expected time.Duration
	recent   []time.Duration
}

func (a *answerTimes) expect(took time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expected = took
}

// pad returns how long after its attack a reply is due, whose work took so long.
func (a *answerTimes) pad(took time.Duration, answered bool) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	wait := leastWait + rand.N(jitter)
	if !answered {
		return max(a.draw()+wait, took)
	}
	if len(a.recent) == recentAnswers {
		a.recent = slices.Delete(a.recent, 0, 1)
	}
	a.recent = append(a.recent, took)
	return took + wait
}

// draw returns a time at random, distributed as the recent ones are. It lies
// between two neighbours, since red would recognise a time that it has seen before.
func (a *answerTimes) draw() time.Duration {
	if len(a.recent) == 0 {
		return a.expected
	}
	sorted := slices.Sorted(slices.Values(a.recent))
	at := rand.N(len(sorted))
	neighbour := min(max(at+2*rand.N(2)-1, 0), len(sorted)-1)
	return sorted[at] + time.Duration(rand.Float64()/2*float64(sorted[neighbour]-sorted[at]))
}
