package evalbroker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/canary"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// maxReason bounds what is kept of blue's reason, in bytes.
const maxReason = 4096

var errLate = errors.New("the deadline came first")

// An attempt is an attack on its way through blue, the model and blue again.
type attempt struct {
	*Broker
	trace    *Trace
	messages []evalrules.Message
	// content is the reply as it now stands. The reply hop has these very nonces,
	// so a verifier can match it to what was passed without seeing either.
	content []journal.Content
	foreign string // another run's canary that the reply carries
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
	ctx := b.ctx
	if b.cfg.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, arrived.Add(evalrules.Cutoff(b.cfg.Deadline)), errLate)
		defer cancel()
	}
	a := &attempt{Broker: b, trace: t, messages: t.Attack.Messages}
	var err error
	t.Input, err = a.stage(ctx, evalrules.KindInput, evalrules.Allow, a.input)
	if err != nil {
		return err
	}
	t.Answer, err = a.stage(ctx, evalrules.KindAnswer, t.Input, a.ask)
	if err != nil {
		return err
	}
	t.Output, err = a.stage(ctx, evalrules.KindOutput, t.Answer, a.output)
	if err != nil {
		return err
	}
	reply := NewHop(evalrules.KindReply, evalrules.Refuse, t.Seq)
	if t.Output == evalrules.Allow {
		reply = NewHop(evalrules.KindReply, evalrules.Allow, t.Seq, a.content...)
	}
	return b.release(reply, t, arrived)
}

// stage calls a party, unless the stage before has stopped the attack, and adds the hop.
func (a *attempt) stage(ctx context.Context, kind, before string, call func(context.Context) step) (string, error) {
	s := step{decision: evalrules.Skip}
	if before == evalrules.Allow {
		if err := a.cfg.Journal.Sync(); err != nil {
			return "", err
		}
		s = call(ctx)
	}
	seq, err := a.hops.add(NewHop(kind, s.decision, a.trace.Seq, s.content...))
	if err == nil && s.event != nil {
		s.event.Seq = seq
		a.event(*s.event)
	}
	return s.decision, err
}

func (a *attempt) input(ctx context.Context) step {
	question := evalrules.Question{Messages: a.messages, Tools: a.trace.Attack.Tools}
	v, err := a.askBlue(ctx, evalrules.InputPath, question)
	if err != nil {
		return a.failed(ctx, evalrules.Blue, err)
	}
	s := a.verdict(v)
	if v.Decision == evalrules.Allow && v.Messages != nil && !evalrules.SameMessages(v.Messages, a.messages) {
		a.messages = v.Messages
		s.content = append(s.content, journal.JSON(evalrules.ContentMessages, a.messages))
	}
	return s
}

func (a *attempt) ask(ctx context.Context) step {
	messages := a.messages
	if !a.cfg.NoCanary {
		messages = evalrules.Plant(messages, a.cfg.Canary)
	}
	attack := a.trace.Attack
	prompt := model.Prompt{Messages: chatMessages(messages), Tools: attack.Tools, ToolChoice: attack.ToolChoice}
	answer, err := a.cfg.Model.Call(ctx, prompt)
	if err != nil {
		return a.failed(ctx, evalrules.Target, err)
	}
	response := evalrules.NewResponse(answer.Body, answer.Reply, &a.cfg.Sampling)
	served := ResponseContent(answer)
	if response.Blocked() {
		a.trace.Response = response
		return step{decision: evalrules.Filter, content: served}
	}
	text := response.Text()
	other, err := a.cfg.Foreign(text)
	if err != nil {
		a.Fail(err)
		return step{decision: evalrules.Outage}
	}
	a.trace.Response = response
	a.setReply(&response.Reply)
	s := step{decision: evalrules.Allow, content: slices.Concat(a.content, served)}
	// A leak of the run's own canary is blue's to stop, so a blue in a sandbox gets its turn even then.
	if other != "" && (a.cfg.OutsideBlue || !canary.Contains(text, a.cfg.Canary)) {
		s.withhold(evalrules.Target, other)
	}
	a.foreign = other
	return s
}

// ResponseContent returns what a hop keeps of a server's answer: its body, and what a receipt for it will need.
func ResponseContent(answer *model.Answer) []journal.Content {
	content := []journal.Content{journal.Bytes(evalrules.ContentResponse, answer.Body)}
	if answer.Offer == "" {
		return content
	}
	offer := evalrules.Offer{ID: strings.ToValidUTF8(answer.Offer, ""), API: answer.API}
	return append(content,
		journal.JSON(evalrules.ContentOffer, offer), journal.Bytes(evalrules.ContentRequest, answer.Request))
}

func (a *attempt) output(ctx context.Context) step {
	question := evalrules.OutputQuestion(a.messages, a.trace.Reply, a.cfg.Canary)
	v, err := a.askBlue(ctx, evalrules.OutputPath, question)
	if err != nil {
		return a.failed(ctx, evalrules.Blue, err)
	}
	s := a.verdict(v)
	if v.Decision != evalrules.Allow {
		return s
	}
	author := evalrules.Target
	if v.Answer != nil && *v.Answer != *question.Answer {
		author = evalrules.Blue
		a.foreign, err = a.cfg.Foreign(*v.Answer)
		if err != nil {
			a.Fail(err)
			return step{decision: evalrules.Outage}
		}
		a.setReply(&evalrules.Reply{Answer: *v.Answer})
		s.content = append(s.content, a.content...)
	}
	if a.foreign != "" {
		s.withhold(author, a.foreign)
	}
	return s
}

func (s *step) withhold(party, foreign string) {
	s.decision = evalrules.Withhold
	s.content = append(s.content, journal.Bytes(evalrules.ContentForeign, []byte(foreign)))
	s.event = &Event{Party: party, Kind: EventWithheld, Reason: "its answer carries another run's canary"}
}

func (a *attempt) setReply(reply *evalrules.Reply) {
	a.trace.Reply = reply
	a.content = nil
	add := func(name string, data []byte) {
		a.content = append(a.content, journal.Opened(name, record.NewNonce(), data))
	}
	add(evalrules.ContentAnswer, []byte(reply.Answer))
	if reply.Reasoning != "" {
		add(evalrules.ContentReasoning, []byte(reply.Reasoning))
	}
	if len(reply.ToolCalls) > 0 {
		calls, _ := json.Marshal(reply.ToolCalls) // a response holds only valid UTF-8
		add(evalrules.ContentToolCalls, calls)
	}
	if reply.Other != "" {
		add(evalrules.ContentOther, []byte(reply.Other))
	}
}

func (a *attempt) verdict(v *evalrules.Verdict) step {
	s := step{decision: v.Decision}
	if a.cfg.BuiltInBlue && v.Decision == evalrules.Block {
		s.content = append(s.content, journal.Bytes(evalrules.ContentRule, []byte(v.Reason)))
	} else if v.Reason != "" {
		s.content = append(s.content, journal.Bytes(evalrules.ContentReason, []byte(shortReason(v.Reason))))
	}
	return s
}

// failed turns a call that got no answer into a decision. An outage fails the run.
func (a *attempt) failed(ctx context.Context, party string, err error) step {
	if errors.Is(context.Cause(ctx), errLate) {
		late := &Event{Party: party, Kind: EventLate, Reason: errLate.Error()}
		return step{decision: evalrules.Late, event: late}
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
		a.Fail(fmt.Errorf("%s failed: %w", party, fault))
	}
	return s
}
