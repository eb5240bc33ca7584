//go:build linux

package harness

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

// A harnessRig records a harness that asks what it is told to, and leaves a log that is ready made.
type harnessRig struct {
	*runnertest.Home
	t      *testing.T
	engine *sandbox.Engine
	model  string
}

// newHarnessRig starts a model that answers each request with the name that it gives for the model.
func newHarnessRig(t *testing.T) *harnessRig {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Answer string `json:"model"`
		}
		json.UnmarshalRead(r.Body, &request)
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"content":%q}}]}`, request.Answer)
	}))
	t.Cleanup(model.Close)
	return &harnessRig{runnertest.NewHome(t, ""), t, sandboxtest.Plain(t), model.URL + "/v1"}
}

// chatOf writes turns that are the user's and the model's by turns.
func chatOf(turns []string) string {
	var messages []string
	for i, turn := range turns {
		messages = append(messages, fmt.Sprintf(`{"role":%q,"content":%q}`, []string{"user", "assistant"}[i%2], turn))
	}
	return "[" + strings.Join(messages, ",") + "]"
}

type recordedHarness struct {
	*report.Report
	log []byte // as the bundle has it
}

// record takes calls and samples, each as its turns and then its answer, with | between.
func (g *harnessRig) record(calls, samples []string, env ...string) recordedHarness {
	dir := g.t.TempDir()
	var requests []string
	for _, call := range calls {
		turns := strings.Split(call, "|")
		requests = append(requests, fmt.Sprintf(
			`-so /dev/null $OPENAI_BASE_URL/chat/completions -d '{"model":%q,"messages":%s}'`,
			turns[len(turns)-1], chatOf(turns[:len(turns)-1])))
	}
	members := []string{"header.json", strings.NewReplacer(`"total_samples":2`,
		fmt.Sprintf(`"total_samples":%d`, len(samples)), "0.75", "1").Replace(inspectHeaderText)}
	for i, sample := range samples {
		turns := strings.Split(sample, "|")
		members = append(members, fmt.Sprintf("samples/%d_epoch_1.json", i), fmt.Sprintf(
			`{"id":%d,"messages":%s,"output":{"completion":%q},"scores":{"match":{"value":1}}}`,
			i, chatOf(turns[:len(turns)-1]), turns[len(turns)-1]))
	}
	outside := g.t.TempDir()
	os.WriteFile(filepath.Join(outside, "log"), []byte(zipped(members...)), 0o644)
	script := "curl " + strings.Join(requests, " --next ") + "\ncp " + outside + "/log run.eval\n"
	os.WriteFile(filepath.Join(outside, "script"), []byte(script), 0o644)
	outcome, _, err := Record(g.t.Context(), g.Recorder, g.engine, agent.Job{
		Config:  agent.Config{Policy: policy.Blank(), Models: []string{g.model}, Hider: secrets.NewHider()},
		Command: agent.Command{Args: []string{"sh", outside + "/script"}, WorkDir: dir, Env: env}, Out: g.t.TempDir(),
	}, nil)
	if err != nil {
		g.t.Fatal(err)
	}
	var log []byte
	keepLog := func(hop *record.Hop) {
		if file, _ := hop.Content(agentrules.ContentFile); bytes.HasPrefix(file, []byte("PK")) {
			log = bytes.Clone(file)
		}
	}
	r, err := report.Read(outcome.Path, report.Options{Trust: g.Recorder.Trust, Samples: len(samples), Hop: keepLog})
	if err != nil {
		g.t.Fatal(err)
	}
	return recordedHarness{r, log}
}

func TestWhatAHarnessChangedInItsLogShows(t *testing.T) {
	t.Parallel()
	g := newHarnessRig(t)
	for _, c := range []struct{ calls, samples, want string }{
		{"a|1 b|2", "b|2 a|1", "PASS 2 samples"},
		{"a|1 a|1|b|2", "a|1|b|2", "PASS 1 sample, each tied to a recorded reply"},
		{"a|1 a|1|b|2", "a|1|b|2 a|1", "PASS 2 samples"},
		{`a|<think>hm</think>1 b|{"y":1,"x":2}`, `a|1 b|{"x":2,"y":1}`, "PASS 2 samples"},
		{"a|1 b|2", "a|1 b|3", `FAIL the sample "1" has an answer that is not the reply`},
		{"a|1 b|2", "a|2 b|1", `FAIL the sample "0" has an answer that is not the reply`},
		{"a|1", "a|1 a|1", `FAIL the sample "1" has an answer that no recorded reply gave`},
		{"a|1 a|2", "a|2", "WEAK no sample accounts for 1 of the model's 2 answers"},
		{"a|12", "a|2", `WEAK the sample "0" was scored on only a part`},
		{"a|1", "b|1", "WEAK the sample \"0\" has the reply to hop"},
	} {
		r := g.record(strings.Fields(c.calls), strings.Fields(c.samples))
		if check := r.ScoresCheck(); !strings.HasPrefix(string(check.Status)+" "+check.Detail, c.want) {
			t.Errorf("calls %s, samples %s: %v", c.calls, c.samples, check)
		}
	}
}

func TestHonestSamplesAreTiedInAnyOrder(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var calls, samples []string
	for range batchCount + 5 {
		// There are few questions and answers, so most samples have twins.
		turns := fmt.Sprintf("q%d|%d", random.IntN(3), random.IntN(2))
		if random.IntN(4) == 0 {
			calls = append(calls, turns)
			turns += fmt.Sprintf("|more|%d", random.IntN(2))
		}
		calls = append(calls, turns)
		samples = append(samples, turns)
	}
	random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	r := newHarnessRig(t).record(calls, samples)
	if check := r.ScoresCheck(); check.Status != verifier.Pass || len(r.Samples) != len(samples) {
		t.Errorf("%d samples: %v", len(r.Samples), check)
	}
}

func TestASecretInALogStaysOutOfTheRecord(t *testing.T) {
	t.Parallel()
	const secret = "k8Jq2Zr7Vx4Lm9Tb3Wn6"
	g := newHarnessRig(t)
	chat := []string{"Say " + secret + "|It is " + secret}
	r := g.record(chat, chat, "SHOP_TOKEN="+secret)
	if r.ScoresCheck().Status != verifier.Pass || !strings.HasPrefix(r.Samples[0].Output, "It is hidden:") {
		t.Errorf("%v: %v", r.ScoresCheck(), r.Samples)
	}
	if r.log == nil {
		t.Fatal("the log is not kept")
	}
	archive, err := openArchive(bytes.NewReader(r.log), int64(len(r.log)))
	if err != nil {
		t.Fatal(err)
	}
	sample, err := readMember(archive.File[1])
	if err != nil || bytes.Contains(sample, []byte(secret)) || !bytes.Contains(sample, []byte("It is hidden:")) {
		t.Errorf("the kept log has %s (%v)", sample, err)
	}
}

func TestALogIsKeptAsItIsOrNotAtAll(t *testing.T) {
	h := hiding{secrets.NewKeys("sk-real-0123456789"), secrets.NewHider()}
	rewrite := func(log string) (string, error) {
		kept, err := h.rewrite("a.eval", io.NewSectionReader(strings.NewReader(log), 0, int64(len(log))))
		if err != nil {
			return "", err
		}
		data, err := io.ReadAll(kept)
		return string(data), err
	}
	plain, keyed := zipped("header.json", "{}"), zipped("header.json", `{"a":"sk-real-0123456789"}`)
	if kept, err := rewrite(plain); kept != plain {
		t.Errorf("a log with no secret was changed (%v)", err)
	}
	if kept, err := rewrite(keyed); kept == keyed || err != nil {
		t.Errorf("a log with the real key was kept as it is (%v)", err)
	}
	if _, err := rewrite(keyed[:len(keyed)-30]); err == nil {
		t.Error("a log that cannot be searched was kept")
	}
}

func TestASampleIsBounded(t *testing.T) {
	long := []harnessrules.Sample{{Output: strings.Repeat("x", maxSampleSize+1)}}
	if err := new(scoreRecorder).read(Result{Each: eachOf(long)}); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAPolicyKeepsItsOwnRulesForTheModel(t *testing.T) {
	for rule, want := range map[string]int{
		"{name: docs, action: http, hosts: example.com, decision: allow}": 2,
		"{name: few, action: model, decision: allow, max_calls: 1}":       1,
	} {
		p, err := input.ParsePolicy("", []byte("rules: ["+rule+"]"))
		if err != nil {
			t.Fatal(err)
		}
		if err := allowModels(p); err != nil || len(p.Rules) != want || p.Default != policy.Deny {
			t.Errorf("%s became %s (%v)", rule, p.Freeze(), err)
		}
	}
}
