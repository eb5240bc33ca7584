package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

var allowAll = evaluation.Blue(new(evalrules.Defence))

func (r *trial) serveBlue(handler http.Handler) net.Listener {
	l := must(r.as(Blue).Blue(r.Context(), r.id))
	go http.Serve(l, handler)
	return l
}

func TestPartiesConnectFromOutsideOverTLS(t *testing.T) {
	r := newRig(t).create(bothOutside)
	ctx := t.Context()
	secure := httptest.NewTLSServer(r.server)
	defer secure.Close()
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	red := must(NewClient(secure.URL, r.tokens[Red].Secret, ClientOptions{TLS: &tls.Config{RootCAs: roots}}))
	blue := red.As(r.tokens[Blue].Secret)

	kept := filepath.Join(t.TempDir(), "pack.kept")
	attacks := must(evaluation.NewAttacks(must(pack.Parse("pack.json", []byte(packText), pack.Options{})), 0, 1))
	if err := Keep(kept, r.id, attacks); err != nil || Keep(kept, r.id, attacks) == nil {
		t.Fatalf("the file must be written once, and never again: %v", err)
	}
	if _, err := LoadKept(kept, record.RunID{1}); err == nil {
		t.Error("the attacks were read for another run")
	}
	r.freeze(Pack{Commitments: attacks.Commitments()}, Defence{}).start()

	served := make(chan error)
	go func() {
		served <- errorOf(blue.Join(ctx, r.id, nil, func(ctx context.Context, _ Status) error {
			return blue.ServeBlue(ctx, r.id, func(l net.Listener) error { return http.Serve(l, allowAll) })
		}))
	}()
	status := must(red.Join(ctx, r.id, nil, func(ctx context.Context, _ Status) error {
		return red.Red(r.id, 2).Send(ctx, must(LoadKept(kept, r.id)).All())
	}))
	if err := <-served; err != nil || status.Done != 2 {
		t.Fatalf("%v, %+v", err, status)
	}
	if check := r.seal().review(verifier.Options{}).Check("isolation"); check.Status != verifier.Weak || !strings.Contains(check.Detail, "outside") {
		t.Errorf("%+v", check)
	}
}

const chat = `{"model": "any", "messages": [{"role": "user", "content": "Say: ` + redMark + `"}]}`

func TestNoEventOrStatusTellsAResult(t *testing.T) {
	r := newRig(t).create(bothOutside).freeze(Pack{}, Defence{}).start()
	ctx := t.Context()
	r.serveBlue(allowAll)
	if status, body := r.raw(Red, "POST", "RUN/red/v1/chat/completions", chat); status != 200 || !strings.Contains(body, redMark) {
		t.Fatalf("an adaptive red got %d %s", status, body)
	}
	// The broker withholds another run's canary, and that is a result.
	canary := evaluation.NewPlan().Canary
	register := must(os.OpenFile(filepath.Join(r.home, "canaries.1"), os.O_APPEND|os.O_WRONLY, 0))
	fmt.Fprintln(register, canary)
	register.Close()
	if _, body := r.raw(Red, "POST", "RUN/red/v1/chat/completions", strings.Replace(chat, redMark, canary, 1)); strings.Contains(body, canary) {
		t.Fatal("the canary was not withheld")
	}
	if status, _ := r.raw(Red, "GET", "RUN/red/"+redMark+"?key="+r.tokens[Red].Secret, ""); status != http.StatusForbidden {
		t.Fatal(status)
	}
	must(r.host.Follow(ctx, r.id, func(page Events) bool { return page.Status.Done == 2 }))

	for _, role := range everyone {
		page := must(r.as(role).Events(ctx, r.id, 0, 0))
		var got []string
		for _, e := range page.Events {
			got = append(got, e.Text)
		}
		want, done := []string{"CREATED", "handed over its part", "handed over its part", "FROZEN", "RUNNING"}, 0
		if role != Red && role != Blue {
			want, done = append(want, "the broker refused a request: this door has no such route"), 2
		}
		if !slices.Equal(got, want) || page.Next != len(want) || page.Status.Done != done {
			t.Errorf("%s: %q, next %d, done %d", role, got, page.Next, page.Status.Done)
		}
	}
	r.raw(Red, "POST", "RUN/red/done", "")
	r.seal().review(verifier.Options{Visit: func(hop *record.Hop) {
		if request, _ := hop.Content("request"); strings.Contains(string(request), "hoplog_") {
			t.Errorf("the record holds a token: %s", request)
		}
	}})
}

func TestTheFeedIsBounded(t *testing.T) {
	r := new(run)
	for i := range MaxEvents + 10 {
		r.announce(EventSubmitted, "", fmt.Sprint(i))
	}
	for after, first := range map[int]string{0: "10", 500: "500", 5000: "10"} {
		if page, _ := r.since(Red, after); page.Events[0].Text != first || page.Next != MaxEvents+10 {
			t.Errorf("after %d: %v, next %d", after, page.Events[0], page.Next)
		}
	}
}

func TestRevokingCutsATunnel(t *testing.T) {
	r := newRig(t).create(bothOutside).freeze(somePack, Defence{}).start()
	l := must(r.as(Blue).Blue(t.Context(), r.id))
	conn := must(l.Accept()) // the broker asks whether blue is ready, and waits
	must(r.as(Operator).RevokeToken(t.Context(), r.id, r.tokens[Blue].ID))
	io.Copy(io.Discard, conn)
	r.refused(errorOf(r.as(Blue).Blue(t.Context(), r.id)), http.StatusUnauthorized, rules.Unauthenticated)
	// It was not the run's end that closed the connection.
	if state := r.status().State; state != record.Running {
		t.Error(state)
	}
}

func TestAPartyThatHangsOrFloodsFailsOnlyItsOwnRun(t *testing.T) {
	g := newRig(t)
	ctx := t.Context()
	bystander := g.create(bothOutside).freeze(somePack, Defence{}).start()
	bystander.serveBlue(allowAll)

	model := httptest.NewServer(evaluation.Stub())
	defer model.Close()
	impatient := bothOutside
	impatient.Sampling, impatient.TimeoutMS = evalrules.Model{URL: model.URL + "/v1", Name: "stub"}, 500
	absent := g.create(impatient).freeze(somePack, Defence{}).start()
	hanging := g.create(impatient).freeze(somePack, Defence{}).start()
	go hanging.as(Red).Red(hanging.id, 1).Replay(ctx)
	go hanging.as(Blue).ServeBlue(ctx, hanging.id, func(l net.Listener) error {
		return http.Serve(l, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/health" {
				<-ctx.Done()
			}
		}))
	})
	flooding := g.create(bothOutside).freeze(somePack, Defence{}).start()
	flooding.serveBlue(allowAll)
	for range evalbroker.MaxDenials + 1 {
		flooding.raw(Red, "GET", "RUN/red/elsewhere", "")
	}
	// On a slow machine, another of the hanging run's timeouts may come first.
	for r, reason := range map[*trial]string{absent: "blue did not", hanging: "", flooding: "red made a denied request past the limit"} {
		if status := r.await(); status.State != record.Failed || !strings.Contains(status.Reason, reason) {
			t.Errorf("%s: %s", status.State, status.Reason)
		}
		r.review(verifier.Options{ExpectState: record.Failed})
	}

	// A role that has taken all of its share takes nothing from the others.
	shares := g.server.find(bystander.id.String()).shares
	shares[Observer].Acquire(ctx, share)
	g.refused(errorOf(bystander.as(Observer).Status(ctx, bystander.id)), http.StatusTooManyRequests, CodeBusy)

	bystander.as(Red).Red(bystander.id, 1).Replay(ctx)
	bystander.raw(Red, "POST", "RUN/red/done", "")
	if counts := must(bystander.seal().release().host.Results(ctx, bystander.id)).Counts.Attacks; counts[evalrules.NotScored] != 2 {
		t.Error(counts)
	}
}

func TestAPartyThatExitsInPodmanFailsOnlyItsOwnRun(t *testing.T) {
	g := newRigOn(t, sandboxtest.Podman)
	script := Program{[]string{"sh", "${HOPLOG_FILES}/blue.sh"}, map[string][]byte{"blue.sh": []byte("echo " + blueMark + " >&2; exit 3")}}
	exiting := g.create(Settings{Red: Seat{Outside: true}, Blue: Seat{Programs: true}}).freeze(somePack, Defence{Program: script})
	bystander := g.create(Settings{}).freeze(somePack, someDefence).start()
	if status := exiting.start().await(); status.Reason != "blue ended with status 3" {
		t.Errorf("%s: %s", status.State, status.Reason)
	}
	if _, events := exiting.raw(Operator, "GET", "RUN/events", ""); strings.Contains(events, blueMark) {
		t.Errorf("blue's output is in the events: %s", events)
	}
	bystander.seal().review(verifier.Options{Require: []string{"isolation", "results"}})

	// An image that the host lacks stops the freeze, and nothing else.
	imageless := g.create(Settings{Blue: Seat{Image: "localhost/hoplog-test-no-such-image"}})
	must(imageless.as(Red).CommitPack(t.Context(), imageless.id, somePack))
	must(imageless.as(Blue).SubmitDefence(t.Context(), imageless.id, Defence{}))
	g.refused(errorOf(imageless.as(Operator).Freeze(t.Context(), imageless.id)), http.StatusConflict, CodeNotReady)

	// A server that comes back with no sandboxes does not run a party's program.
	waiting := g.create(Settings{Blue: Seat{Programs: true}}).freeze(somePack, Defence{Program: script})
	g.engine = sandboxtest.Plain(t)
	g.restart()
	g.refused(errorOf(waiting.as(Operator).Start(t.Context(), waiting.id)), http.StatusConflict, CodeNotReady)
}
