//go:build unix

package systemtest

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

// BenchmarkRatioStart times a command that records one event, in a home of 10
// finished runs and in one of 100,000. Each added run is a folder with the summary of a real one.
func BenchmarkRatioStart(b *testing.B) {
	start := func(runs int) float64 {
		s := newSite(b)
		must(0, os.WriteFile(s.path("events.jsonl"), []byte("{}\n"), 0o600))
		recordOne := func() { s.run(0, "record", "--events", "events.jsonl", "--out", "bundles/") }
		recordOne()
		const name = "summary.1.json"
		summary := must(os.ReadFile(filepath.Join(s.home.RunDir(must(runner.Runs(s.home))[0].Run), name)))
		var source string
		for i := range runs - 1 {
			var id record.RunID
			rand.Read(id[:])
			must(0, os.Mkdir(s.home.RunDir(id), 0o700))
			path := filepath.Join(s.home.RunDir(id), name)
			// Links save disk, but a file system bounds how many one file can have.
			if i%10_000 == 0 {
				source = path
				must(0, os.WriteFile(path, summary, 0o600))
			} else {
				must(0, os.Link(source, path))
			}
		}
		s.start("sync").wait()
		return median(11, recordOne)
	}
	few, many := start(10), start(100_000)
	b.ReportMetric(few, "10-runs-ms")
	b.ReportMetric(many, "100000-runs-ms")
	b.ReportMetric(many/few, "ratio")
}
