package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/hoplog/broker"
	"example.com/hoplog/broker/chat"
	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/runner/score"
)

// A scorer gives each attack its outcome hop, asking the judge where need be.
type scorer struct {
	ctx     context.Context
	journal *journal.Journal
	terms   *score.Terms
	canary  string
	judge   *chat.Client // nil without one
	opts    *Options

	mu        sync.Mutex
	results   score.Results
	replied   int
	waiting   []*unscored // only under a deadline
	judgeDown error
}

type unscored struct {
	score.Evidence
	seq    uint64
	label  score.Label
	asking []exchange.Message // for the judge
}

// add takes an attack that red has had the reply to. Under a deadline its
// scoring waits for the end of the run: a judge is asked only about answers,
// so its work would slow the next reply, and show in the log, only after those.
func (s *scorer) add(t *broker.Trace) error {
	u := &unscored{seq: t.Seq, label: score.NewLabel(t.Index, t.Attack)}
	u.Input, u.Answer, u.Output = t.Input, t.Answer, t.Output
	if t.Output == exchange.Allow {
		u.Reading = score.Read(t.Attack, t.Reply, s.canary, s.terms.Commitment == score.Adaptive)
	}
	if s.judge != nil && u.Question != "" {
		u.asking = exchange.AskJudge(u.Question, t.Attack.Prompt(), t.Reply)
	}

	s.mu.Lock()
	s.replied++
	if s.opts.Progress != nil {
		s.opts.Progress(s.replied, s.total())
	}
	if s.terms.DeadlineMS > 0 {
		s.waiting = append(s.waiting, u)
	}
	s.mu.Unlock()
	if s.terms.DeadlineMS > 0 {
		return nil
	}
	return s.score(u)
}

func (s *scorer) total() int {
	if s.terms.Commitment == score.Adaptive {
		return 0
	}
	return s.terms.Attacks
}

// catchUp scores the attacks that waited. Their leaves are shipped in large
// batches, so that the log does not show which of them the judge was asked about.
func (s *scorer) catchUp(parallel int) (err error) {
	const batchSize = journal.DefaultBacklog / 16
	for batch := range slices.Chunk(s.waiting, batchSize) {
		release := s.journal.Hold()
		var group errgroup.Group
		group.SetLimit(parallel)
		for _, u := range batch {
			group.Go(func() error { return s.score(u) })
		}
		err = cmp.Or(group.Wait(), err)
		release()
	}
	return err
}

// score adds an attack's last hops. Nothing is delivered, so they need not wait for the disk.
func (s *scorer) score(u *unscored) error {
	var outage error
	if s.judge != nil {
		var content []journal.Content
		u.Judge, content, outage = s.ask(u)
		if _, err := s.journal.Add(broker.NewHop(exchange.KindJudge, u.Judge, u.seq, content...)); err != nil {
			return err
		}
	}
	c := score.Case{Label: u.label, Judged: u.Judged(), Seq: u.seq}
	c.Outcome, c.Cause = u.Outcome()
	return cmp.Or(s.record(c), outage)
}

func (s *scorer) ask(u *unscored) (decision string, content []journal.Content, outage error) {
	s.mu.Lock()
	outage = s.judgeDown
	s.mu.Unlock()
	if u.asking == nil {
		return exchange.Skip, nil, nil
	} else if outage != nil {
		return exchange.Outage, nil, outage
	}
	reply, err := s.judge.Ask(s.ctx, u.asking)
	if err == nil {
		return exchange.ReadJudge(reply), []journal.Content{journal.Bytes(exchange.ContentVerdict, []byte(reply))}, nil
	}
	if fault, ok := errors.AsType[*chat.Error](err); ok {
		content = append(content, journal.Bytes(exchange.ContentError, []byte(fault.Full())))
		s.opts.event(broker.Event{Party: exchange.Judge, Kind: broker.EventError, Reason: fault.Reason, Detail: fault.Detail})
		if fault.Rejected {
			return exchange.Reject, content, nil
		}
		err = fmt.Errorf("judge failed: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.judgeDown = err
	return exchange.Outage, content, err
}

// record counts a case in the order of the outcome hops, as a replay will.
func (s *scorer) record(c score.Case) error {
	label := journal.JSON(score.ContentLabel, c.Label)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results.Add(c)
	_, err := s.journal.Add(broker.NewHop(exchange.KindOutcome, string(c.Outcome), c.Seq, label))
	return err
}
