package evalrules

import (
	"fmt"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// The times of hops are read from a wall clock that may be stepped, on a machine that may stall.
const (
	// clockSkew is how much shorter than the truth a time between two hops may seem.
	clockSkew = 500 * time.Millisecond
	// MaxStall is how long a recorder may be held up between an event and its hop.
	MaxStall = 5 * time.Second
)

// Cutoff returns when the work on an attack stops, which leaves time to write its reply before the deadline.
func Cutoff(deadline time.Duration) time.Duration {
	return deadline - min(deadline/10, 50*time.Millisecond)
}

// deadline is bounded so that it cannot overflow. No run lasts that long.
func (t *Terms) deadline() time.Duration {
	return time.Duration(min(t.DeadlineMS, 1<<42)) * time.Millisecond
}

func (s *Scoring) checkLate(hop *record.Hop, a *attempt) {
	cutoff := Cutoff(s.Terms.deadline())
	took := hop.Body.Time.Sub(a.sent)
	if hop.Body.Time.Sub(s.started) < cutoff-clockSkew || took < cutoff-MaxStall {
		s.fail(replay.Results, hop, "is called late after %v, under a deadline of %v", took, s.Terms.deadline())
	}
}

// checkReplyTime keeps its finding for the end, since a run that fails gives up its deadline.
func (s *Scoring) checkReplyTime(hop *record.Hop, a *attempt) {
	deadline := s.Terms.deadline()
	took := hop.Body.Time.Sub(a.sent)
	stopped := a.Input == Outage || a.Answer == Outage || a.Output == Outage
	early := took < Cutoff(deadline)-MaxStall && !stopped
	if deadline > 0 && (early || took > deadline+MaxStall) && s.mistimed == nil {
		s.mistimed = fmt.Errorf("hop %d (reply) comes %v after its attack, under a deadline of %v",
			hop.Leaf.Seq, took, deadline)
	}
}
