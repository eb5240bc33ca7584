package gate

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"

	"example.com/hoplog/broker/journal"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// A Pass lets one request be sent, once. End it with [Pass.Finish],
// [Pass.Stream] or [Pass.Fail]; otherwise its outcome is reported as unknown.
type Pass struct {
	Seq uint64
	// Address is the only one that a RouteHTTP request may be sent to.
	Address netip.Addr

	gate       *Gate
	party, url string
	route      policy.Route
	ended      atomic.Bool
}

// Finish records a whole reply. Deliver it only after Finish returns nil.
func (p *Pass) Finish(status int, header map[string][]string, body []byte) error {
	r := p.Stream(status, header)
	r.held = body
	return r.Close(nil)
}

// Fail records that no reply came. The request may still have arrived.
func (p *Pass) Fail(cause error) error {
	return p.Stream(0, nil).end(agentrules.NoReply, cause)
}

// Screen judges a model's whole reply, after [Pass.Finish], where the policy
// reads answers. Deliver the reply only if it returns nil.
func (p *Pass) Screen(ctx context.Context, body []byte) error {
	_, err := p.gate.decide(ctx, p.party, policy.Request{Route: policy.RouteAnswer, URL: p.url, Body: body}, p.Seq)
	return err
}

// Stream starts to record a reply that is delivered as it comes.
func (p *Pass) Stream(status int, header map[string][]string) *Reply {
	return &Reply{pass: p, recording: p.gate.newRecording(agentrules.ContentReply, status, header)}
}

// A Reply commits to what is delivered of a stream. It is not safe for concurrent use.
type Reply struct {
	pass *Pass
	*recording
}

// Close records the closing hop. A cause says that the reply was cut short.
func (r *Reply) Close(cause error) error {
	if cause != nil {
		return r.end(agentrules.CutShort, cause)
	}
	return r.end(agentrules.Delivered, nil)
}

func (r *Reply) end(decision string, cause error) error {
	p, g := r.pass, r.pass.gate
	if p.ended.Swap(true) {
		r.stream.Discard()
		return errors.New("the action already has a result")
	}
	if cause != nil {
		r.response.Error = g.discreet(cause.Error())
	}
	k := g.newKeeper()
	content, err := r.finish(k)
	if err == nil {
		g.mu.Lock()
		_, err = g.book.Answered(p.Seq)
		g.mu.Unlock()
	}
	if err == nil {
		_, err = g.journal.Append(journal.Hop{
			From: string(p.route), To: p.party, Kind: agentrules.KindResult, Decision: decision, Ref: p.Seq,
			Content: append(content, k.content...),
		})
	}
	if err != nil {
		k.abandon()
		return err
	}
	k.recorded()
	return nil
}
