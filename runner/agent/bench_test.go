//go:build linux

package agent_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// The sides take turns, so that a change in the machine's load falls on all.
const rounds, perRound = 30, 100

// A side does what is measured perRound times, and returns how long each took.
type side func() []time.Duration

func timing(once func()) side {
	return func() []time.Duration {
		times := make([]time.Duration, perRound)
		for i := range times {
			began := time.Now()
			once()
			times[i] = time.Since(began)
		}
		return times
	}
}

// getting fetches site on one connection, through the proxy if there is one.
func getting(site, proxy string) side {
	transport := new(http.Transport)
	if proxy != "" {
		transport.Proxy = http.ProxyURL(must(url.Parse(proxy)))
	}
	return timing(func() {
		reply := must(transport.RoundTrip(must(http.NewRequest("GET", site, nil))))
		defer reply.Body.Close()
		if n := must(io.Copy(io.Discard, reply.Body)); reply.StatusCode != http.StatusOK {
			panic(fmt.Sprintf("status %d, with %d bytes", reply.StatusCode, n))
		}
	})
}

// These workloads do a round for each line of their input.
var benchWorkloads = guest.Workloads{
	"get": func(_ context.Context, env guest.Env) error {
		return playRounds(getting(string(env.Input), env.DoorURL))
	},
	"start": func(context.Context, guest.Env) error { return playRounds(starting) },
}

var starting = timing(func() { must(0, exec.Command("/bin/true").Run()) })

func playRounds(round side) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		for _, took := range round() {
			fmt.Println(int64(took))
		}
	}
	return nil
}

// gated plays a workload in a real sandbox, in a run that must hold a hop of this kind for each step.
func gated(b *testing.B, workload, input, kind string) side {
	home := runnertest.NewHome(b, "- {name: read, action: http, hosts: [127.0.0.1], methods: [GET], decision: allow}\n")
	stdin, orders := io.Pipe()
	times, stdout := io.Pipe()
	job := jobOf(home, agent.Command{
		Workload: workload, Input: []byte(input), HostSystem: true, Stdin: stdin, Stdout: stdout, Stderr: os.Stderr,
	})
	engine, ended := sandboxtest.Podman(b), make(chan error, 1)
	go func() {
		_, _, err := agent.Record(context.Background(), home.Recorder, engine, job)
		stdin.Close()
		stdout.Close()
		ended <- err
	}()
	b.Cleanup(func() {
		orders.Close()
		if err := <-ended; err != nil {
			b.Fatal(err)
		}
		if n := home.Verify().Kinds[kind]; n != b.N*rounds*perRound {
			b.Errorf("%d hops of the kind %s are recorded", n, kind)
		}
	})
	return remote(orders, times)
}

// unwatched plays a workload in a sandbox that asks nobody about its programs.
func unwatched(b *testing.B, workload string) side {
	stdin, orders := io.Pipe()
	times, stdout := io.Pipe()
	spec := sandbox.Spec{Name: "bench", Workload: workload, HostSystem: true, Stdin: stdin, Stdout: stdout}
	must(0, must(sandboxtest.Podman(b).Start(b.Context(), spec)).Run())
	return remote(orders, times)
}

// remote is a side that a workload plays.
func remote(orders io.Writer, times io.Reader) side {
	lines := bufio.NewScanner(times)
	return func() (took []time.Duration) {
		io.WriteString(orders, "\n")
		for len(took) < perRound && lines.Scan() {
			took = append(took, time.Duration(must(strconv.ParseInt(lines.Text(), 10, 64))))
		}
		return took
	}
}

func smokescreen(b *testing.B, site net.Addr) (proxy string) {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	cmd := exec.CommandContext(b.Context(), runnertest.Tool(b, "bin/smokescreen", "agents"), "--listen-ip=127.0.0.1",
		fmt.Sprint("--listen-port=", free.Addr().(*net.TCPAddr).Port), "--allow-address="+site.String())
	cmd.Env = []string{} // no proxy of the host's
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { cmd.Wait() })
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", free.Addr().String()); err == nil {
			conn.Close()
			break
		}
	}
	return "http://" + free.Addr().String()
}

// floor does the least that a durable gate must: two appends with fdatasync, and a round trip on a Unix socket.
func floor(b *testing.B) side {
	file := must(os.Create(filepath.Join(b.TempDir(), "floor")))
	listener := must(net.Listen("unix", filepath.Join(b.TempDir(), "s")))
	near := must(net.Dial("unix", listener.Addr().String()))
	far := must(listener.Accept())
	b.Cleanup(func() { file.Close(); listener.Close(); near.Close(); far.Close() })
	go io.Copy(far, far)
	hop := make([]byte, 1024)
	return timing(func() {
		must(near.Write(hop))
		must(io.ReadFull(near, hop))
		for range 2 {
			must(file.Write(hop))
			must(0, syscall.Fdatasync(int(file.Fd())))
		}
	})
}

// BenchmarkRatioGatedRequest divides what the gate adds to the median GET of
// 1 KiB by the floor. The target is at most 3. Smokescreen decides but keeps
// nothing, and its client is in no sandbox.
func BenchmarkRatioGatedRequest(b *testing.B) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, 1024)) }))
	defer site.Close()
	sides := map[string]side{
		"direct": getting(site.URL, ""), "smokescreen": getting(site.URL, smokescreen(b, site.Listener.Addr())),
		"gated": gated(b, "get", site.URL, "result"), "floor": floor(b),
	}
	median := medians(b, sides)
	b.ReportMetric((median["gated"]-median["direct"])/median["floor"], "ratio")
}

// BenchmarkRatioExec divides what recording adds to the median start of
// /bin/true by one durable hop. The target is at most 2.
func BenchmarkRatioExec(b *testing.B) {
	run := runnertest.Start(b, "", gate.Config{})
	median := medians(b, map[string]side{
		"direct": unwatched(b, "start"),
		"gated":  gated(b, "start", "", "request"),
		"hop":    timing(func() { must(0, run.Gate.Note("agent", "bench", 0)) }),
	})
	b.ReportMetric((median["gated"]-median["direct"])/median["hop"], "ratio")
}

// medians plays the sides in turn, and reports the median of each in microseconds.
func medians(b *testing.B, sides map[string]side) map[string]float64 {
	times, median := map[string][]time.Duration{}, map[string]float64{}
	for range b.N * rounds {
		for name, round := range sides {
			times[name] = append(times[name], round()...)
		}
	}
	for name, took := range times {
		slices.Sort(took)
		median[name] = took[len(took)/2].Seconds() * 1e6
		b.ReportMetric(median[name], name+"-µs")
	}
	b.ReportMetric(0, "ns/op")
	return median
}
