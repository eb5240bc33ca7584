package gateway

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// metrics has no label that a client or a token chooses, since anyone who reaches the port may read them.
type metrics struct {
	factory promauto.Factory

	decisions, refused, tokens, runs, notifications *prometheus.CounterVec
	denials                                         prometheus.Counter
	waiting                                         prometheus.Gauge
	seconds                                         *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("hoplog_gateway_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name + "_total", Help: help}, labels)
	}
	return &metrics{
		factory:       factory,
		decisions:     counter("decisions", "First decisions of the policy.", "route", "decision"),
		denials:       counter("denials", "Actions denied, at once or after a wait.").WithLabelValues(),
		refused:       counter("refused", "Requests turned down before any run heard of them.", "code"),
		tokens:        counter("model_tokens", "Tokens that the models' replies report.", "type"),
		runs:          counter("runs", "Runs whose bundles were written.", "state"),
		notifications: counter("notifications", "Events for the webhook.", "outcome"),
		waiting: factory.NewGauge(prometheus.GaugeOpts{
			Name: "waiting_actions", Help: "Actions that wait for approval.",
		}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_seconds", Help: "The time from a request to the end of its reply.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"route"}),
	}
}

func (m *metrics) watch(p *Pool) {
	gauge := func(name, help string, value func(counts) int) {
		read := func() float64 { return float64(value(p.counts())) }
		m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("open_sessions", "Sessions that are not yet idle.", func(c counts) int { return c.sessions })
	gauge("open_requests", "Requests and streams under way.", func(c counts) int { return c.requests })
	gauge("unwritten_bundles", "Runs that have ended and have no bundle yet.", func(c counts) int {
		return c.overdue
	})
	gauge("backlog_hops", "How far the furthest run is ahead of the log.", func(c counts) int {
		return c.behind
	})
}

// counting returns a function that counts a run, and then calls next if that is set.
func (m *metrics) counting(next func(runner.Outcome)) func(runner.Outcome) {
	return func(outcome runner.Outcome) {
		m.runs.WithLabelValues(string(outcome.State)).Inc()
		if next != nil {
			next(outcome)
		}
	}
}

// answered counts a request. Its reply is nil unless a model's could be read.
func (m *metrics) answered(route policy.Route, took time.Duration, reply *transcript.Reply) {
	m.seconds.WithLabelValues(string(route)).Observe(took.Seconds())
	if reply != nil {
		m.tokens.WithLabelValues("input").Add(float64(max(reply.Usage.Input, 0)))
		m.tokens.WithLabelValues("output").Add(float64(max(reply.Usage.Output, 0)))
	}
}
