package gate

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"

	"example.com/hoplog/broker/gate/rules"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/policy"
)

// maxSearched bounds the copy of a stream that is kept to search for hidden
// values and for advice. Delivery never waits for it.
const maxSearched = 8 << 20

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
	return p.Stream(0, nil).end(rules.NoReply, cause)
}

// Screen judges a model's whole reply, after [Pass.Finish], where the policy
// reads answers. Deliver the reply only if it returns nil.
func (p *Pass) Screen(ctx context.Context, body []byte) error {
	_, err := p.gate.decide(ctx, p.party, policy.Request{Route: policy.RouteAnswer, URL: p.url, Body: body}, p.Seq)
	return err
}

// Stream starts to record a reply that is delivered as it comes.
func (p *Pass) Stream(status int, header map[string][]string) *Reply {
	return &Reply{pass: p, recording: p.gate.newRecording(status, header)}
}

// A Reply commits to what is delivered of a stream. It is not safe for concurrent use.
type Reply struct {
	pass *Pass
	*recording
}

// Close records the closing hop. A cause says that the reply was cut short.
func (r *Reply) Close(cause error) error {
	if cause != nil {
		return r.end(rules.CutShort, cause)
	}
	return r.end(rules.Delivered, nil)
}

func (r *Reply) end(decision string, cause error) error {
	p, g := r.pass, r.pass.gate
	if p.ended.Swap(true) {
		r.stream.Discard()
		return errors.New("the action already has a result")
	}
	if cause != nil {
		r.response.Error = validText(cause.Error())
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
			From: string(p.route), To: p.party, Kind: rules.KindResult, Decision: decision, Ref: p.Seq,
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

// A recording turns a reply into content.
type recording struct {
	gate     *Gate
	response rules.Response
	stream   *journal.Stream
	holding  bool   // whether writes go to held
	held     []byte // what has not gone to stream
}

func (g *Gate) newRecording(status int, header map[string][]string) *recording {
	valid := make(map[string][]string, len(header))
	for name, values := range header {
		name = validText(name)
		for _, value := range values {
			valid[name] = append(valid[name], strings.ToValidUTF8(value, "\ufffd"))
		}
	}
	return &recording{
		gate: g, response: rules.Response{Status: status, Header: valid},
		stream:  g.journal.NewStream(rules.ContentReply),
		holding: g.config.Policy.HidesContent() || g.adviser != nil,
	}
}

// Write records bytes of the reply.
func (r *recording) Write(b []byte) (int, error) {
	if r.holding && len(r.held)+len(b) <= maxSearched {
		r.held = append(r.held, b...)
		return len(b), nil
	}
	if r.holding {
		r.advise()
		r.stream.Write(r.held) // an error stays with the stream
		r.holding, r.held, r.response.Unsearched = false, nil, r.gate.config.Policy.HidesContent()
	}
	return r.stream.Write(b)
}

func (r *recording) advise() {
	if r.gate.adviser != nil {
		r.gate.adviser.Read(r.held[:min(len(r.held), maxSearched)])
	}
}

// finish returns the response and the reply, and gives k what they hide.
func (r *recording) finish(k *keeper) ([]journal.Content, error) {
	g := r.gate
	defer r.stream.Discard()
	r.advise()
	var reply journal.Content
	var err error
	if g.config.Policy.Exposes(r.response.Header, r.held, g.secrets.echoes) {
		if reply, err = g.journal.Hide(rules.HiddenReply, r.held); err == nil {
			k.whole = &reply
		}
	} else {
		r.stream.Write(r.held)
		reply, err = r.stream.Finish()
	}
	r.response.Header = g.config.Policy.HideHeader(r.response.Header, k.commit)
	// An error from net/http quotes the URL, with any hidden value in its query.
	if g.secrets.echoes([]byte(r.response.Error)) {
		r.response.Error = "an error whose text holds a hidden value"
	}
	return []journal.Content{journal.JSON(rules.ContentResponse, r.response), reply}, errors.Join(err, k.err)
}
