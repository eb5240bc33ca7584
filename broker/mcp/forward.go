package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/internal/rpc"
	"example.com/hoplog/verifier/rules/policy"
)

// dispatch handles one line. The members of a batch are decided and passed on
// singly, and their responses are gathered again.
func (r *relay) dispatch(from, to *side, messages []rpc.Message, batch bool) {
	respond := from.write
	if batch {
		respond = gather(messages, from.write)
	}
	for _, m := range messages {
		switch {
		case m.IsRequest():
			r.request(from, to, m, respond)
		case from == r.server && m.IsResponse():
			r.inOrder(func(next func()) { r.response(to, m, next) })
		case from == r.server:
			if r.check(r.Gate.Note(from.party, "message", string(m.Raw))) {
				to.write(m.Raw)
				r.cancelled(from, m)
			}
		default:
			// Nothing from the client goes undecided: a server may see a
			// request in what looks like a notification or a response.
			r.inOrder(func(next func()) { r.tell(gate.OnWait(r.ctx, next), m) })
		}
	}
}

// inOrder starts f, and returns once it has ended or calls next, as it must before it waits for approval.
func (r *relay) inOrder(f func(next func())) {
	turn := make(chan struct{})
	next := sync.OnceFunc(func() { close(turn) })
	r.work.Go(func() {
		defer next()
		f(next)
	})
	<-turn
}

func (r *relay) decide(ctx context.Context, from *side, m rpc.Message) (*gate.Pass, error) {
	request := policy.Request{Route: policy.RouteMCP, Body: m.Raw}
	if r.URL != "" {
		request.Method, request.URL = http.MethodPost, r.URL
	}
	pass, err := r.Gate.Decide(ctx, from.party, request)
	if _, denied := errors.AsType[*gate.Denial](err); !denied && ctx.Err() == nil {
		r.check(err)
	}
	return pass, err
}

func (r *relay) request(from, to *side, m rpc.Message, respond func([]byte)) {
	ctx, withdraw := context.WithCancel(r.ctx)
	c := &call{request: m, respond: respond, withdraw: withdraw}
	if err := from.add(c); err != nil {
		withdraw()
		r.refuse(from, respond, m.ID, rpc.CodeInvalid, err.Error())
		return
	}
	r.inOrder(func(next func()) {
		defer withdraw()
		waiting := r.newHeartbeat(from, m)
		pass, err := r.decide(gate.OnWait(ctx, func() { next(); waiting.start() }), from, m)
		waiting.stop()
		if err == nil {
			from.sent(c, pass)
			to.write(m.Raw)
			return
		}
		from.drop(c)
		// A side that is not reading must not keep its own reader from going on.
		next()
		if denial := rpc.Denied(m.Raw, err); denial != nil {
			respond(denial)
		} else {
			respond(rpc.Error(m.ID, rpc.CodeDenied, fmt.Sprintf("hoplog did not send %s", m.Method)))
		}
	})
}

// tell passes on a notification or a response from the client.
func (r *relay) tell(ctx context.Context, m rpc.Message) {
	r.cancelled(r.client, m)
	pass, err := r.decide(ctx, r.client, m)
	if err != nil {
		return
	}
	if m.IsResponse() {
		r.response(r.server, m, nil)
	} else {
		r.server.write(m.Raw)
	}
	r.check(pass.Finish(0, nil, nil))
}

// screen returns what the client gets for a server's response. From revision 2026-07-28
// on, a response may ask something of the client, and that is decided like a request.
func (r *relay) screen(c *call, m rpc.Message, next func()) []byte {
	waiting := r.newHeartbeat(r.client, c.request)
	defer waiting.stop()
	err := c.pass.ScreenMCP(gate.OnWait(r.ctx, func() { next(); waiting.start() }), m.Raw)
	if err == nil {
		return m.Raw
	}
	if denial, ok := errors.AsType[*gate.Denial](err); ok {
		return rpc.Error(m.ID, rpc.CodeDenied, denial.Error())
	}
	r.check(err)
	return rpc.Error(m.ID, rpc.CodeInternal, "hoplog: the run has stopped")
}

// response records and delivers the response to a request that asker made.
func (r *relay) response(asker *side, m rpc.Message, next func()) {
	if c := asker.answered(m.ID); c != nil {
		delivered := []byte(m.Raw)
		if asker == r.client {
			delivered = r.screen(c, m, next)
		}
		if r.check(c.pass.Finish(0, nil, m.Raw)) {
			c.respond(delivered)
		}
		return
	}
	// It may be an error without an id, or follow a cancellation. But it must
	// not pass for the result of a call that was never sent.
	if r.check(r.Gate.Note(r.other(asker).party, "message", string(m.Raw))) && !asker.awaits(m.ID) {
		asker.write(m.Raw)
	}
}

func (r *relay) other(s *side) *side {
	if s == r.client {
		return r.server
	}
	return r.client
}

// cancelled acts on a message if it cancels a request. One that waits for
// approval is withdrawn. One that was sent may never be answered.
func (r *relay) cancelled(from *side, m rpc.Message) {
	if m.Method != methodCancelled {
		return
	}
	id := m.Param("requestId")
	if c := from.answered(id); c != nil {
		r.check(c.pass.Fail(errors.New("cancelled after it was sent, so it may have taken effect")))
		c.respond(nil)
	} else {
		from.withdraw(id)
	}
}

// gather returns a function to call once for each request in a batch, with its
// response or nil. The last call writes the responses.
func gather(batch []rpc.Message, write func([]byte)) func([]byte) {
	var mu sync.Mutex
	var responses [][]byte
	owed := 0
	for _, m := range batch {
		if m.IsRequest() {
			owed++
		}
	}
	return func(response []byte) {
		mu.Lock()
		defer mu.Unlock()
		if response != nil {
			responses = append(responses, response)
		}
		owed--
		if owed == 0 && len(responses) > 0 {
			write(rpc.Join(responses))
		}
	}
}
