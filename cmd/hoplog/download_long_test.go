//go:build long && linux

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/hoplog/sandbox/sandboxtest"
)

const downloadSize, downloadMemory = 1_000_000_000, 100_000_000

// recordDownload has curl fetch a gigabyte from a sandbox, and checks the bundle.
// Peak is the most memory that hoplog or any child of it held, from start to bundle.
func recordDownload(t testing.TB) (peak int64, direct, gated, whole time.Duration) {
	sandboxtest.Podman(t).Close()
	block := make([]byte, 1_000_000)
	rand.NewChaCha8([32]byte{}).Read(block)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(downloadSize))
		for range downloadSize / len(block) {
			w.Write(block)
		}
	}))
	defer site.Close()
	dir := t.TempDir()
	policy := "default: deny\nrules: [{name: read, action: http, hosts: [127.0.0.1], decision: allow}]\nhidden: {fields: [password]}\n"
	if err := os.WriteFile(dir+"/policy.yaml", []byte(policy), 0o666); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) (io.Reader, *os.ProcessState) {
		var stderr strings.Builder
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		cmd.Env = append(os.Environ(), "HOPLOG_HOME="+dir+"/home", "OPENAI_API_KEY="+agentsRealKey, "no_proxy=127.0.0.1")
		stdout, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s%s", args, err, stdout, stderr.String())
		}
		return strings.NewReader(string(stdout)), cmd.ProcessState
	}
	took := func(printed io.Reader) time.Duration {
		var size int64
		var seconds float64
		if fmt.Fscan(printed, &size, &seconds); size != downloadSize {
			t.Fatalf("%d bytes arrived", size)
		}
		return time.Duration(seconds * float64(time.Second))
	}
	curl := []string{"curl", "-fsS", "-o", "/dev/null", "-w", "%{size_download} %{time_total}", site.URL}
	printed, _ := run(curl...)
	direct = took(printed)

	began := time.Now()
	printed, state := run(append([]string{"hoplog", "record", "--policy=policy.yaml", "--out=run.hoplog", "--"}, curl...)...)
	gated, whole = took(printed), time.Since(began)
	run("hoplog", "verify", "run.hoplog", "--trust=home/trust.policy", "--require=disclosure", "--require=results")
	if info, err := os.Stat(dir + "/run.hoplog"); err != nil || info.Size() < downloadSize {
		t.Errorf("the bundle does not hold the download: %v", err)
	}
	return int64(state.SysUsage().(*syscall.Rusage).Maxrss) << 10, direct, gated, whole
}

func TestLongAGigabytePassesInLittleMemory(t *testing.T) {
	if peak, _, _, _ := recordDownload(t); peak >= downloadMemory {
		t.Errorf("it took %d MB", peak/1e6)
	}
}

// BenchmarkRatioDownload divides the peak memory by 100 MB. The target is below 1.
func BenchmarkRatioDownload(b *testing.B) {
	peak, direct, gated, whole := recordDownload(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	b.ReportMetric(float64(peak)/downloadMemory, "ratio")
	b.ReportMetric(direct.Seconds(), "direct-s")
	b.ReportMetric(gated.Seconds(), "gated-s")
	b.ReportMetric(whole.Seconds(), "with-bundle-s")
}
