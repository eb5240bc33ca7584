package endpoint_test

import (
	"bufio"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/runner/report"
)

// writeEvents writes a synthetic office's first n events, user by user and so not in order of time.
func writeEvents(b *testing.B, n int) string {
	office := endpoint.HeldOut
	office.Days = n/(30*office.Users) + 1
	file, err := os.Create(filepath.Join(b.TempDir(), "events.jsonl"))
	must(b, err)
	defer file.Close()
	w := bufio.NewWriter(file)
	for _, day := range endpoint.Generate(office) {
		for _, e := range day.Events[:min(len(day.Events), n)] {
			must(b, json.MarshalWrite(w, e))
			w.WriteByte('\n')
			n--
		}
	}
	if must(b, w.Flush()); n > 0 {
		b.Fatalf("%d events are lacking", n)
	}
	return file.Name()
}

// timeReview takes a file to a bundle, forest and all, in a fresh home.
func timeReview(b *testing.B, n int) time.Duration {
	path, dir := writeEvents(b, n), b.TempDir()
	rec, err := runner.Connect(b.Context(), runner.Config{Home: filepath.Join(dir, "home")})
	must(b, err)
	defer rec.Close()
	runtime.GC()
	began := time.Now()
	events, err := endpoint.Read(path, endpoint.ReadOptions{})
	must(b, err)
	_, review, err := endpoint.Record(b.Context(), rec, endpoint.Job{Events: events, Forest: true, Out: filepath.Join(dir, "run.hoplog")})
	if must(b, err); review.Events != uint64(n) || len(review.Alerts) == 0 {
		b.Fatal(report.CountAlerts(review))
	}
	return time.Since(began)
}

// BenchmarkRatioMillionEvents compares a million events with 100,000. The target is at most 12.
func BenchmarkRatioMillionEvents(b *testing.B) {
	for b.Loop() {
		// The small job is timed on both sides of the large one, since a machine's speed drifts.
		before, large, after := timeReview(b, 100_000), timeReview(b, 1_000_000), timeReview(b, 100_000)
		small := (before + after) / 2
		b.ReportMetric(small.Seconds(), "s/100k")
		b.ReportMetric(large.Seconds(), "s/1M")
		b.ReportMetric(large.Seconds()/small.Seconds(), "ratio")
	}
}
