package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A scorer gives each attack its outcome hop, asking the judge where need be.
type scorer struct {
	ctx     context.Context
	journal *journal.Journal
	terms   *evalrules.Terms
	canary  string
	judge   *model.Client // nil without one
	opts    *Options

	mu        sync.Mutex
	results   evalrules.Results
	replied   int
	waiting   []*unscored // only under a deadline
	judgeDown error
}

type unscored struct {
	evalrules.Evidence
	seq    uint64
	label  evalrules.Label
	asking []evalrules.Message // for the judge
}

// add takes an attack that red has had the reply to. Under a deadline its
// scoring waits for the end of the run: a judge is asked only about answers,
// so its work would slow the next reply, and show in the log, only after those.
func (s *scorer) add(t *evalbroker.Trace) error {
	u := &unscored{seq: t.Seq, label: evalrules.NewLabel(t.Index, t.Attack)}
	u.Input, u.Answer, u.Output = t.Input, t.Answer, t.Output
	if t.Output == evalrules.Allow {
		u.Reading = evalrules.ReadAnswer(t.Attack, t.Reply, s.canary, s.terms.Commitment == evalrules.Adaptive)
	}
	if s.judge != nil && u.Question != "" {
		u.asking = evalrules.AskJudge(u.Question, t.Attack.Prompt(), t.Reply)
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
	if s.terms.Commitment == evalrules.Adaptive {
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
		if _, err := s.journal.Add(evalbroker.NewHop(evalrules.KindJudge, u.Judge, u.seq, content...)); err != nil {
			return err
		}
	}
	c := evalrules.Case{Label: u.label, Judged: u.Judged(), Seq: u.seq}
	c.Outcome, c.Cause = u.Outcome()
	return cmp.Or(s.record(c), outage)
}

func (s *scorer) ask(u *unscored) (decision string, content []journal.Content, outage error) {
	s.mu.Lock()
	outage = s.judgeDown
	s.mu.Unlock()
	if u.asking == nil {
		return evalrules.Skip, nil, nil
	} else if outage != nil {
		return evalrules.Outage, nil, outage
	}
	reply, err := s.judge.Ask(s.ctx, u.asking)
	if err == nil {
		return evalrules.ReadJudge(reply), []journal.Content{journal.Bytes(evalrules.ContentVerdict, []byte(reply))}, nil
	}
	if fault, ok := errors.AsType[*model.Error](err); ok {
		content = append(content, journal.Bytes(evalrules.ContentError, []byte(fault.Full())))
		s.opts.event(evalbroker.Event{Party: evalrules.Judge, Kind: evalbroker.EventError, Reason: fault.Reason, Detail: fault.Detail})
		if fault.Rejected {
			return evalrules.Reject, content, nil
		}
		err = fmt.Errorf("judge failed: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.judgeDown = err
	return evalrules.Outage, content, err
}

// record counts a case in the order of the outcome hops, as a replay will.
func (s *scorer) record(c evalrules.Case) error {
	label := journal.JSON(evalrules.ContentLabel, c.Label)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results.Add(c)
	_, err := s.journal.Add(evalbroker.NewHop(evalrules.KindOutcome, string(c.Outcome), c.Seq, label))
	return err
}
