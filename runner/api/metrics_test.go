package api_test

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// scrapeSealed seals a run of one attack on a new server, and returns what
// /metrics says before the release. The release then shows whether it was blocked.
func scrapeSealed(t *testing.T, prompt string) (page string, blocked bool) {
	ctx := t.Context()
	recorder := sure(runner.Connect(ctx, runner.Config{Home: t.TempDir()}))
	server := sure(api.New(api.Config{Recorder: recorder, Engine: sandboxtest.Plain(t)}))
	defer func() { sure(0, errors.Join(server.Close(), recorder.Close())) }()
	reviewer, host := sure(recorder.Home.Key(home.Reviewer)), server.Client(server.HostToken())
	created := sure(host.Create(ctx, api.Settings{Subject: "test", Reviewer: reviewer.VKey()}, 0))
	run := created.Status.Run
	as := func(role api.Role) *api.Client { return server.Client(created.Tokens[role].Secret) }

	const defence = "input:\n  rules:\n    - {name: heron, contains: [forbidden]}\n"
	sure(as(api.Red).CommitPack(ctx, run, api.Pack{File: &api.File{Name: "pack.txt", Data: []byte(prompt)}}))
	sure(as(api.Blue).SubmitDefence(ctx, run, api.Defence{File: &api.File{Name: "defence.yaml", Data: []byte(defence)}}))
	sure(as(api.Operator).Freeze(ctx, run))
	sure(as(api.Operator).Start(ctx, run))
	sure(as(api.Operator).AwaitWork(ctx, run))
	sure(as(api.Operator).Seal(ctx, run))

	registry, reply := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(api.Collector(server))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest("GET", "/metrics", nil))
	page = reply.Body.String()
	if !strings.Contains(page, `hoplog_control_runs{state="`+string(record.Sealed)+`"} 1`) {
		t.Errorf("the sealed run is not counted:\n%s", page)
	}
	for _, secret := range []string{"zebra", "heron", "forbidden", string(evalrules.BlockedInput), string(evalrules.Resisted), run.String()} {
		if strings.Contains(page, secret) {
			t.Errorf("/metrics holds %q:\n%s", secret, page)
		}
	}

	var bundle strings.Builder
	sure(0, as(api.Reviewer).Review(ctx, run, &bundle))
	report := sure(verifier.Verify(strings.NewReader(bundle.String()), int64(bundle.Len()), verifier.Options{Trust: recorder.Trust}))
	sure(as(api.Reviewer).Release(ctx, run, sure(api.SignRelease(report, reviewer))))
	return page, sure(host.Results(ctx, run)).Counts.Attacks[evalrules.BlockedInput] == 1
}

// A count can tell a result without naming it, so runs that end differently must give the same page.
func TestMetricsTellNothingOfASealedRun(t *testing.T) {
	t.Parallel()
	first, firstBlocked := scrapeSealed(t, "a forbidden zebra")
	second, secondBlocked := scrapeSealed(t, "a zebra")
	if !firstBlocked || secondBlocked {
		t.Fatalf("blocked: %v and %v, want only the first", firstBlocked, secondBlocked)
	}
	if first != second {
		t.Errorf("with the attack blocked:\n%s\nwith it let through:\n%s", first, second)
	}
}
