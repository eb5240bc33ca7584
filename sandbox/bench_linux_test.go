package sandbox_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/internal/podman"
	"example.com/hoplog/sandbox/sandboxtest"
)

// BenchmarkRatioStart compares the time until three sandboxes are measured and
// ready with that of one "podman run --rm" of /usr/bin/true. The target is at
// most 2. The cold figures include starting a private Podman service.
func BenchmarkRatioStart(b *testing.B) {
	sandboxtest.Podman(b).Close()
	// No network, as in a sandbox: setting one up would flatter the ratio.
	bare := []string{"run", "--rm", "--network=none", "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"}
	for _, dir := range []string{"/usr", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			bare = append(bare, "--volume", dir+":"+dir+":ro")
		}
	}
	bare = append(bare, podman.EmptyName, "/usr/bin/true")

	var one, three, cold []time.Duration
	for range 11 * b.N {
		began := time.Now()
		check(b, podman.Run(b.Context(), bare...))
		one = append(one, time.Since(began))
		time.Sleep(200 * time.Millisecond) // Podman cleans up in the background

		began = time.Now()
		engine := sandboxtest.Podman(b)
		opened := time.Now()
		var starts errgroup.Group
		for _, name := range []string{"red", "blue", "model"} {
			starts.Go(func() error {
				_, err := engine.Start(b.Context(), sandbox.Spec{Name: name, Workload: "idle"})
				return err
			})
		}
		check(b, starts.Wait())
		three, cold = append(three, time.Since(opened)), append(cold, time.Since(began))
		check(b, engine.Close())
		time.Sleep(200 * time.Millisecond)
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(one), "podman-run-ms")
	b.ReportMetric(median(three), "three-sandboxes-ms")
	b.ReportMetric(median(three)/median(one), "ratio")
	b.ReportMetric(median(cold), "cold-ms")
	b.ReportMetric(median(cold)/median(one), "cold-ratio")
}
