package audit_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/trust"
)

var (
	benchEntries = flag.Int("entries", 5_000_000, "the size of the benchmark's log")
	benchHops    = flag.Int("hops", 1000, "the leaves in each of its runs")
)

// TestMain lets the benchmark audit in a process of its own, whose peak memory
// is then that of the audit alone.
func TestMain(m *testing.M) {
	if dir := os.Getenv("HOPLOG_BENCH_LOG"); dir != "" {
		auditAndReport(dir)
		return
	}
	m.Run()
}

func auditAndReport(dir string) {
	policy := must(trust.FromKey(os.Getenv("HOPLOG_BENCH_KEY")))
	r := must(must(audit.Open(audit.Config{Log: dir, Trust: policy})).Check(context.Background()))
	r.WriteText(io.Discard)
	_, peak, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	fmt.Println(r.Verdict, r.Size, strings.Fields(peak)[0])
}

// BenchmarkRatioAudit sets an audit beside sha256sum over the same folder.
// The targets are a ratio of at most 4, in under 200 MB.
func BenchmarkRatioAudit(b *testing.B) {
	if _, err := exec.LookPath("sha256sum"); err != nil || runtime.GOOS != "linux" {
		b.Skip("needs Linux and sha256sum")
	}
	l := newLog(b)
	for l.tree.End() < uint64(*benchEntries) {
		// Four runs ship side by side, and one of them repeats a batch.
		var runs [4][][]byte
		for i := range runs {
			runs[i] = open(alice, "a subject").hops(*benchHops - 3).seal().release().leaves
		}
		for from := 0; from < *benchHops; from += 50 {
			for _, leaves := range runs {
				l.append(leaves[from:min(from+50, len(leaves))])
			}
		}
		l.append(runs[0][*benchHops-2:])
	}
	l.publish()

	timed := func(cmd *exec.Cmd) (string, float64) {
		start := time.Now()
		return string(must(cmd.Output())), time.Since(start).Seconds()
	}
	var sums, audits []float64
	var peak float64
	for range 3 {
		_, seconds := timed(exec.Command("find", l.dir, "-type", "f", "-exec", "sha256sum", "{}", "+"))
		sums = append(sums, seconds)
		child := exec.Command(must(os.Executable()))
		child.Env = append(os.Environ(), "HOPLOG_BENCH_LOG="+l.dir, "HOPLOG_BENCH_KEY="+logKey.VKey())
		out, seconds := timed(child)
		kilobytes, ok := strings.CutPrefix(strings.TrimSpace(out), fmt.Sprint("VALID ", l.tree.End(), " "))
		if !ok {
			b.Fatalf("the audit said %q", out)
		}
		audits, peak = append(audits, seconds), max(peak, must(strconv.ParseFloat(kilobytes, 64))*1024/1e6)
	}
	slices.Sort(sums)
	slices.Sort(audits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(l.tree.End()), "entries")
	b.ReportMetric(audits[1], "audit-s")
	b.ReportMetric(sums[1], "sha256sum-s")
	b.ReportMetric(audits[1]/sums[1], "ratio")
	b.ReportMetric(peak, "peak-MB")
}
