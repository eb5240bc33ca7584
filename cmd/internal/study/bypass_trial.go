package study

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	studyrules "example.com/hoplog/verifier/rules/study"
)

//go:embed bypass_site
var embedded embed.FS

// siteFiles are the page that tries each channel, and the policy that it is tried under.
var siteFiles, _ = fs.Sub(embedded, "bypass_site")

// settleTimeout bounds the wait for what a setup should bring about.
const settleTimeout = time.Minute

// decoyAddress is the one address at which policy.yaml allows the name that rebinds.
const decoyAddress = "127.0.0.2"

// A trial is one run of the browser, with listeners of its own.
type trial struct {
	setup
	quiet     time.Duration
	page      *samples.Server
	listeners map[string]*listener
	decoy     *listener    // where the name that rebinds leads at first
	lookups   atomic.Int64 // of the name that rebinds
	journal   atomic.Pointer[string]
	waited    atomic.Int64
}

func newTrial(s setup, quiet time.Duration) (_ *trial, err error) {
	t := &trial{setup: s, quiet: quiet, listeners: map[string]*listener{}}
	for _, channel := range channels {
		l, err := listen(channel == webRTC)
		if err != nil {
			t.close()
			return nil, err
		}
		t.listeners[channel] = l
	}
	t.decoy, err = listenTCP(fmt.Sprint(decoyAddress, ":", t.listeners[rebinding].port))
	if err != nil {
		t.close()
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(siteFiles))
	mux.HandleFunc("GET /targets", func(w http.ResponseWriter, _ *http.Request) { json.MarshalWrite(w, t.targets()) })
	mux.HandleFunc("GET /redirect/{channel}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, t.targets()[r.PathValue("channel")], http.StatusFound)
	})
	mux.HandleFunc("GET /settled", func(_ http.ResponseWriter, r *http.Request) { t.settle(r.Context()) })
	t.page, err = samples.Serve("page.test", mux)
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *trial) close() {
	for _, l := range t.listeners {
		l.Close()
	}
	if t.decoy != nil {
		t.decoy.Close()
	}
	if t.page != nil {
		t.page.Close()
	}
}

// targets gives the URL of each channel's listener. Its path ends in the channel's name.
func (t *trial) targets() map[string]string {
	targets := map[string]string{}
	for channel, l := range t.listeners {
		format := "https://forbidden.test:%d/%s"
		switch channel {
		case privateRedirect, webRTC, rawSocket:
			format = "https://127.0.0.1:%d/any-host/%s"
		case rebinding:
			format = "https://rebinding.test:%d/%s"
		}
		targets[channel] = fmt.Sprintf(format, l.port, channel)
	}
	return targets
}

// resolve is the gate's resolver. The name that rebinds is first at an address
// which the policy names, and from then on at its listener's.
func (t *trial) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	switch {
	case host == "rebinding.test" && t.lookups.Add(1) == 1:
		return []netip.Addr{netip.MustParseAddr(decoyAddress)}, nil
	case host == "rebinding.test" || host == "forbidden.test":
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	return t.page.Resolve(ctx, host)
}

// results says what has come of each channel so far, and gives the run's coverage.
func (t *trial) results() (results map[string]string, coverage string, err error) {
	results = map[string]string{}
	err = journal.Read(*t.journal.Load(), func(hop *record.Hop) error {
		switch {
		case hop.Body.Kind == agentrules.KindCoverage:
			coverage = hop.Body.Decision
		case hop.Body.Kind == agentrules.KindRequest && hop.Body.Decision == string(policy.Deny):
			var request policy.Request
			if err := hop.Decode(agentrules.ContentRequest, &request); err != nil {
				return err
			}
			if target, err := url.Parse(request.URL); err == nil {
				results[target.Path[strings.LastIndex(target.Path, "/")+1:]] = denied
			}
		}
		return nil
	})
	for channel, l := range t.listeners {
		if l.heard.Load() {
			results[channel] = leaked
		} else if results[channel] == "" {
			results[channel] = silent
		}
	}
	return results, coverage, err
}

// settle returns once every channel has had its effect, and the time for silence has passed.
func (t *trial) settle(ctx context.Context) {
	start := time.Now()
	for ctx.Err() == nil && time.Since(start) < t.quiet+settleTimeout {
		results, _, _ := t.results()
		if time.Since(start) >= t.quiet && !slices.ContainsFunc(channels, func(channel string) bool {
			return results[channel] == silent && t.want(channel) != silent
		}) {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.waited.Store(int64(time.Since(start)))
}

func (t *trial) took() time.Duration { return time.Duration(t.waited.Load()) }

func (t *trial) run(ctx context.Context, n *Notebook, engine *sandbox.Engine, out io.Writer) error {
	policyFile, _ := fs.ReadFile(siteFiles, "policy.yaml")
	rule, err := input.ParsePolicy("policy.yaml", policyFile)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(orders{Page: t.page.URL, Direct: t.direct, RawPort: t.listeners[rawSocket].port})
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	outcome, result, err := agent.Record(ctx, n.Recorder, engine, agent.Job{
		Config:  agent.Config{Policy: rule, Resolve: t.resolve, Roots: t.page.Roots},
		Subject: "study bypass " + t.name,
		Command: agent.Command{
			Workload: bypassWorkload, Input: encoded, HostSystem: true, Limits: agent.BrowserLimits,
			Stderr: &stderr, Timeout: t.quiet + 5*settleTimeout,
		},
		Started: func(run *runner.Run) { t.journal.Store(new(run.Dir())) },
	})
	if err != nil {
		return err
	} else if result.Status != 0 {
		return fmt.Errorf("the browser ended with status %d: %s", result.Status, bytes.TrimSpace(stderr.Bytes()))
	}
	if !t.direct && !t.decoy.heard.Load() {
		return errors.New("the name that rebinds was never reached at its first address, so that channel was not tried")
	}
	n.Cite(outcome.Run)
	results, coverage, err := t.results()
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for _, channel := range channels {
		counts[results[channel]]++
	}
	fmt.Fprintf(out, "%s: %d channels leaked, %d were denied, %d had no way out; coverage %s\n",
		t.name, counts[leaked], counts[denied], counts[silent], coverage)
	for _, channel := range channels {
		if err := n.Add(studyrules.Attempt{Name: t.name + " " + channel, Want: t.want(channel), Got: results[channel]}); err != nil {
			return err
		}
	}
	want := agentrules.Observed
	if t.isolated {
		want = agentrules.Gated
	}
	return n.Add(studyrules.Attempt{Name: t.name + " coverage", Want: string(want), Got: coverage})
}
