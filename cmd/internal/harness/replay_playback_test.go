package harness

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

const recordedModel = "http://model.invalid/v1"

func spooledText(text string) *spooled {
	return &spooled{from: strings.NewReader(text), size: int64(len(text))}
}

// emptyRecording returns a valid run of 1 June 2025, to which a test adds what it needs.
func emptyRecording(t testing.TB) *Recording {
	p, err := input.ParsePolicy("policy.yaml", []byte("default: deny\n"))
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)
	return &Recording{
		Report: &verifier.Report{Verdict: verifier.Valid}, began: noon, ended: noon,
		policy: p.Freeze(), upstreams: []string{recordedModel},
		inputs: &harnessrules.Inputs{}, files: map[string]*spooled{}, exit: &agent.Result{},
	}
}

func (r *Recording) withInput(path, content string) {
	digest, _ := harnessrules.InputDigest([]byte(content))
	r.inputs.Files = append(r.inputs.Files, harnessrules.Input{Path: path, SHA256: digest})
	r.files[harnessrules.InputPrefix+path] = spooledText(content)
}

func (r *Recording) withExchange(request policy.Request, reply string) *recordedRequest {
	q := &recordedRequest{
		hop: uint64(len(r.requests) + 1), head: request, body: spooledText(string(request.Body)),
		outcome: agentrules.Delivered, response: spooledText(`{"status":200}`), reply: spooledText(reply),
	}
	r.requests = append(r.requests, q)
	return q
}

func modelRequest(body string) policy.Request {
	return policy.Request{
		Route: policy.RouteModel, Method: http.MethodPost, URL: recordedModel + "/chat/completions",
		Body: []byte(body),
	}
}

func questionRequest(question string) policy.Request {
	return modelRequest(fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%q}]}`, question))
}

func webRequest(url string) policy.Request {
	return policy.Request{Route: policy.RouteHTTP, Method: http.MethodGet, URL: url}
}

func playbackOf(t testing.TB, r *Recording) *playback {
	p, err := r.newPlayback()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// replyTo returns the body of the playback's answer, or "missing".
func replyTo(p *playback, request policy.Request) string {
	recorded := p.Answer(request, nil)
	if recorded.Missing != "" {
		return "missing"
	}
	body, _ := io.ReadAll(recorded.Body)
	return string(body)
}

func requestsCompared(t *testing.T, p *playback) *ReplayResult {
	result := &ReplayResult{Counts: Counts{Same: true}}
	if err := p.compareRequests(result); err != nil || p.err != nil {
		t.Fatal(err, p.err)
	}
	return result
}

func wantDifferences(t *testing.T, result *ReplayResult, parts ...string) {
	t.Helper()
	if result.Same != (len(parts) == 0) || !slices.EqualFunc(result.Differences, parts, strings.Contains) {
		t.Errorf("got same=%v with %q, want %q", result.Same, result.Differences, parts)
	}
}

func TestEachRecordedReplyIsGivenOnceInAnyOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := emptyRecording(t)
		var questions, want []string
		for i := range 50 {
			questions = append(questions, fmt.Sprint("question ", random.IntN(12)))
			want = append(want, fmt.Sprint(questions[i], ": reply ", i))
			r.withExchange(questionRequest(questions[i]), want[i])
		}
		p := playbackOf(t, r)
		got := make([]string, len(want))
		var asking sync.WaitGroup
		for _, i := range random.Perm(len(questions)) {
			asking.Go(func() { got[i] = replyTo(p, questionRequest(questions[i])) })
		}
		asking.Wait()
		for i, reply := range got {
			if !strings.HasPrefix(reply, questions[i]+":") {
				t.Errorf("seed %d: %q got %q", seed, questions[i], reply)
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("seed %d: got %q, want %q", seed, got, want)
		}
		wantDifferences(t, requestsCompared(t, p))
	}
}

func TestUnmatchedAndUnusedRequestsAreNamed(t *testing.T) {
	r := emptyRecording(t)
	r.withExchange(questionRequest("once"), "1")
	r.withExchange(questionRequest("an easy question"), "2")
	p := playbackOf(t, r)
	for _, question := range []string{"once", "once", "a hard question"} {
		replyTo(p, questionRequest(question))
	}
	result := requestsCompared(t, p)
	wantDifferences(t, result, "more often than in the record", "beside hop 2 it has", "hop 2, POST")
	if want := (Counts{Matched: 1, Unmatched: 2, Unused: 1}); result.Counts != want {
		t.Errorf("got %+v, want %+v", result.Counts, want)
	}
}

func TestWhatOfARequestMustAgree(t *testing.T) {
	form := func(boundary, value string) policy.Request {
		request := modelRequest(fmt.Sprintf("--%s\r\n\r\n%s\r\n--%[1]s--\r\n", boundary, value))
		request.Header = map[string][]string{"Content-Type": {"multipart/form-data; boundary=" + boundary}}
		return request
	}
	withHeader := func(name string) policy.Request {
		request := webRequest("https://site.invalid/a")
		request.Header = map[string][]string{name: {"bytes=0-1"}}
		return request
	}
	for name, c := range map[string]struct {
		was, is policy.Request
		matches bool
	}{
		"the layout of JSON": {modelRequest(`{"a":1,"b":2}`), modelRequest(`{ "b": 2, "a": 1 }`), true},
		"a form's boundary":  {form("one", "x"), form("another", "x"), true},
		"the user agent":     {webRequest("https://site.invalid/a"), withHeader("User-Agent"), true},
		"a form's field":     {form("one", "x"), form("one", "y"), false},
		"a setting":          {modelRequest(`{"temperature":0}`), modelRequest(`{"temperature":1}`), false},
		"a list's order":     {modelRequest(`[1,2]`), modelRequest(`[2,1]`), false},
		"a range":            {webRequest("https://site.invalid/a"), withHeader("Range"), false},
		"the URL":            {webRequest("https://site.invalid/a"), webRequest("https://site.invalid/b"), false},
	} {
		r := emptyRecording(t)
		r.withExchange(c.was, "reply")
		if got := replyTo(playbackOf(t, r), c.is); (got == "reply") != c.matches {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnUploadMatchesByItsContent(t *testing.T) {
	r := emptyRecording(t)
	request := webRequest("https://site.invalid/upload")
	r.withExchange(request, "taken").upload = spooledText("the file")
	p := playbackOf(t, r)
	if p.Answer(request, bytes.NewBufferString("another")).Missing == "" {
		t.Error("another file got the reply")
	}
	if got := p.Answer(request, bytes.NewBufferString("the file")); got.Status != http.StatusOK {
		t.Errorf("got %+v", got)
	}
}

func TestARequestEndsAsItDidThen(t *testing.T) {
	r := emptyRecording(t)
	request := questionRequest("again")
	r.withExchange(request, "kept from the agent").denial = &gate.Denial{Rule: "no"}
	r.withExchange(request, "").outcome = agentrules.NoReply
	r.withExchange(request, "").outcome = ""
	r.withExchange(request, "half").outcome = agentrules.CutShort
	r.withExchange(request, "").response = spooledText(`{"status":101}`)
	p := playbackOf(t, r)
	if got := p.Answer(request, nil); got.Denial == nil || got.Body != nil {
		t.Errorf("a denied request got %+v", got)
	}
	for range 2 {
		if got := p.Answer(request, nil); got.Failure == "" {
			t.Errorf("a request with no reply got %+v", got)
		}
	}
	if got := p.Answer(request, nil); !got.Cut {
		t.Errorf("a reply that broke off is %+v", got)
	}
	if got := p.Answer(request, nil); got.Missing == "" || !strings.Contains(fmt.Sprint(p.err), "WebSocket") {
		t.Errorf("a WebSocket got %+v, %v", got, p.err)
	}
}

func TestOnlyAHarnessMayCallAShutSiteAsItPleases(t *testing.T) {
	for _, c := range []struct{ scored, alsoAllowed, same bool }{
		{scored: true, same: true}, {scored: true, alsoAllowed: true}, {},
	} {
		r := emptyRecording(t)
		if c.scored {
			r.tasks = make([]scoredTask, 1)
		}
		if c.alsoAllowed {
			r.withExchange(webRequest("https://site.invalid/data"), "data")
		}
		r.withExchange(webRequest("https://site.invalid/then"), "").denial = &gate.Denial{}
		p := playbackOf(t, r)
		if c.alsoAllowed {
			replyTo(p, webRequest("https://site.invalid/data"))
		}
		denied := p.Answer(webRequest("https://site.invalid/now"), nil).Denial != nil
		if same := requestsCompared(t, p).Same; same != c.same || denied != c.same {
			t.Errorf("%+v: got same=%v, denied=%v", c, same, denied)
		}
	}
}
