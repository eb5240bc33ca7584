//go:build long && linux

package main

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

var benchSamples = flag.Int("samples", 1000, "how many samples Inspect runs in its benchmarks")

const manySums = `from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

@task
def sums():
    return Task([Sample(f"What is {n} + 1?", target=str(n + 1)) for n in range(%d)], scorer=includes())
`

// An inspectBench runs Inspect against a model that answers at once.
type inspectBench struct {
	*testing.B
	tools string
}

// prepare returns a new work folder with a task of so many samples, and the command that runs it.
func (b inspectBench) prepare(samples int) (dir string, command []string) {
	dir = b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "task.py"), fmt.Appendf(nil, manySums, samples), 0o644); err != nil {
		b.Fatal(err)
	}
	inspect := filepath.Join(b.tools, "evaltools/inspect/bin/inspect")
	return dir, []string{inspect, "eval", "task.py", "--model", "openai-api/openai/m", "--display", "none"}
}

// alone times Inspect in a sandbox that has already started, and whose door is the model itself.
func (b inspectBench) alone(engine *sandbox.Engine, samples int) time.Duration {
	dir, command := b.prepare(samples)
	var output bytes.Buffer
	box, err := engine.Start(b.Context(), sandbox.Spec{
		Name: "inspect", Command: command, HostSystem: true, WorkDir: dir, Stderr: &output,
		Mounts: []sandbox.Mount{{Source: filepath.Join(b.tools, "evaltools")}}, Door: http.HandlerFunc(serveSums),
		Env: []string{"OPENAI_API_KEY=none", "OPENAI_BASE_URL=" + sandbox.DoorURL + "/v1"},
	})
	if err != nil {
		b.Fatal(err)
	}
	defer box.Close()
	began := time.Now()
	if err := box.Run(); err != nil {
		b.Fatal(err)
	}
	if err := box.Wait(b.Context()); err != nil {
		b.Fatalf("%v\n%s", err, &output)
	}
	return time.Since(began)
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// recorded times all of hoplog eval, and returns the most memory that its own process held, in MiB.
func (b inspectBench) recorded(samples int) (took time.Duration, peak float64) {
	model := httptest.NewServer(http.HandlerFunc(serveSums))
	defer model.Close()
	dir, command := b.prepare(samples)
	flags := []string{"eval", "--model", model.URL + "/v1", "--workdir", dir, "--out", b.TempDir(), "--"}
	var output bytes.Buffer
	cmd := exec.Command("hoplog", slices.Concat(flags, command)...)
	cmd.Env = append(os.Environ(), "HOPLOG_HOME="+filepath.Join(b.TempDir(), "home"))
	cmd.Stderr = &output
	began := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	// A process that has ended has no memory in its status.
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		found := peakMemory.FindSubmatch(status)
		if found == nil {
			break
		}
		peak, _ = strconv.ParseFloat(string(found[1]), 64)
		time.Sleep(20 * time.Millisecond)
	}
	err := cmd.Wait()
	if want := fmt.Appendf(nil, "PASS: %d samples", samples); err != nil || !bytes.Contains(output.Bytes(), want) {
		b.Fatalf("%v\n%s", err, &output)
	}
	took = time.Since(began)
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	b.Logf("%d samples: %v, and %v of CPU in hoplog", samples, took, cpu)
	return took, peak / 1024
}

// BenchmarkRatioInspect takes the best of two turns for each side. The target is a ratio of 1.1.
func BenchmarkRatioInspect(b *testing.B) {
	bench, engine := inspectBench{b, harnessTools(b)}, sandboxtest.Podman(b)
	var alone, recorded []time.Duration
	for range 2 {
		took, _ := bench.recorded(*benchSamples)
		recorded = append(recorded, took)
		alone = append(alone, bench.alone(engine, *benchSamples))
	}
	b.Logf("alone %v, recorded %v", alone, recorded)
	b.ReportMetric(slices.Min(alone).Seconds(), "s-alone")
	b.ReportMetric(slices.Min(recorded).Seconds(), "s-recorded")
	b.ReportMetric(slices.Min(recorded).Seconds()/slices.Min(alone).Seconds(), "ratio")
}

// BenchmarkRatioInspectMemory compares hoplog's memory at ten times the samples.
func BenchmarkRatioInspectMemory(b *testing.B) {
	bench := inspectBench{b, harnessTools(b)}
	_, few := bench.recorded(*benchSamples)
	_, many := bench.recorded(10 * *benchSamples)
	b.ReportMetric(few, "MiB")
	b.ReportMetric(many, "MiB-at-10x")
	b.ReportMetric(many/few, "ratio")
}
