package metrics_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/api/metrics"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
)

// A control plane's counts are served on a port of their own.
func ExampleCollector() {
	guest.Main() // first in any program that starts sandboxes

	ctx := context.Background()
	recorder, err := runner.Connect(ctx, runner.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()
	engine, err := sandbox.Open(ctx, sandbox.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	s, err := api.New(api.Config{Recorder: recorder, Engine: engine})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	prometheus.MustRegister(metrics.Collector(s))
	log.Print(http.ListenAndServe("127.0.0.1:9090", promhttp.Handler()))
}
