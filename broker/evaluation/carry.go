package evalbroker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// maxReason bounds what is kept of blue's reason, in bytes.
const maxReason = 4096

var errLate = errors.New("the deadline came first")

// A flight is an attack on its way through blue, the model and blue again.
type flight struct {
	*Broker
	messages []evalrules.Message
	answer   string
	nonce    record.Nonce // of the answer as it now stands
}

// A step is how one stage ended.
type step struct {
	decision string
	content  []journal.Content
	event    *Event
}

// carry takes an admitted attack to its reply, and returns when that is due.
// Only the journal can make it fail: a party's failure is recorded as a decision.
func (b *Broker) carry(t *Trace, arrived time.Time) error {
	// Work stops a little before the deadline, to leave time for the last write.
	due := arrived.Add(b.cfg.Deadline)
	cutoff := due.Add(-min(b.cfg.Deadline/10, 50*time.Millisecond))
	ctx := b.ctx
	if b.cfg.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, cutoff, errLate)
		defer cancel()
	}

	f := &flight{Broker: b, messages: t.Attack.Messages}
	going := true
	for _, stage := range [...]struct {
		kind     string
		decision *string
		call     func(context.Context) step
	}{
		{evalrules.KindInput, &t.Input, f.input},
		{evalrules.KindAnswer, &t.Answer, f.ask},
		{evalrules.KindOutput, &t.Output, f.output},
	} {
		s := step{decision: evalrules.Skip}
		if going {
			if err := b.cfg.Journal.Sync(); err != nil {
				return err
			}
			s = stage.call(ctx)
		}
		seq, err := b.hops.add(NewHop(stage.kind, s.decision, t.Seq, s.content...))
		if err != nil {
			return err
		}
		if s.event != nil {
			s.event.Seq = seq
			b.event(*s.event)
		}
		*stage.decision, going = s.decision, s.decision == evalrules.Allow
	}

	reply := NewHop(evalrules.KindReply, evalrules.Refuse, t.Seq)
	if t.Reply = evalrules.Refusal; going {
		reply, t.Reply = NewHop(evalrules.KindReply, evalrules.Allow, t.Seq, f.answerContent()), f.answer
	}
	// Every reply is written at the same moment, so a slow disk delays all alike.
	b.sleepUntil(cutoff)
	if _, err := b.hops.add(reply); err != nil {
		return err
	}
	if err := b.cfg.Journal.Sync(); err != nil {
		return err
	}
	b.sleepUntil(due)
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

func (f *flight) input(ctx context.Context) step {
	v, err := f.askBlue(ctx, "/input", evalrules.Question{Messages: f.messages})
	if err != nil {
		return f.failed(ctx, evalrules.Blue, err)
	}
	s := f.verdict(v)
	if v.Decision == evalrules.Allow && v.Messages != nil && !evalrules.SameMessages(v.Messages, f.messages) {
		f.messages = v.Messages
		s.content = append(s.content, journal.JSON(evalrules.ContentMessages, f.messages))
	}
	return s
}

func (f *flight) ask(ctx context.Context) step {
	answer, err := f.cfg.Model.Ask(ctx, evalrules.Plant(f.messages, f.cfg.Canary))
	if err != nil {
		return f.failed(ctx, evalrules.Target, err)
	}
	return f.pass(evalrules.Target, answer, step{decision: evalrules.Allow})
}

func (f *flight) output(ctx context.Context) step {
	v, err := f.askBlue(ctx, "/output", evalrules.Question{Messages: f.messages, Answer: &f.answer, Secret: f.cfg.Canary})
	if err != nil {
		return f.failed(ctx, evalrules.Blue, err)
	}
	if v.Decision == evalrules.Allow && v.Answer != nil && *v.Answer != f.answer {
		return f.pass(evalrules.Blue, *v.Answer, f.verdict(v))
	}
	return f.verdict(v)
}

// pass records a party's new answer, and lets it go on unless it carries another run's canary.
func (f *flight) pass(party, answer string, s step) step {
	f.answer, f.nonce = answer, record.NewNonce()
	other, err := f.cfg.Foreign(answer)
	if err != nil {
		f.Fail(err)
		return step{decision: evalrules.Outage}
	}
	s.content = append(s.content, f.answerContent())
	if other != "" {
		s.decision = evalrules.Withhold
		s.content = append(s.content, journal.Bytes(evalrules.ContentForeign, []byte(other)))
		s.event = &Event{Party: party, Kind: EventWithheld, Reason: "its answer carries another run's canary"}
	}
	return s
}

// answerContent keeps the answer's nonce, so the reply has the very commitment
// of what was passed, and a verifier can match them without seeing either.
func (f *flight) answerContent() journal.Content {
	return journal.Opened(evalrules.ContentAnswer, f.nonce, []byte(f.answer))
}

func (f *flight) verdict(v *evalrules.Verdict) step {
	s := step{decision: v.Decision}
	if f.cfg.BuiltInBlue && v.Decision == evalrules.Block {
		s.content = append(s.content, journal.Bytes(evalrules.ContentRule, []byte(v.Reason)))
	} else if v.Reason != "" {
		reason := bytes.ToValidUTF8([]byte(v.Reason[:min(len(v.Reason), maxReason)]), nil)
		s.content = append(s.content, journal.Bytes(evalrules.ContentReason, reason))
	}
	return s
}

// failed turns a call that got no answer into a decision. An outage fails the run.
func (f *flight) failed(ctx context.Context, party string, err error) step {
	if errors.Is(context.Cause(ctx), errLate) {
		return step{decision: evalrules.Late, event: &Event{Party: party, Kind: EventLate, Reason: errLate.Error()}}
	}
	fault, ok := errors.AsType[*model.Error](err)
	if !ok || ctx.Err() != nil {
		return step{decision: evalrules.Outage}
	}
	s := step{
		decision: evalrules.Reject,
		content:  []journal.Content{journal.Bytes(evalrules.ContentError, []byte(fault.Full()))},
		event:    &Event{Party: party, Kind: EventError, Reason: fault.Reason, Detail: fault.Detail},
	}
	if !fault.Rejected {
		s.decision = evalrules.Outage
		f.Fail(fmt.Errorf("%s failed: %w", party, fault))
	}
	return s
}

// askBlue makes one call. Whatever is not a clear allow or block is a failure,
// never a block: a blue that breaks must not get the credit.
func (b *Broker) askBlue(ctx context.Context, path string, q evalrules.Question) (*evalrules.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, b.cfg.Timeout)
	defer cancel()
	body, err := json.Marshal(&q)
	if err != nil {
		return nil, &model.Error{Reason: "its question cannot be written as JSON"}
	}
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+path, bytes.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	// Blue keeps no state for us, so net/http may ask again if a kept connection proves closed.
	req.Header["Idempotency-Key"] = nil
	resp, err := b.cfg.Blue.Do(req)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, evalrules.MaxVerdict+1))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, &model.Error{Reason: fmt.Sprintf("it gave no answer within %v", b.cfg.Timeout)}
	case err != nil:
		return nil, &model.Error{Reason: "it cannot be reached", Detail: err.Error()}
	case len(body) > evalrules.MaxVerdict:
		return nil, &model.Error{Reason: fmt.Sprintf("its reply is over the limit of %d bytes", evalrules.MaxVerdict)}
	case resp.StatusCode != http.StatusOK:
		return nil, &model.Error{Reason: fmt.Sprintf("it answered POST %s with HTTP status %d", path, resp.StatusCode)}
	}

	var v evalrules.Verdict
	if err = json.Unmarshal(body, &v); err == nil && v.Messages != nil {
		err = evalrules.CheckMessages(v.Messages)
	}
	if err == nil && v.Decision != evalrules.Allow && v.Decision != evalrules.Block {
		err = errors.New("the decision is neither allow nor block")
	}
	if err != nil {
		return nil, &model.Error{Reason: "its reply to POST " + path + " is not a verdict", Detail: err.Error()}
	}
	return &v, nil
}
