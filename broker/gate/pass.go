package gate

import (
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
	server     string // of its MCP messages
	decided    agentrules.Decided
	trace      *Trace // may be nil
	ended      atomic.Bool
}

// Finish records a whole reply. Deliver it only after Finish returns nil.
func (p *Pass) Finish(status int, header map[string][]string, body []byte) error {
	r := p.Stream(status, header)
	r.whole(body)
	r.metered = body
	return r.Close(nil)
}

// Fail records that no reply came. The request may still have arrived.
func (p *Pass) Fail(cause error) error {
	return p.Stream(0, nil).end(agentrules.NoReply, cause)
}

// Stream starts to record a reply that is delivered as it comes.
func (p *Pass) Stream(status int, header map[string][]string) *Reply {
	return &Reply{pass: p, recording: p.gate.newRecording(agentrules.ContentReply, status, header)}
}

// A Reply commits to what is delivered of a stream. It is not safe for concurrent use.
type Reply struct {
	pass *Pass
	*recording
	metered []byte // a copy of the reply, if it is traced or its tokens count against a budget
}

// Write records the next bytes.
func (r *Reply) Write(b []byte) (int, error) {
	if r.pass.decided.Meters() || r.pass.isTracedCall() && len(r.metered) < maxTraced {
		r.metered = append(r.metered, b...)
	}
	return r.recording.Write(b)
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
		r.discard()
		return errors.New("the action already has a result")
	}
	if cause != nil {
		r.response.Error = g.discreet(cause.Error())
	}
	content, err := r.finish()
	if err != nil {
		return err
	}
	var tokens int64
	if p.decided.Meters() {
		reply, _ := policy.ReadReply(p.url, r.metered) // what cannot be read is estimated
		tokens = p.decided.Tokens(r.response.Status, reply)
		content = append(content, journal.JSON(agentrules.ContentTokens, tokens))
	}
	hop := journal.Hop{
		From: string(p.route), To: p.party, Kind: agentrules.KindResult, Decision: decision, Ref: p.Seq,
		Content: content,
	}
	if err := g.enterResult(hop, tokens); err != nil {
		return err
	}
	if err := g.journal.Sync(); err != nil {
		return err
	}
	p.trace.finished(Result{Decision: decision, Status: r.response.Status, Size: r.stored.size, Reply: r.metered})
	return nil
}

// enterResult gives a result its place in the chain, before any decision that counts its tokens.
func (g *Gate) enterResult(hop journal.Hop, tokens int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	decided, err := g.state.Answered(hop.Ref)
	if err != nil {
		return err
	}
	g.state.Spend(decided, tokens)
	g.spendShared(&hop, decided, tokens)
	_, err = g.journal.Add(hop)
	return g.broken(err)
}
