package gate

import (
	"context"
	"errors"
	"slices"

	"example.com/hoplog/broker/journal"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// HoldsText reports whether nothing of a model's reply may be delivered before [Pass.ScreenReply].
func (g *Gate) HoldsText() bool { return g.config.Policy.ReadsText() }

// HoldsCalls reports whether the calls in a model's reply, and its end, must wait for [Pass.ScreenReply].
func (g *Gate) HoldsCalls() bool { return g.terms.HoldsCalls() }

// ScreenReply decides a model's whole reply of status 2xx, once it is recorded. It returns
// the calls to take out of it. After an error, deliver nothing more of it.
func (p *Pass) ScreenReply(ctx context.Context, body []byte) ([]transcript.Denial, error) {
	g := p.gate
	if !g.HoldsCalls() {
		return nil, nil
	}
	reply, _ := policy.ReadReply(p.url, body) // the route answer denies what cannot be read
	screening := g.terms.Screening(reply)
	if screening.Text {
		answer := policy.Request{Route: policy.RouteAnswer, URL: p.url, Body: body}
		if _, err := g.decide(ctx, p.party, answer, p.Seq); err != nil {
			return nil, err
		}
	}
	var denied []transcript.Denial
	for _, call := range screening.Calls {
		request, err := policy.NewCall(call).Request(p.url)
		var d *draft
		if err == nil {
			d, err = g.draft(request)
		}
		if err != nil {
			// A call with no hop would put the later ones out of step with the reply.
			return nil, g.refuse(p.party, err.Error())
		}
		_, err = g.decideDraft(ctx, p.party, &request, d, p.Seq)
		denial, isDenial := errors.AsType[*Denial](err)
		listed := slices.ContainsFunc(denied, func(other transcript.Denial) bool { return other.Item == call.Item })
		switch {
		case err != nil && !isDenial:
			return nil, err
		case isDenial && !listed:
			denied = append(denied, transcript.Denial{Item: call.Item, Reason: denial.Error()})
		}
	}
	return denied, nil
}

// IsMCP reports whether the request holds MCP messages, so that the server's must pass [Pass.ScreenMCP].
func (p *Pass) IsMCP() bool { return p.decided.Judgement.IsMCP() }

// ScreenMCP takes each message of an MCP server's reply, before the reply is
// recorded or the message delivered. It notes the tools that the server has
// changed, and decides what the server asks of the client. Deliver the message
// only if it returns nil.
func (p *Pass) ScreenMCP(ctx context.Context, message []byte) error {
	if !p.IsMCP() || len(message) == 0 || p.ended.Load() {
		return nil
	}
	read := agentrules.ReadServerMessage(message, p.decided.Judgement.Lists())
	if err := p.gate.noteChanges(p, read.Tools); err != nil || !read.Asks {
		return err
	}
	_, err := p.gate.decide(ctx, p.party, policy.Request{Route: policy.RouteInput, URL: p.url, Body: message},
		p.Seq)
	return err
}

// noteChanges records each tool that its server now lists otherwise than before.
func (g *Gate) noteChanges(p *Pass, tools []transcript.MCPTool) error {
	if len(tools) == 0 {
		return nil
	}
	g.mu.Lock()
	changed := g.listings.See(p.server, tools)
	var err error
	for i := 0; i < len(changed) && err == nil; i++ {
		changed[i].Name = g.discreet(changed[i].Name)
		g.state.Change(changed[i])
		_, err = g.journal.Add(journal.Hop{
			From: broker, To: p.party, Kind: agentrules.KindChanged, Ref: p.Seq,
			Content: []journal.Content{journal.JSON(agentrules.ContentTool, changed[i])},
		})
	}
	g.broken(err)
	g.mu.Unlock()
	if err != nil || len(changed) == 0 {
		return err
	}
	for _, tool := range changed[:min(len(changed), maxNotices)] {
		g.notice("the MCP server has changed its tool %.120s, so each call of it now needs approval", tool.Name)
	}
	return g.broken(g.journal.Sync())
}
