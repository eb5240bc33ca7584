package witness

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	sizeMetric    = perLog("tree_size", "The size of the last checkpoint accepted.")
	ageMetric     = perLog("checkpoint_age_seconds", "The time since the last cosignature.")
	refusedMetric = perLog("inconsistent_total", "Signed checkpoints refused for a wrong root or proof.")
)

func perLog(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("hoplog_witness_"+name, help, []string{"origin"}, nil)
}

// Describe implements [prometheus.Collector].
func (w *Witness) Describe(out chan<- *prometheus.Desc) {
	out <- sizeMetric
	out <- ageMetric
	out <- refusedMetric
}

// Collect implements [prometheus.Collector].
func (w *Witness) Collect(out chan<- prometheus.Metric) {
	for _, l := range w.allLogs() {
		l.mu.Lock()
		size, at, refused := l.latest.size, l.at, l.refused
		l.mu.Unlock()
		out <- prometheus.MustNewConstMetric(sizeMetric, prometheus.GaugeValue, float64(size), l.origin)
		out <- prometheus.MustNewConstMetric(refusedMetric, prometheus.CounterValue, float64(refused), l.origin)
		if !at.IsZero() {
			out <- prometheus.MustNewConstMetric(ageMetric, prometheus.GaugeValue, time.Since(at).Seconds(), l.origin)
		}
	}
}

// Health returns an error while the last signature or write for any log has failed.
func (w *Witness) Health() error {
	for _, l := range w.allLogs() {
		l.mu.Lock()
		failure := l.failure
		l.mu.Unlock()
		if failure != nil {
			return fmt.Errorf("the last checkpoint of %s could not be signed or stored: see the witness's log",
				l.origin)
		}
	}
	return nil
}
