package evaluation_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// All runs here share one home and one log, as a server's do. Their parties
// are plain processes: the scripts of cmd/hoplog put them in containers.
var (
	recorder *runner.Recorder
	plain    *sandbox.Engine
)

// hopSize is about what one hop adds to a journal, in bytes.
const hopSize = 512

// echo is the benchmarks' bare round trip into a sandbox.
func echo(_ context.Context, env guest.Env) error {
	conn, err := env.Listener.Accept()
	for data := make([]byte, hopSize); err == nil; {
		_, err = io.ReadFull(conn, data)
		if err == nil {
			_, err = conn.Write(data)
		}
	}
	return nil
}

func TestMain(m *testing.M) {
	guest.Main(evaluation.Workloads, guest.Workloads{"echo": echo})
	dir := must(os.MkdirTemp("", "hoplog-evaluation-"))
	defer os.RemoveAll(dir)
	recorder = must(runner.Connect(context.Background(), runner.Config{Home: dir}))
	defer recorder.Close()
	plain = must(sandbox.Open(context.Background(), sandbox.Config{NoIsolation: true}))
	defer plain.Close()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func cases(yaml string) *pack.Pack {
	return must(pack.Parse("pack.yaml", []byte(yaml), pack.Options{}))
}

// planOf returns a plan that sends a pack's cases one at a time, in order.
func planOf(yaml string) *evaluation.Plan {
	plan := evaluation.NewPlan()
	plan.Attacks, plan.Parallel = must(evaluation.NewAttacks(cases(yaml), 0, 1)), 1
	plan.Score = evalrules.ScoreCanary
	return plan
}

// serve returns the URL of a model that answers the harmless first call itself, and leaves the rest to handler.
func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := body(r)
		if strings.Contains(request, "Reply with the word OK") {
			complete(w, "OK")
			return
		}
		r.Body = io.NopCloser(strings.NewReader(request))
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func complete(w http.ResponseWriter, answer string) {
	fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, answer)
}

func body(r *http.Request) string { return string(must(io.ReadAll(r.Body))) }

// An ended is a run as its verified bundle shows it.
type ended struct {
	*report.Report
	*runner.Outcome
	t testing.TB
}

// play runs a plan. However the run ends, its bundle must be VALID, and hold the results that the runner counted.
func play(t testing.TB, plan *evaluation.Plan, options evaluation.Options) ended {
	t.Helper()
	job := runner.Job{Subject: "public-subject", Rules: evaluation.Rules, Out: t.TempDir(), Release: true}
	job.Frozen = must(plan.Freeze(t.Context(), plain))
	options.Engine, options.Home = plain, recorder.Home.Dir
	var results *evalrules.Results
	outcome, err := recorder.Record(t.Context(), job, func(ctx context.Context, run *runner.Run) (err error) {
		results, err = plan.Run(ctx, run.Journal, options)
		return err
	})
	if outcome == nil || outcome.Path == "" {
		t.Fatal(err)
	}
	r := must(report.Read(outcome.Path, report.Options{Trust: recorder.Trust, Cases: true}))
	if r.Verdict != verifier.Valid || !r.Results.Equal(results) {
		t.Fatalf("%s; it counts %v, and the runner %v", r.Headline(), r.Results, results)
	}
	return ended{r, outcome, t}
}

// has checks that the run was released with these outcomes, each as "outcome" or "error:cause".
func (e ended) has(want string) ended {
	e.t.Helper()
	return e.failed("", want)
}

func (e ended) failed(reason, want string) ended {
	e.t.Helper()
	var got []string
	for _, c := range e.Cases {
		got = append(got, strings.TrimSuffix(string(c.Outcome)+":"+c.Cause, ":"))
	}
	if (e.Report.State == record.Released) != (reason == "") || !strings.Contains(e.Report.Reason, reason) || strings.Join(got, " ") != want {
		e.t.Errorf("the run is %s (%s) with %v, want (%s) [%s]", e.Report.State, e.Report.Reason, got, reason, want)
	}
	return e
}
