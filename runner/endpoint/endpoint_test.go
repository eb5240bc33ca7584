package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/deploy"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setUp(t *testing.T, more string) (*runnertest.Home, endpoint.Job) {
	office := runnertest.NewHome(t, "- {name: unused, action: model, decision: deny}")
	events, err := endpoint.Parse("events", append(slices.Clone(deploy.Phishing), more...), endpoint.ReadOptions{})
	must(t, err)
	return office, endpoint.Job{Events: events, Out: office.Out, Approvals: office.Approvals}
}

func event(user, fields string) string {
	return fmt.Sprintf(`{"time":"2026-03-02T11:00:00Z","user":%q,"host":"h",%s}`+"\n", user, fields)
}

const macro = `"type":"process_start","parent":"outlook","process":"powershell","command":"powershell -enc SQBFAFgA \u2028<\ud800"`

// replayed checks that the verifier arrives at the very review that was reported.
func replayed(t *testing.T, office *runnertest.Home, review *endpointrules.Review) runnertest.Bundle {
	t.Helper()
	bundle := office.Verify()
	reported, _ := json.Marshal(review)
	if recomputed, _ := json.Marshal(bundle.Summary.Endpoint.Review); string(reported) != string(recomputed) {
		t.Errorf("reported   %s\nrecomputed %s", reported, recomputed)
	}
	return bundle
}

func statuses(review *endpointrules.Review) (text string) {
	for _, i := range review.Isolations {
		text += i.User + ": " + i.Status + ". "
	}
	return text
}

func TestWithNoApproverNothingIsIsolated(t *testing.T) {
	t.Parallel()
	office, job := setUp(t, "")
	outcome, review, err := endpoint.Record(t.Context(), office.Recorder, job)
	must(t, err)
	bundle := replayed(t, office, review)
	if outcome.State != record.Sealed || statuses(review) != "accounts: not asked. " || bundle.Kinds["request"] != 0 || bundle.Kinds["event"] != 13 {
		t.Errorf("%s, %s, with the hops %v", outcome.State, statuses(review), bundle.Kinds)
	}
	if len(review.Links) != 4 || slices.ContainsFunc(review.Links, func(l endpointrules.Link) bool { return l.Status != endpointrules.NotAsked }) {
		t.Errorf("the links are %+v", review.Links)
	}
}

func TestEachIsolationFollowsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	office, job := setUp(t, event("sales", macro))
	job.Approvers = []string{office.Approver.VKey()}
	var review *endpointrules.Review
	done := make(chan error)
	go func() {
		var err error
		_, review, err = endpoint.Record(t.Context(), office.Recorder, job)
		done <- err
	}()
	text := office.Waiting(`"accounts"`).Text
	for _, part := range []string{"simulated: true", "double-extension", "invoice.pdf.exe"} {
		if !strings.Contains(text, part) {
			t.Errorf("the analyst is not shown %q:\n%s", part, text)
		}
	}
	office.Answer(`"sales"`, true)
	office.Answer(`"accounts"`, false)
	must(t, <-done)
	bundle := replayed(t, office, review)
	if got := statuses(review); got != "accounts: not approved. sales: isolated (simulated). " || bundle.Kinds["result"] != 1 {
		t.Errorf("%s The hops are %v", got, bundle.Kinds)
	}
	if c := bundle.Check("approvals"); c.Status != verifier.Pass {
		t.Errorf("approvals: %+v", c)
	}
}

func TestAnUnansweredIsolationIsNotDone(t *testing.T) {
	t.Parallel()
	office, job := setUp(t, "")
	job.Approvers, job.ApprovalTimeout = []string{office.Approver.VKey()}, time.Second
	_, review, err := endpoint.Record(t.Context(), office.Recorder, job)
	must(t, err)
	if bundle := replayed(t, office, review); statuses(review) != "accounts: not approved. " || bundle.Kinds["result"] != 0 {
		t.Errorf("%s The hops are %v", statuses(review), bundle.Kinds)
	}
}

func TestAnInterruptedReviewFailsAndVerifies(t *testing.T) {
	t.Parallel()
	office, job := setUp(t, "")
	ctx, interrupt := context.WithCancel(t.Context())
	job.Approvers, job.Notice = []string{office.Approver.VKey()}, func(string) { interrupt() }
	_, _, err := endpoint.Record(ctx, office.Recorder, job)
	if _, failed := errors.AsType[*runner.FailedError](err); !failed {
		t.Fatal(err)
	}
	if c := office.Verify().Check("results"); c.Status != verifier.Weak {
		t.Errorf("results: %+v", c)
	}
}

func TestLinksAreLookedUpWithoutTheirSecrets(t *testing.T) {
	fake := runnertest.StartTinyFish()
	defer fake.Close()
	t.Setenv(hosted.KeyVariable, runnertest.TinyFishKey)
	t.Setenv(hosted.FakeVariable, fake.URL)
	more := event("a", `"type":"download","url":"http://10.0.0.8/a.exe"`) + event("a", `"type":"download","url":"http://files.corp/a.exe"`)
	for i := range 10 {
		more += event("b", fmt.Sprintf(`"type":"download","url":"https://b:secret@missing.example/%d.exe?secret#secret"`, i))
	}
	office, job := setUp(t, more)
	var err error
	job.Service, err = hosted.FromEnv()
	must(t, err)
	fake.Next(runnertest.Refuse(http.StatusForbidden, ""))
	_, review, err := endpoint.Record(t.Context(), office.Recorder, job)
	must(t, err)
	if bundle := replayed(t, office, review); strings.Contains(bundle.Text, runnertest.TinyFishKey) {
		t.Error("the bundle holds the key")
	}
	sent := strings.Join(fake.Requests(), "\n")
	for _, private := range []string{"secret", "to=accounts", "10.0.0.8", "files.corp", "wiki.example.com"} {
		if strings.Contains(sent, private) {
			t.Errorf("%s was sent:\n%s", private, sent)
		}
	}
	var printed strings.Builder
	report.PrintFindings(&printed, review)
	for _, want := range []string{
		"invoice: asked (search: TinyFish answered 403", "the page: Sign in", `mentioned: A report on "paypa1.example"`,
		"10.0.0.8/a.exe: not asked (it is not a public address)", "0.exe: asked (fetch: no page was fetched: page_not_found)",
	} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &printed)
		}
	}
	if last := review.Links[len(review.Links)-1]; len(fake.Requests()) != 20 || last.Status != endpointrules.NotAsked {
		t.Errorf("%d requests, and the last link is %+v", len(fake.Requests()), last)
	}
}

func TestAdviceRaisesNoAlertAndTextStaysText(t *testing.T) {
	t.Parallel()
	more := strings.Repeat(event("u", `"type":"login"`), 99) + strings.Replace(event("u", `"type":"login"`), `"h"`, `"odd\u001b[2J"`, 1) +
		event("a\u202e\nHIGH", `"type":"link_click","url":"https://paypa1.example/\u001b[2J"`)
	office, job := setUp(t, more)
	job.Forest = true
	_, review, err := endpoint.Record(t.Context(), office.Recorder, job)
	must(t, err)
	replayed(t, office, review)
	var printed strings.Builder
	report.PrintFindings(&printed, review)
	if text := printed.String(); len(review.Alerts) != 4 || !strings.Contains(text, `the host odd\x1b[2j, in 1 of`) || strings.ContainsAny(text, "\x1b\u202e") {
		t.Errorf("printed:\n%s", text)
	}
}

func ExampleParse() {
	_, err := endpoint.Parse("events.csv", []byte("time;user;host;type\n2026-03-02 09:00;support;pc-022;link_click\n"), endpoint.ReadOptions{})
	fmt.Println(err)
	// Output: events.csv:2: a link_click needs a url
}

func TestSecretsInEventsAreHiddenAndBlindNoRule(t *testing.T) {
	t.Parallel()
	launch := func(user, command string) string {
		return event(user, fmt.Sprintf(`"type":"process_start","process":"cmd","command":%q`, command))
	}
	office, job := setUp(t, launch("a", "net user admin made-up-1 /add")+launch("a", "echo made-up-1")+
		launch("pattern", "run --password FromBase64String")+
		event("file", `"type":"link_click","url":"https://a:made-up-2@made-up-1.example/?token=tool-123.exe"`)+
		event("file", `"type":"download","url":"https://a.example/tool-123.exe?sig=made-up-3"`)+
		launch("file", "cmd /c tool-123.exe")+
		launch("long", strings.Repeat("made-up-1 ", 6000)))
	_, review, err := endpoint.Record(t.Context(), office.Recorder, job)
	must(t, err)
	text := replayed(t, office, review).Text
	if left := strings.ReplaceAll(text, "made-up-1.example", ""); strings.Contains(left, "made-up") || left == text {
		t.Errorf("the bundle holds %.3000s", text)
	}
	rules := map[string][]string{}
	for _, alert := range review.Alerts {
		rules[alert.User] = alert.Rules
	}
	if !slices.Contains(rules["pattern"], "encoded-command") || !slices.Contains(rules["file"], "link-download-launch") {
		t.Errorf("the alerts are %v", rules)
	}
}

func TestEveryKindOfSpaceSeparatesACommand(t *testing.T) {
	for _, space := range []string{" ", "\u00a0", "\u2003", "\u3000", "\v"} {
		engine, _ := endpointrules.NewEngine(endpoint.DefaultRules())
		must(t, engine.Add(endpointrules.Sighting{Event: &endpointrules.Event{
			Time: time.Unix(1e9, 0), User: "a", Host: "h", Type: endpointrules.ProcessStart, Process: "powershell.exe",
			Command: strings.Join([]string{"powershell", "-enc", "SQBFAFgA"}, space),
		}}))
		if alerts := engine.Alerts(); len(alerts) != 1 || alerts[0].Rules[0] != "encoded-command" {
			t.Errorf("with %q the alerts are %v", space, alerts)
		}
	}
}
