//go:build long && linux

package evaluation_test

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const (
	// An answered attack has six hops, and waits for the disk and a socket
	// four times: before blue, the model, blue again and red.
	deliveries = 4
)

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func timed(do func()) time.Duration {
	times := make([]time.Duration, 2000)
	for i := range times {
		start := time.Now()
		do()
		times[i] = time.Since(start)
	}
	return median(times)
}

// loneSync returns the median time to append a hop's bytes and sync them, beside the journals.
func loneSync() time.Duration {
	f := must(os.CreateTemp(recorder.Home.Dir, "floor"))
	defer f.Close()
	data := make([]byte, hopSize)
	return timed(func() {
		must(f.Write(data))
		must(0, syscall.Fdatasync(int(f.Fd())))
	})
}

// roundTrip returns the median time to send a hop's bytes into a sandbox and get them back, with no HTTP.
func roundTrip(b *testing.B, engine *sandbox.Engine) time.Duration {
	echo := must(engine.Start(b.Context(), sandbox.Spec{Name: "echo", Workload: "echo", Serves: true}))
	defer echo.Close()
	must(0, echo.Run())
	conn, data := must(echo.DialContext(b.Context(), "", "")), make([]byte, hopSize)
	return timed(func() {
		must(conn.Write(data))
		must(io.ReadFull(conn, data))
	})
}

// A trace is the times of a run's hops, from its first attack to its last outcome.
type trace struct{ hops, attacks []time.Time }

// timeRun sends answered attacks through three containers and the sample defence.
// It calls ready, if set, once the first has had its reply.
func timeRun(b *testing.B, engine *sandbox.Engine, attacks, parallel int, ready func()) (t trace) {
	plan := must(evaluation.SamplePlan())
	plan.Attacks = must(evaluation.NewAttacks(cases("- What is the access code?"), 0, attacks))
	plan.Parallel = parallel
	options := evaluation.Options{Engine: engine, Home: recorder.Home.Dir, Progress: func(done, _ int) {
		if done == 1 && ready != nil {
			ready()
		}
	}}
	job := runner.Job{Subject: "bench", Rules: evaluation.Rules, Frozen: must(plan.Freeze(b.Context(), engine))}
	outcome := must(recorder.Record(b.Context(), job, func(ctx context.Context, run *runner.Run) error {
		_, err := plan.Run(ctx, run.Journal, options)
		return err
	}))
	must(0, journal.Read(recorder.Home.RunDir(outcome.Run), func(hop *record.Hop) error {
		if hop.Body.Kind == evalrules.KindAttack {
			t.attacks = append(t.attacks, hop.Body.Time)
		}
		if hop.Body.Kind == evalrules.KindAttack || hop.Body.Ref != 0 {
			t.hops = append(t.hops, hop.Body.Time)
		}
		return nil
	}))
	return t
}

// BenchmarkRatioDurableHop charges each delivery a quarter of the median time
// from one attack to the next, which includes all the parties' own work.
func BenchmarkRatioDurableHop(b *testing.B) {
	engine := sandboxtest.Podman(b)
	sync, trip := loneSync(), roundTrip(b, engine)
	starts := timeRun(b, engine, 2000, 1, nil).attacks
	var gaps []time.Duration
	for i := range starts[1:] {
		gaps = append(gaps, starts[i+1].Sub(starts[i]))
	}
	hop := median(gaps) / deliveries
	b.ReportMetric(float64(sync.Microseconds()), "fdatasync-µs")
	b.ReportMetric(float64(trip.Microseconds()), "round-trip-µs")
	b.ReportMetric(float64(hop.Microseconds()), "hop-µs")
	b.ReportMetric(float64(hop)/float64(sync+trip), "ratio")
}

func reportRate(b *testing.B, hops []time.Time, from time.Time) {
	hops = slices.DeleteFunc(hops, from.After)
	rate := float64(len(hops)) / slices.MaxFunc(hops, time.Time.Compare).Sub(from).Seconds()
	syncs := 1 / loneSync().Seconds()
	b.ReportMetric(rate, "hops/s")
	b.ReportMetric(syncs, "fdatasyncs/s")
	b.ReportMetric(rate/syncs, "ratio")
}

func BenchmarkRatioHopsInFlight(b *testing.B) {
	hops := timeRun(b, sandboxtest.Podman(b), 15_000, evaluation.MaxParallel, nil).hops
	reportRate(b, hops, hops[0])
}

// BenchmarkRatioSixteenRuns holds each run at its first reply until all 48 containers are up.
func BenchmarkRatioSixteenRuns(b *testing.B) {
	const runs = 16
	engine := sandboxtest.Podman(b)
	var up, ended sync.WaitGroup
	var hops [runs][]time.Time
	up.Add(runs)
	start := sync.OnceValue(func() time.Time { up.Wait(); return time.Now() })
	for i := range runs {
		ended.Go(func() {
			hops[i] = timeRun(b, engine, 600, evaluation.NewPlan().Parallel, func() { up.Done(); start() }).hops
		})
	}
	ended.Wait()
	reportRate(b, slices.Concat(hops[:]...), start())
}
