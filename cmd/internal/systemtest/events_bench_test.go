//go:build linux

package systemtest

import (
	"archive/zip"
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
)

// A cost is what one process took.
type cost struct{ seconds, megabytes float64 }

// measure returns the median time and the greatest memory of a command that must succeed.
func (s *site) measure(times int, program string, args ...string) (c cost) {
	var all []float64
	for range times {
		start := time.Now()
		p := s.start(program, args...)
		peak := make(chan float64)
		go func() { peak <- watchPeak(p.Process.Pid) }()
		if p.wait() != 0 {
			s.t.Fatalf("%s %q: %s", program, args, p.said())
		}
		all = append(all, time.Since(start).Seconds())
		c.megabytes = max(c.megabytes, <-peak)
	}
	c.seconds = slices.Sorted(slices.Values(all))[times/2]
	return c
}

// watchPeak follows a process to its end, and returns its peak memory in megabytes.
// The kernel's own account at the end starts from the peak of this test's process.
func watchPeak(pid int) (megabytes float64) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, peak, alive := strings.Cut(string(status), "VmHWM:")
		if !alive {
			return megabytes
		}
		var kibibytes float64
		fmt.Sscan(peak, &kibibytes)
		megabytes = kibibytes * 1024 / 1e6
	}
}

// writeEvents writes tool calls of about 125 bytes each, and returns the size of their content.
func (s *site) writeEvents(count int) (size int) {
	f := must(os.Create(s.path("events.jsonl")))
	defer f.Close()
	w, random := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 2))
	tools := []string{"search", "open", "read", "write", "plan", "reply", "fetch", "click"}
	for n := range count {
		size += must(fmt.Fprintf(w,
			`{"n":%d,"time":"2026-01-01T10:%02d:%02dZ","agent":"worker-%d","tool":%q,"args":{"path":"/data/%x.txt"},"ms":%d}`+"\n",
			n, n/60%60, n%60, n%17, tools[random.IntN(len(tools))], random.Uint64N(1<<40), random.IntN(5000))) - 1
	}
	must(0, w.Flush())
	return size
}

// inflateAndHash returns the median time of the least work that reads a bundle,
// with the verifier's own inflater and the CPU's SHA instructions.
func inflateAndHash(bundle *zip.ReadCloser) (seconds float64) {
	bundle.RegisterDecompressor(zip.Deflate, flate.NewReader)
	var all []float64
	for range 3 {
		start := time.Now()
		for _, member := range bundle.File {
			must(io.Copy(sha256.New(), must(member.Open())))
		}
		all = append(all, time.Since(start).Seconds())
	}
	return slices.Sorted(slices.Values(all))[1]
}

// BenchmarkRatioEvents sets recording and verifying a million events beside
// a tenth as many, and beside a floor. For recording that is unzip into
// sha256sum. For verifying it is inflating and hashing the bundle on one core,
// where the target is at most 1.5.
func BenchmarkRatioEvents(b *testing.B) {
	const million = 1_000_000
	play := func(count int) (s *site, content int, record, verify cost) {
		s = newSite(b)
		content = s.writeEvents(count)
		record = s.measure(3, hoplog(), "record", "--events", "events.jsonl", "--out", "run.hoplog")
		return s, content, record, s.measure(3, hoplog(), "verify", "run.hoplog", "--trust", s.home.TrustFile())
	}
	_, _, smallRecord, smallVerify := play(million / 10)
	s, content, record, verify := play(million)
	floor := s.measure(3, "bash", "-o", "pipefail", "-c", "unzip -p run.hoplog | sha256sum")

	bundle := must(zip.OpenReader(s.path("run.hoplog")))
	defer bundle.Close()
	unpacked := 0
	for _, member := range bundle.File {
		unpacked += int(member.UncompressedSize64)
	}
	inflating := inflateAndHash(bundle)
	for unit, value := range map[string]float64{
		"ns/op": 0, "unzip-s": floor.seconds, "added-B/hop": float64(unpacked-content) / million,
		"record-s": record.seconds, "record/unzip": record.seconds / floor.seconds, "record-10x": record.seconds / smallRecord.seconds,
		"verify-s": verify.seconds, "verify/floor": verify.seconds / inflating,
		"floor-s": inflating, "verify-10x": verify.seconds / smallVerify.seconds,
		"record-MB": record.megabytes, "record-small-MB": smallRecord.megabytes,
		"verify-MB": verify.megabytes, "verify-small-MB": smallVerify.megabytes,
	} {
		b.ReportMetric(value, unit)
	}
}

// BenchmarkRatioRuns sets 1,000 small runs in one home beside the first 100 of them.
func BenchmarkRatioRuns(b *testing.B) {
	s := newSite(b)
	s.writeEvents(10)
	var total, first cost
	for n := 1; n <= 1000; n++ {
		one := s.measure(1, hoplog(), "record", "--events", "events.jsonl", "--out", "run.hoplog")
		total = cost{total.seconds + one.seconds, max(total.megabytes, one.megabytes)}
		if n == 100 {
			first = total
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.seconds/first.seconds, "10x")
	b.ReportMetric(total.seconds, "ms/run")
	b.ReportMetric(first.megabytes, "small-MB")
	b.ReportMetric(total.megabytes, "MB")
}
