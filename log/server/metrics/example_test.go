package metrics_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/hoplog/log/server"
	"example.com/hoplog/log/server/metrics"
	"example.com/hoplog/runner/home"
)

// A log is served with its metrics beside it.
func ExampleCollector() {
	key, err := home.ReadKey("log.key")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	s, err := server.Open(ctx, server.Config{Dir: "log", Key: key, RecordersFile: "recorders"})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close(ctx)

	prometheus.MustRegister(metrics.Collector(s))
	http.Handle("/", s)
	http.Handle("/metrics", promhttp.Handler())
	log.Print(http.ListenAndServe("127.0.0.1:8080", nil))
}
