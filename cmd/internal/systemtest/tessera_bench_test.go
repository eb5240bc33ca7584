//go:build unix

package systemtest

import (
	"context"
	"testing"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"

	"example.com/hoplog/log/client"
	"example.com/hoplog/runner/home"
)

// tesseraInProcess returns the entries a second that Tessera's POSIX driver
// makes durable, from two callers that each add a whole batch and wait for it.
func (s *site) tesseraInProcess(batch int) float64 {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	driver := must(posix.New(ctx, posix.Config{Path: s.t.TempDir()}))
	options := tessera.NewAppendOptions().
		WithCheckpointSigner(must(s.home.Key(home.Log)).Note()).
		WithCheckpointInterval(time.Second).
		WithBatching(uint(batch), 100*time.Millisecond)
	appender, shutdown, _, err := tessera.NewAppender(ctx, driver, options)
	must(0, err)
	defer shutdown(ctx)
	return s.rate(2, batch, func(leaves [][]byte) {
		futures := make([]tessera.IndexFuture, len(leaves))
		for i, leaf := range leaves {
			futures[i] = appender.Add(ctx, tessera.NewEntry(leaf))
		}
		for _, future := range futures {
			must(future())
		}
	})
}

// BenchmarkRatioLogAppendsInProcess sets hoplog's signed batches over HTTP
// beside the library under them, with no network and at its best batch size.
func BenchmarkRatioLogAppendsInProcess(b *testing.B) {
	s := newSite(b)
	var best, bestBatch float64
	for _, batch := range []int{1024, 4096, 16384, 65536} {
		if rate := s.tesseraInProcess(batch); rate > best {
			best, bestBatch = rate, float64(batch)
		}
	}
	log := must(client.New(s.serve("log", "serve", "--leaf-rate", "0").url, s.trust()))
	ours := s.rate(2, client.MaxBatch, func(leaves [][]byte) { must(log.Append(s.ctx, s.recorder, leaves)) })
	b.ReportMetric(best, "tessera-entries/s")
	b.ReportMetric(bestBatch, "tessera-batch")
	b.ReportMetric(ours, "hoplog-entries/s")
	b.ReportMetric(ours/best, "ratio")
}
