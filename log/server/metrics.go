package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/log/text"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("hoplog_log_"+name, help, labels, nil)
}

var (
	size       = describe("size", "Entries that have an index.")
	published  = describe("checkpoint_size", "Entries that the published checkpoint covers.")
	age        = describe("checkpoint_age_seconds", "Time since this server first saw the published checkpoint.")
	publishing = describe("publishing", "1 unless the last attempt to publish failed.")
	appended   = describe("appended_total", "Leaves that this server has logged.")
	witnessLag = describe("witness_lag_entries", "Entries that a witness has not cosigned.", "witness")
	witnessUp  = describe("witness_up", "1 unless the last request to a witness failed.", "witness")
)

// Collector returns a server's metrics, for a registry.
func Collector(s *Server) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(s.Status(), out) })
}

func collect(status Status, out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(size, float64(status.Size))
	gauge(published, float64(status.Published))
	gauge(age, time.Since(status.PublishedAt).Seconds())
	gauge(publishing, well(status.Problem))
	out <- prometheus.MustNewConstMetric(appended, prometheus.CounterValue, float64(status.Appended))
	for _, w := range status.Witnesses {
		// A name in a trust file is any bytes, and a label is UTF-8.
		name := text.Line(w.Name)
		gauge(witnessLag, float64(w.Lag), name)
		gauge(witnessUp, well(w.Err), name)
	}
}

func well(err error) float64 {
	if err != nil {
		return 0
	}
	return 1
}
