//go:build long && linux

package systemtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	s3log "example.com/hoplog/log/s3"
)

// A load is clients that call as fast as they can, each call with a number of its own.
type load struct {
	target   atomic.Pointer[string]
	next     atomic.Int64
	count    atomic.Int64 // of the answers
	stopping atomic.Bool
	clients  sync.WaitGroup

	mu       sync.Mutex
	answered []int
	refused  map[int]int // by status
}

func startLoad(c caller, url string, clients, sessions int) *load {
	l := &load{refused: map[int]int{}}
	l.target.Store(&url)
	for client := range clients {
		l.clients.Go(func() {
			for !l.stopping.Load() {
				l.callOnce(c, fmt.Sprint("s", client%sessions))
			}
		})
	}
	return l
}

func (l *load) callOnce(c caller, session string) {
	n := int(l.next.Add(1))
	status, _ := c.call(*l.target.Load(), session, n)
	if status == 0 {
		time.Sleep(20 * time.Millisecond) // the gateway is down
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if status != 200 {
		l.refused[status]++
		return
	}
	l.answered = append(l.answered, n)
	l.count.Add(1)
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.clients.Wait()
}

func (l *load) await(s *site, answers int) {
	s.eventually("the load has its answers", func() bool { return l.count.Load() >= int64(answers) })
}

// holdTo demands that each answered call has its reply in the evidence, and
// that nothing was sent unrecorded or twice.
func (l *load) holdTo(t testing.TB, e evidence, model *modelStub) {
	t.Helper()
	for _, n := range l.answered {
		if !e.answered[n] {
			t.Fatalf("call %d was answered, and its reply is in no bundle", n)
		}
	}
	for n, times := range model.heard {
		if times > 1 || !e.requested[n] {
			t.Fatalf("call %d was sent %d times, and is recorded: %t", n, times, e.requested[n])
		}
	}
	if len(l.refused) > 0 {
		t.Errorf("calls were refused, by status: %v", l.refused)
	}
}

// soak kills a gateway during the first half of a load. It returns the gateway's
// memory, in MB, at ten moments of the second half.
func soak(t testing.TB, requests, kills int, rotate string) (e evidence, memory []float64) {
	s, model := newSite(t), newModelStub(t)
	args, bot := s.prepareGateway(model, "max_calls: 100000000", "--rotate", rotate)
	gateway := s.serve(args...)
	l := startLoad(bot, gateway.url, 64, 8)
	defer l.stop()
	for kill := 1; kill <= kills; kill++ {
		l.await(s, requests/2*kill/kills)
		gateway.end(syscall.SIGKILL)
		gateway = s.serve(args...)
		l.target.Store(&gateway.url)
	}
	for sample := 1; sample <= 10; sample++ {
		l.await(s, requests/2+requests/2*sample/10)
		memory = append(memory, gateway.megabytes("VmRSS"))
	}
	l.stop()
	s.stopGateway(gateway)
	e = readEvidence(t, s.trust(), s.bundles())
	l.holdTo(t, e, model)
	if e.failed < kills || e.failed == len(e.Parts) {
		t.Errorf("%d of %d runs failed", e.failed, len(e.Parts))
	}
	return e, memory
}

// megabytes returns a line of the process's status.
func (p *process) megabytes(name string) (kilobytes float64) {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))
	_, rest, _ := strings.Cut(string(status), name+":")
	must(fmt.Sscan(rest, &kilobytes))
	return kilobytes * 1024 / 1e6
}

func TestLongKillsUnderLoadLoseNoAnsweredRequest(t *testing.T) { soak(t, 6000, 4, "200ms") }

func TestLongAGatewayWhoseLogIsAway(t *testing.T) {
	s, model := newSite(t), newModelStub(t)
	server := s.serve("log", "serve")
	log := s.tap(server.url)
	args, bot := s.prepareGateway(model, "", "--log", log.url, "--backlog", "6", "--wait", "5s")
	gateway := s.serve(args...)
	bot.expect(t, gateway.url, "a", 1, 200, "Sunny")
	s.eventually("the log has caught up", func() bool {
		_, metrics := get(gateway.url + "/metrics")
		return strings.Contains(metrics, "hoplog_gateway_backlog_hops 0\n")
	})

	log.point()
	healthIs := func(want int) func() bool {
		return func() bool { status, _ := get(gateway.url + "/healthz"); return status == want }
	}
	s.eventually("the gateway knows", healthIs(503))
	for n := 2; n <= 4; n++ {
		bot.expect(t, gateway.url, "a", n, 200, "Sunny")
	}
	bot.expect(t, gateway.url, "a", 5, 503, "too far behind")
	bot.expect(t, gateway.url, "b", 6, 503, "the log is away")

	log.point(server.url)
	s.eventually("the gateway is well", healthIs(200))
	bot.expect(t, gateway.url, "b", 7, 200, "Sunny")

	// A stop while the log is away still seals, and leaves the bundles to the next start.
	log.point()
	if status := gateway.end(syscall.SIGTERM); status != 2 ||
		!strings.Contains(gateway.said(), "Nothing is lost") {
		t.Errorf("the gateway ended with %d:\n%s", status, gateway.said())
	}
	log.point(server.url)
	s.stopGateway(s.serve(args...))
	e := readEvidence(t, s.trust(), s.bundles())
	if len(e.answered) != 5 || len(model.heard) != 5 || e.failed != 0 {
		t.Errorf("the model heard %v, the bundles answer %v, and %d runs failed", model.heard, e.answered,
			e.failed)
	}
}

func TestLongARotatingStreamWaitsForItsLogAndOutlivesAKill(t *testing.T) {
	s := newSite(t)
	server := s.serve("log", "serve")
	log := s.tap(server.url)
	args := []string{"record", "--events", "-", "--idle", "50ms", "--out", "bundles", "--log", log.url,
		"--wait", "1s"}
	stream := s.start(hoplog(), args...)
	fmt.Fprintln(stream.stdin, `{"n":1}`)
	s.eventually("the first run has its bundle", func() bool { return len(s.bundles()) == 1 })
	log.point()
	s.eventually("it knows", func() bool { return strings.Contains(stream.said(), "the log is away") })
	fmt.Fprintln(stream.stdin, `{"n":2}`)
	log.point(server.url)
	s.eventually("the second run has its bundle", func() bool { return len(s.bundles()) == 2 })
	stream.end(syscall.SIGKILL)

	stream = s.start(hoplog(), append(args, "--idle", "1h")...)
	fmt.Fprintln(stream.stdin, `{"n":3}`)
	s.eventually("the third run is open", func() bool { return strings.Contains(stream.said(), "part=3") })
	stream.end(syscall.SIGKILL)
	stream = s.start(hoplog(), args...)
	stream.stdin.Close()
	if stream.wait() != 0 {
		t.Fatal(stream.said())
	}
	e := readEvidence(t, s.trust(), s.bundles())
	if len(e.Parts) != 3 || e.failed != 1 || !strings.Contains(e.Parts[1].Check("results").Detail, "1 event") {
		t.Errorf("%d of %d runs failed, and the second is %+v", e.failed, len(e.Parts),
			e.Parts[1].Check("results"))
	}
}

func TestLongAGatewaysDiskFills(t *testing.T) {
	d := newDisk(t)
	resize := func(size string) { must(0, syscall.Mount("", d.dir, "", syscall.MS_REMOUNT, "size="+size)) }
	resize("256m")
	s, model := newSiteIn(t, d.path("home")), newModelStub(t)
	args, bot := s.prepareGateway(model, "max_calls: 1000000", "--wait", "2s")
	gateway := s.serve(args...)
	l := startLoad(bot, gateway.url, 8, 2)
	defer l.stop()
	l.await(s, 50)

	// The disk fills at once, so that writes fail before the gateway has looked.
	resize("16m")
	d.fill(0)
	s.eventually("the gateway knows", func() bool {
		status, why := get(gateway.url + "/healthz")
		return status == 503 && strings.Contains(why, "disk is full")
	})
	bot.expect(t, gateway.url, "s0", 1<<30, 503, "disk is full")
	d.empty()
	resize("256m")
	l.await(s, int(l.count.Load())+50)
	l.stop()
	s.stopGateway(gateway)
	delete(l.refused, 503)
	l.holdTo(t, readEvidence(t, s.trust(), s.bundles()), model)
}

func TestLongTwoGatewaysShareALogAndAnArchive(t *testing.T) {
	operator, model := newSite(t), newModelStub(t)
	operator.startS3()
	sites := []*site{newSite(t), newSite(t)}
	recorders := sites[0].recorder.VKey() + "\n" + sites[1].recorder.VKey() + "\n"
	must(0, os.WriteFile(operator.home.RecordersFile(), []byte(recorders), 0o600))
	operator.requireWitness(operator.serve(operator.witness...).url)
	shared := []string{
		"--log", operator.serve("log", "serve").url, "--trust", operator.home.TrustFile(),
		"--archive", "s3://evidence/runs", "--rotate", "300ms",
	}
	const budget = 400
	args, _ := sites[1].prepareGateway(model, fmt.Sprint("max_calls: ", budget), shared...)
	_, bot := sites[0].prepareGateway(model, fmt.Sprint("max_calls: ", budget), shared...)
	tokens := must(os.ReadFile(sites[0].home.Path("gateway", "tokens.json")))
	must(0, os.WriteFile(sites[1].home.Path("gateway", "tokens.json"), tokens, 0o600))
	first, second := sites[0].serve(args...), sites[1].serve(args...)

	l := startLoad(bot, first.url, 4, 2)
	defer l.stop()
	l.await(operator, budget/4)
	l.target.Store(&second.url)
	first.end(syscall.SIGKILL)
	usedUp := func(gateway *process) func() bool {
		return func() bool {
			_, metrics := get(gateway.url + "/metrics")
			return !strings.Contains(metrics, "hoplog_gateway_denials_total 0\n")
		}
	}
	operator.eventually("the second has spent its budget", usedUp(second))
	first = sites[0].serve(args...)
	l.target.Store(&first.url)
	operator.eventually("the first has spent the rest of its own", usedUp(first))
	l.stop()
	sites[0].stopGateway(first)
	sites[1].stopGateway(second)

	bundles := slices.Concat(sites[0].bundles(), sites[1].bundles())
	e := readEvidence(t, operator.trust(), bundles)
	delete(l.refused, 400)
	l.holdTo(t, e, model)
	// Each gateway has the whole budget. The kill may have lost the calls under way.
	if sent := len(model.heard); sent > 2*budget || sent < 2*budget-4 {
		t.Errorf("%d calls were sent", sent)
	}
	store := s3.NewFromConfig(must(config.LoadDefaultConfig(operator.ctx)), s3log.Options)
	for _, bundle := range bundles {
		prefix := "runs/" + strings.TrimSuffix(filepath.Base(bundle), ".hoplog")
		listed := must(store.ListObjectsV2(operator.ctx,
			&s3.ListObjectsV2Input{Bucket: aws.String("evidence"), Prefix: &prefix}))
		if len(listed.Contents) == 0 {
			t.Errorf("the archive lacks %s", prefix)
		}
	}
	operator.run(0, "audit", shared[1], "--trust", operator.home.TrustFile())
}
