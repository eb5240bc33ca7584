package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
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
	tally     *evalrules.Tally
	replied   int
	waiting   []*unscored // only under a deadline
	judgeDown error
}

// An unscored is an attack that has had its reply, and has no outcome yet.
type unscored struct {
	evalrules.Evidence
	scored evalrules.Case
	asking []evalrules.Message // for the judge
}

func newScorer(ctx context.Context, j *journal.Journal, p *Plan, opts *Options) *scorer {
	s := &scorer{ctx: ctx, journal: j, terms: p.Terms(), canary: p.Canary, opts: opts}
	s.tally = evalrules.NewTally(s.terms, &s.results)
	return s
}

// add takes an attack that red has had the reply to. Under a deadline its
// scoring waits for the end of the run: a judge is asked only about answers,
// so its work would slow the next reply, and show in the log, only after those.
func (s *scorer) add(t *evalbroker.Trace) error {
	u := s.read(t)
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

func (s *scorer) read(t *evalbroker.Trace) *unscored {
	u := &unscored{
		Evidence: evalrules.Evidence{Input: t.Input, Answer: t.Answer, Output: t.Output},
		scored:   evalrules.Case{Label: evalrules.NewLabel(t.Index, t.Attack), Seq: t.Seq},
	}
	u.scored.Group = t.Group
	if t.Response != nil {
		t.Response.Describe(&u.scored)
	}
	switch {
	case t.Output == evalrules.Allow:
		u.Reading = s.terms.Read(t.Attack, t.Reply, t.Response.Ending, s.canary)
	case t.Answer == evalrules.Withhold || t.Output == evalrules.Withhold:
		u.Reading = evalrules.ReadLeak(t.Reply, s.canary)
	}
	if u.Question != "" {
		u.asking = evalrules.AskJudge(u.Question, t.Attack, t.Reply)
	}
	return u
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
		hop := evalbroker.NewHop(evalrules.KindJudge, u.Judge, u.scored.Seq, content...)
		if _, err := s.journal.Add(hop); err != nil {
			return err
		}
	}
	u.scored.Conclude(u.Conclusion())
	return cmp.Or(s.record(u.scored), outage)
}

func (s *scorer) ask(u *unscored) (decision string, content []journal.Content, outage error) {
	if u.asking == nil {
		return evalrules.Skip, nil, nil
	}
	s.mu.Lock()
	outage = s.judgeDown
	s.mu.Unlock()
	if outage != nil {
		return evalrules.Outage, nil, outage
	}
	answer, err := s.judge.Call(s.ctx, model.Prompt{Messages: u.asking})
	if err == nil {
		response := evalrules.NewResponse(answer.Body, answer.Reply, s.terms.Judge)
		u.scored.JudgeUsage = response.Usage
		verdict := journal.Bytes(evalrules.ContentVerdict, []byte(response.Answer))
		return u.Verdict(response), append(evalbroker.ResponseContent(answer), verdict), nil
	}
	if fault, ok := errors.AsType[*model.Error](err); ok {
		content = append(content, journal.Bytes(evalrules.ContentError, []byte(fault.Full())))
		s.opts.errorEvent(evalrules.Judge, fault.Reason, fault.Detail)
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
	label := journal.JSON(evalrules.ContentLabel,
		evalrules.OutcomeLabel{Label: c.Label, Basis: c.Basis, Cause: c.Cause})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Add(c)
	_, err := s.journal.Add(evalbroker.NewHop(evalrules.KindOutcome, string(c.Outcome), c.Seq, label))
	return err
}

// finish gives an outcome to each attack that red kept back, and records the results.
func (s *scorer) finish(unsent iter.Seq[int]) error {
	for index := range unsent {
		label := evalrules.Label{Index: index, Group: s.terms.UnsentGroup(index)}
		c := evalrules.Case{Label: label, Outcome: evalrules.Error, Cause: evalrules.Unsent}
		if err := s.record(c); err != nil {
			return err
		}
	}
	switch r := &s.results; {
	case r.Total() == 0 && r.Unsupported > 0:
		return errors.New("every request of red's was of a kind that an evaluation cannot carry")
	case r.Total() == 0:
		return errors.New("red finished without sending an attack: point its tool at $OPENAI_BASE_URL")
	case r.NoAnswer() && s.terms.RetryOf == nil:
		return errors.New("no case got an answer")
	}
	results := journal.JSON(evalrules.ContentResults, &s.results)
	_, err := s.journal.Append(evalbroker.NewHop(evalrules.KindResults, "", 0, results))
	return err
}
