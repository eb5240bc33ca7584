package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// This file is the server's side of countersigning.

const (
	// countersignHeader, on any request to a party's door, says that the party will countersign.
	countersignHeader = "Hoplog-Countersign"
	// MaxSigningWait bounds the wait for statements, if the run's timeout is longer.
	MaxSigningWait = time.Minute
	// maxStatement has room for [replay.MaxReceipts] receipts in a request's body.
	maxStatement = 6 << 20
	// spareReceipts is how many exchanges with no reply a party may list beyond two for each attack.
	spareReceipts = 4096
)

// A signing is the wait for statements between a run's last attack and its seal.
// The run's mutex guards awaited, and its steps the rest.
type signing struct {
	journal *journal.Journal
	limit   uint64 // of one party's receipts
	awaited []Role
	settled chan struct{} // gets a value for each party that is no longer awaited
	parts   map[Role]*statements
}

// statements are those of one party so far. They are recorded together or not at all.
type statements struct {
	signed []model.SignedStatement
	read   []*replay.Statement
	listed uint64
}

// awaitStatements returns when each party that promised a statement has given one, or the time is up.
func (r *run) awaitStatements(ctx context.Context, j *journal.Journal, terms *evalrules.Terms, w *work) {
	wait := min(time.Duration(r.snapshot().Settings.TimeoutMS)*time.Millisecond, MaxSigningWait)
	s := &signing{
		journal: j, limit: 2*uint64(terms.Attacks) + spareReceipts,
		settled: make(chan struct{}, len(w.doors)), parts: map[Role]*statements{},
	}
	for _, role := range []Role{Red, Blue} {
		if d := w.doors[role]; d != nil && d.signs.Load() {
			s.awaited = append(s.awaited, role)
			s.parts[role] = new(statements)
		}
	}
	if len(s.parts) == 0 {
		return
	}
	r.mu.Lock()
	r.signing = s
	r.tell(true, Event{Kind: EventReceipts, Text: "the last attack is over, and the parties can countersign"})
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for range len(s.parts) {
		select {
		case <-s.settled:
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, role := range s.awaited {
		r.tell(true, Event{Kind: EventReceipts, Who: string(role), Text: "did not countersign in time"})
	}
	r.signing = nil
}

// countersign is a step, so no seal comes between the check of a statement and its hop.
func (c *call) countersign() (any, error) {
	var signed model.SignedStatement
	if err := c.decode(&signed, maxStatement); err != nil {
		return nil, err
	}
	return c.step(func() error {
		r, role := c.run, c.grant.Role
		r.mu.Lock()
		s := r.signing
		awaited := s != nil && slices.Contains(s.awaited, role)
		r.mu.Unlock()
		if !awaited {
			return notReady("no statement of %s is awaited: connect with the header %s, "+
				"and sign when the status lists %[1]s as awaited", role, countersignHeader)
		}
		complete, err := s.add(role, signed)
		if err == nil && !complete {
			return nil
		}
		if err == nil {
			err = s.record(role)
		}
		// A party has one try, since each costs a replay of the run.
		outcome := "countersigned"
		if err != nil {
			outcome = "sent a statement that was not recorded"
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		s.awaited = slices.DeleteFunc(s.awaited, func(other Role) bool { return other == role })
		r.tell(true, Event{Kind: EventReceipts, Who: string(role), Text: outcome})
		s.settled <- struct{}{}
		return err
	})
}

// add takes a party's next statement, and reports whether that was its last.
func (s *signing) add(role Role, signed model.SignedStatement) (complete bool, _ error) {
	statement := new(replay.Statement)
	if err := record.DecodeJSON(signed.Statement, statement); err != nil {
		return false, badRequest(fmt.Errorf("the statement is malformed: %w", err))
	}
	scope := replay.ReceiptScope(s.journal.Origin(), s.journal.Run())
	if err := record.Verify(statement.Key, scope, signed.Statement, signed.Signature); err != nil {
		return false, badRequest(err)
	}
	p := s.parts[role]
	p.signed = append(p.signed, signed)
	p.read = append(p.read, statement)
	p.listed += uint64(len(statement.Receipts))
	complete = p.listed >= statement.Count
	if statement.Count > s.limit || !complete && len(statement.Receipts) != replay.MaxReceipts {
		return false, badRequest(fmt.Errorf(
			"a party lists at most %d exchanges in this run, with %d in each statement but its last",
			s.limit, replay.MaxReceipts))
	}
	return complete, nil
}

// record keeps a party from making an honest run INVALID with statements that a verifier would refuse.
func (s *signing) record(role Role) error {
	p := s.parts[role]
	err := evalbroker.CheckStatements(s.journal, string(role), p.read)
	if errors.Is(err, evalbroker.ErrDisagrees) {
		return badRequest(err)
	} else if err != nil {
		return err
	}
	for _, signed := range p.signed {
		hop := journal.Hop{From: string(role), To: evalrules.Recorder, Kind: replay.KindReceipts}
		hop.Content = []journal.Content{
			journal.Bytes(replay.ContentStatement, signed.Statement),
			journal.Bytes(replay.ContentSignature, signed.Signature),
		}
		if _, err := s.journal.Add(hop); err != nil {
			return err
		}
	}
	return s.journal.Sync()
}
