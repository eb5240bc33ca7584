package api

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/log/record"
)

var (
	runs   = prometheus.NewDesc("hoplog_control_runs", "Runs, by state.", []string{"state"}, nil)
	denied = prometheus.NewDesc("hoplog_control_denials_total",
		"Requests refused for their token, role or state.", nil, nil)
	unrecorded = prometheus.NewDesc("hoplog_control_unrecorded_denials_total",
		"Those of them that no run holds.", nil, nil)
)

// Collector reads the server's counts at each scrape. Anyone can scrape, so they name no run and no result.
func Collector(s *Server) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		counts := s.Counts()
		states := []record.State{
			record.Created, record.Frozen, record.Running, record.Sealed, record.Released, record.Failed,
		}
		for _, state := range states {
			out <- prometheus.MustNewConstMetric(runs, prometheus.GaugeValue, float64(counts.Runs[state]),
				string(state))
		}
		out <- prometheus.MustNewConstMetric(denied, prometheus.CounterValue, float64(counts.Denied))
		out <- prometheus.MustNewConstMetric(unrecorded, prometheus.CounterValue, float64(counts.Unrecorded))
	})
}
