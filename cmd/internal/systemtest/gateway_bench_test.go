//go:build long && linux

package systemtest

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

var soakRequests = flag.Int("requests", 200_000, "how many requests BenchmarkGatewaySoak has answered")

// startLiteLLM runs LiteLLM's proxy with a worker for each of two cores,
// and no database, callback or telemetry.
func (s *site) startLiteLLM(model *modelStub) (url string, c caller) {
	program, err := exec.LookPath("litellm")
	if err != nil {
		lacking(s.t, "litellm is not on the PATH: .ci/bench/litellm.sh installs it")
	}
	config := fmt.Sprintf("model_list:\n  - model_name: m\n    litellm_params: "+
		"{model: openai/m, api_base: %s/v1, api_key: none}\n"+
		"general_settings: {master_key: sk-bench-0123456789}\n", model.url)
	must(0, os.WriteFile(s.path("litellm.yaml"), []byte(config), 0o600))
	// It would otherwise fetch each of these from its makers.
	lists := []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS",
		"POLICY_TEMPLATES"}
	for _, list := range lists {
		s.t.Setenv("LITELLM_LOCAL_"+list, "True")
	}
	s.t.Setenv("LITELLM_TELEMETRY_DISABLED", "true")
	s.t.Setenv("LITELLM_LOG", "ERROR")
	port := freePorts(1)[0]
	p := s.start(program, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port,
		"--num_workers", "2")
	s.t.Cleanup(func() { p.end(syscall.SIGTERM) }) // it must end its workers itself
	url = "http://127.0.0.1:" + port
	s.awaitUp(p, func() error {
		reply, err := http.Get(url + "/health/liveliness")
		if err == nil {
			reply.Body.Close()
		}
		return err
	})
	return url, newCaller("sk-bench-0123456789")
}

// floor returns what no recording proxy can go below: two fdatasyncs of a growing file, and a round trip.
func floor(b *testing.B, dir string) func() {
	file := must(os.CreateTemp(dir, ""))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	near := must(net.Dial("tcp", listener.Addr().String()))
	far := must(listener.Accept())
	b.Cleanup(func() { near.Close(); far.Close(); listener.Close(); file.Close() })
	go io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far})
	request := chatRequest(1)
	return func() {
		for _, data := range [][]byte{request, []byte(chatReply)} {
			must(file.Write(data))
			must(0, syscall.Fdatasync(int(file.Fd())))
		}
		must(near.Write(request))
		must(io.ReadFull(near, request))
	}
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// throughput returns the answers a second to 64 clients, after a second to warm up.
func (s *site) throughput(c caller, url string, sessions int) float64 {
	l := startLoad(c, url, 64, sessions)
	l.await(s, 128)
	time.Sleep(time.Second)
	before, start := l.count.Load(), time.Now()
	time.Sleep(*window)
	rate := float64(l.count.Load()-before) / time.Since(start).Seconds()
	l.stop()
	if len(l.refused) > 0 {
		s.t.Fatalf("calls were refused, by status: %v", l.refused)
	}
	return rate
}

// BenchmarkRatioGateway sends a request of 2 KB to a stub: directly, through
// hoplog and through LiteLLM. The sides take turns, so that a change in the machine's load falls on all.
func BenchmarkRatioGateway(b *testing.B) {
	s, model := newSite(b), newModelStub(b)
	args, bot := s.prepareGateway(model, "max_calls: 100000000")
	gateway := s.serve(args...)
	theirURL, theirs := s.startLiteLLM(model)
	n := 0
	calling := func(c caller, url string) func() {
		return func() {
			n++
			c.expect(b, url, "s0", n, 200, "Sunny")
		}
	}
	sides := []func(){calling(bot, model.url), calling(bot, gateway.url), calling(theirs, theirURL),
		floor(b, s.dir)}
	times := make([][]float64, len(sides))
	for range 15 {
		for i, side := range sides {
			times[i] = append(times[i], 1000*median(61, side))
		}
	}
	direct, least := middle(times[0]), middle(times[3])
	b.ReportMetric(direct, "direct-µs")
	b.ReportMetric(middle(times[1])-direct, "hoplog-added-µs")
	b.ReportMetric(middle(times[2])-direct, "litellm-added-µs")
	b.ReportMetric(least, "floor-µs")
	b.ReportMetric((middle(times[1])-direct)/least, "added/floor")

	var one, many, lite []float64
	for range 3 {
		one = append(one, s.throughput(bot, gateway.url, 1))
		many = append(many, s.throughput(bot, gateway.url, 64))
		lite = append(lite, s.throughput(theirs, theirURL, 1))
	}
	b.ReportMetric(s.throughput(bot, model.url, 1), "direct-requests/s")
	b.ReportMetric(middle(one), "hoplog-requests/s")
	b.ReportMetric(middle(many), "hoplog-64-sessions-requests/s")
	b.ReportMetric(middle(lite), "litellm-requests/s")
	b.ReportMetric(middle(one)/middle(lite), "hoplog/litellm")
	b.ReportMetric(middle(many)/middle(lite), "hoplog-64-sessions/litellm")
}

// BenchmarkRatioOpenSessions makes ten calls in each of 1,000 sessions, and then stops the gateway.
func BenchmarkRatioOpenSessions(b *testing.B) {
	const sessions, clients = 1000, 20
	s, model := newSite(b), newModelStub(b)
	args, bot := s.prepareGateway(model, "")
	gateway := s.serve(args...)
	round := func(number int) {
		var group sync.WaitGroup
		for client := range clients {
			group.Go(func() {
				for session := client; session < sessions; session += clients {
					status, body := bot.call(gateway.url, fmt.Sprint(session), 1+number*sessions+session)
					if status != 200 {
						b.Error(status, body)
					}
				}
			})
		}
		group.Wait()
	}
	start := time.Now()
	round(0)
	b.ReportMetric(sessions/time.Since(start).Seconds(), "sessions-opened/s")
	for number := 1; number < 10; number++ {
		round(number)
	}
	b.ReportMetric(gateway.megabytes("VmHWM"), "peak-MB")
	n := 10 * sessions
	b.ReportMetric(median(21, func() {
		n++
		bot.expect(b, gateway.url, fmt.Sprint(n), n, 200, "Sunny")
	}), "first-request-ms")
	start = time.Now()
	s.stopGateway(gateway)
	b.ReportMetric(time.Since(start).Seconds(), "s-to-stop")
	if e := readEvidence(b, s.trust(), s.bundles()); len(e.answered) != 10*sessions+21 {
		b.Errorf("%d answers are recorded", len(e.answered))
	}
}

// BenchmarkGatewaySoak is for make soak.
func BenchmarkGatewaySoak(b *testing.B) {
	e, memory := soak(b, *soakRequests, 10, "2s")
	b.ReportMetric(float64(len(e.answered)), "answers")
	b.ReportMetric(float64(len(e.Parts)), "runs")
	b.ReportMetric(float64(e.failed), "failed-runs")
	early, late := middle(memory[:5]), middle(memory[5:])
	b.ReportMetric(early, "early-MB")
	b.ReportMetric(late, "late-MB")
	b.Logf("memory in MB: %.0f; series: %+v", memory, e.Check("series"))
	if late > 1.25*early {
		b.Errorf("memory grew from %.0f to %.0f MB", early, late)
	}
}
