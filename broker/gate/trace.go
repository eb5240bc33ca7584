package gate

import (
	"context"

	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// maxTraced bounds the copy of a streamed reply that a trace gets.
const maxTraced = 8 << 20

// A Trace is told of each step that the gate takes under one context, once that step is
// on disk. Every field must be set. Calls may overlap only where the caller's own do.
type Trace struct {
	// Decided gets each request as it would be sent, with its first decision.
	Decided func(seq uint64, r *policy.Request, decision policy.Decision)
	// Waiting gets an action that approvers can now see. Its result is called when they no longer can.
	Waiting func(pending *agentrules.PendingRequest, rule string) (over func())
	// Denied gets an action that is denied, at once or after its wait.
	Denied func(seq uint64, rule string)
	// Finished gets the result of an action that was let through.
	Finished func(Result)
}

// A Result is what came of an action.
type Result struct {
	Decision string // delivered, cut or failed
	Status   int
	Size     uint64 // of the reply, as it is recorded
	// Reply is a model's reply as it came, before any call was taken out. Of a long stream it is the start.
	Reply []byte
}

type traceKey struct{}

// WithTrace returns a context under which [Gate.Decide] and its pass report to t.
func WithTrace(ctx context.Context, t *Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, t)
}

func traceOf(ctx context.Context) *Trace {
	t, _ := ctx.Value(traceKey{}).(*Trace)
	return t
}

func (p *Pass) isTracedCall() bool { return p.trace != nil && p.route == policy.RouteModel }

func (t *Trace) decided(seq uint64, r *policy.Request, d agentrules.Decided) {
	if t == nil {
		return
	}
	t.Decided(seq, r, d.Decision)
	if d.Decision == policy.Deny {
		t.Denied(seq, d.Rule)
	}
}

func (t *Trace) waiting(pending *agentrules.PendingRequest, rule string) (over func()) {
	if t == nil {
		return func() {}
	}
	return t.Waiting(pending, rule)
}

func (t *Trace) denied(d *Denial) {
	if t != nil {
		t.Denied(d.Seq, d.Rule)
	}
}

func (t *Trace) finished(r Result) {
	if t != nil {
		t.Finished(r)
	}
}
