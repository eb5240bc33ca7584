package gateway

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"example.com/hoplog/broker/gate"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// These fields of a reply lead to its evidence: the run, and the hop of the request.
const (
	RunHeader = "Hoplog-Run"
	HopHeader = "Hoplog-Hop"
)

// maxSteps bounds the decisions that one span lists. A WebSocket may take any number.
const maxSteps = 64

// An observation follows one request, for the metrics, the spans and the webhook.
type observation struct {
	gateway *Gateway
	w       http.ResponseWriter
	r       *http.Request
	cancel  context.CancelCauseFunc
	began   time.Time
	run     *part

	mu      sync.Mutex
	request policy.Request // the first that was decided
	steps   []step         // its decision, and then those on what came of it
	result  gate.Result    // the latest
	bytes   int64          // of the replies, and of the messages on a WebSocket
}

// A step is one decision.
type step struct {
	hop      uint64
	route    policy.Route
	decision policy.Decision
	rule     string // set if it is denied
}

func (g *Gateway) observe(w http.ResponseWriter, r *http.Request,
	cancel context.CancelCauseFunc) *observation {
	return &observation{gateway: g, w: w, r: r, cancel: cancel, began: time.Now()}
}

// refuse answers a request that no run has heard of.
func (o *observation) refuse(err error) {
	told, ok := errors.AsType[*refusal](err)
	if !ok {
		told = &refusal{status: http.StatusServiceUnavailable, message: "the gateway cannot record now"}
	}
	o.gateway.metrics.refused.WithLabelValues(strconv.Itoa(told.status)).Inc()
	told.write(o.w, o.r)
}

func (o *observation) trace(run *part) *gate.Trace {
	o.run = run
	return &gate.Trace{Decided: o.decided, Waiting: o.waiting, Denied: o.denied, Finished: o.finished}
}

func (o *observation) decided(seq uint64, r *policy.Request, decision policy.Decision) {
	o.gateway.metrics.decisions.WithLabelValues(string(r.Route), string(decision)).Inc()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.steps == nil {
		o.request = *r
		o.w.Header().Set(RunHeader, o.run.id.String())
		o.w.Header().Set(HopHeader, strconv.FormatUint(seq, 10))
	} else {
		o.bytes += hopSize + int64(len(r.Body))
	}
	if len(o.steps) < maxSteps {
		o.steps = append(o.steps, step{hop: seq, route: r.Route, decision: decision})
	}
}

func (o *observation) waiting(pending *agentrules.PendingRequest, rule string) (over func()) {
	g := o.gateway
	action := o.action(pending.Seq, rule)
	action.Expires = pending.Expiry()
	g.config.Logger.Info("an action waits for approval", "action", pending.ShortID(), "token", action.Token,
		"rule", rule)
	g.notifier.send(eventWaiting, action)
	g.metrics.waiting.Inc()
	stop := cancelWith(g.draining, o.cancel)
	return func() {
		stop()
		g.metrics.waiting.Dec()
	}
}

func (o *observation) denied(seq uint64, rule string) {
	o.gateway.metrics.denials.Inc()
	o.gateway.notifier.send(eventDenied, o.action(seq, rule))
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range o.steps {
		if o.steps[i].hop == seq {
			o.steps[i].decision = policy.Deny
			o.steps[i].rule = rule
		}
	}
}

func (o *observation) action(seq uint64, rule string) notedAction {
	return notedAction{
		Action: agentrules.Statement{Run: o.run.id, Seq: seq}.ID(), Run: o.run.id, Hop: seq,
		Token: o.run.place.Token, Rule: rule, Gateway: o.gateway.config.URL,
	}
}

func (o *observation) finished(result gate.Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.result = result
	o.bytes += int64(result.Size)
}

// firstRequest returns the client's request as the gate got it, or the zero one before that.
func (o *observation) firstRequest() policy.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.request
}

func (o *observation) replyBytes() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.bytes
}

// finish reports a request that has been answered.
func (o *observation) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.steps == nil {
		return
	}
	ended := time.Now()
	var reply *transcript.Reply
	if o.request.Route == policy.RouteModel && o.result.Decision == agentrules.Delivered {
		// The client need not wait while its reply is read for the figures.
		http.NewResponseController(o.w).Flush()
		reply, _ = policy.ReadReply(o.request.URL, o.result.Reply) // one that cannot be read gives none
	}
	o.gateway.metrics.answered(o.request.Route, ended.Sub(o.began), reply)
	o.gateway.spans.add(o, reply, ended)
}
