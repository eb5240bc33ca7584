package harness

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/verifier"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

func replySaying(text string) string {
	return fmt.Sprintf(`{"id":"%d","choices":[{"message":{"content":%q}}]}`, rand.Int(), text)
}

func sayingYes(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, replySaying("yes")) }

func sampleAgainst(t *testing.T, r *Recording, n int, serve http.HandlerFunc) (*SampleResult, error) {
	server := httptest.NewServer(serve)
	defer server.Close()
	keys := model.Keys{"OPENAI_API_KEY": "sk-of-the-reviewer-0123456789"}
	models, err := keys.Upstreams([]string{server.URL + "/v1"})
	if err != nil {
		t.Fatal(err)
	}
	return r.Sample(t.Context(), n, models, time.Minute)
}

// recordingOfYes has as many honest replies as are asked for, and then the forged ones.
func recordingOfYes(t *testing.T, honest, forged int) *Recording {
	r := emptyRecording(t)
	for text := range strings.FieldsSeq(strings.Repeat("yes ", honest) + strings.Repeat("no ", forged)) {
		r.withExchange(questionRequest("well?"), replySaying(text))
	}
	return r
}

func TestASampleIsDrawnAfreshAndBoundsTheForgedShare(t *testing.T) {
	r := recordingOfYes(t, 200, 0)
	first, err := sampleAgainst(t, r, 20, sayingYes)
	if err != nil {
		t.Fatal(err)
	}
	// With 26 forged, 20 clean draws have a chance of 5.3%. With 27 it is 4.7%.
	if want := (Counts{Same: true, Matched: 20, Unused: 180}); first.Counts != want || first.AtMost != 0.13 {
		t.Errorf("got %+v", first)
	}
	second, _ := sampleAgainst(t, r, 20, sayingYes)
	distinct := slices.Compact(slices.Sorted(slices.Values(first.Drawn)))
	if slices.Equal(first.Drawn, second.Drawn) || len(distinct) != 20 {
		t.Errorf("the draws are %v and %v", first.Drawn, second.Drawn)
	}
}

func TestASampleTellsForgedRepliesFromAnUnsteadyModel(t *testing.T) {
	r := recordingOfYes(t, 7, 3)
	got, err := sampleAgainst(t, r, 99, sayingYes)
	if err != nil || got.Counts != (Counts{Matched: 7, Unmatched: 3}) || got.Unsteady != 0 || got.AtMost != 0.3 {
		t.Errorf("got %+v, %v", got, err)
	}
	got, err = sampleAgainst(t, r, 4, func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, replySaying(fmt.Sprint(rand.Int())))
	})
	if err != nil || got.Same || got.Unsteady != 4 || got.AtMost != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASampleComparesEveryChoiceAndCall(t *testing.T) {
	call := func(arguments string) string {
		const call = `{"id":"%d","function":{"name":"add","arguments":%q}}`
		return fmt.Sprintf(`{"choices":[{"message":{"tool_calls":[`+call+`]}}]}`, rand.Int(), arguments)
	}
	const choices = `{"choices":[{"message":{"content":%q}},{"message":{"content":%q}}]}`
	const piece = "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n"
	for name, c := range map[string]struct {
		was, is string
		same    bool
	}{
		"a call's id and layout": {call(`{"a":1,"b":2}`), call(`{"b": 2, "a": 1}`), true},
		"a stream's pieces":      {fmt.Sprintf(piece+piece, "y", "es"), fmt.Sprintf(piece, "yes"), true},
		"a call's arguments":     {call(`{"a":1}`), call(`{"a":2}`), false},
		"the second choice":      {fmt.Sprintf(choices, "a", "b"), fmt.Sprintf(choices, "a", "c"), false},
		"where a choice ends":    {fmt.Sprintf(choices, "ab", "c"), fmt.Sprintf(choices, "a", "bc"), false},
		"an empty answer":        {replySaying(""), replySaying("no"), false},
	} {
		r := emptyRecording(t)
		r.withExchange(questionRequest("well?"), c.was)
		got, err := sampleAgainst(t, r, 1, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, c.is) })
		if err != nil || got.Same != c.same {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestRepliesThatCannotBeDrawnCountAsForged(t *testing.T) {
	r, forged := recordingOfYes(t, 2, 0), replySaying("no")
	at := func(url string) {
		request := modelRequest(`{}`)
		request.URL = url
		r.withExchange(request, forged)
	}
	at(recordedModel + "/../admin")
	at(recordedModel + "/responses/resp_1/cancel")
	at("http://elsewhere.invalid/v1/chat/completions")
	r.withExchange(modelRequest(`{"messages":[{"role":"user","content":[`+
		`{"type":"image_url","image_url":{"url":"http://site.invalid/"}}]}]}`), forged)
	r.withExchange(modelRequest(`{"prompt":"a","logprobs":1}`), forged)
	r.withExchange(questionRequest(standIn("secret")), forged)
	r.withExchange(questionRequest("well?"), forged).outcome = agentrules.CutShort
	r.withExchange(questionRequest("well?"), "not a reply")
	var heard atomic.Int64
	got, err := sampleAgainst(t, r, 99, func(w http.ResponseWriter, r *http.Request) {
		heard.Add(1)
		sayingYes(w, r)
	})
	if err != nil || heard.Load() != 2 || got.Replies != 10 || got.AtMost != 0.8 {
		t.Errorf("got %+v, %v, after %d requests", got, err, heard.Load())
	}
}

func TestASampleGivesNoFindingWithoutAnAnswer(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"status 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/other", http.StatusTemporaryRedirect)
		},
		"status 401": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		},
		"cannot be": func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "<html>") },
		"no reply":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		_, err := sampleAgainst(t, recordingOfYes(t, 1, 0), 1, serve)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "sk-of-the-reviewer") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	invalid := recordingOfYes(t, 1, 0)
	invalid.Report.Verdict = verifier.Invalid
	if _, err := sampleAgainst(t, invalid, 1, sayingYes); err == nil {
		t.Error("an invalid bundle was sampled")
	}
}

func TestTheBoundOnForgedRepliesHoldsAsOftenAsItSays(t *testing.T) {
	const all, drawn, trials = 100, 15, 1000
	random := rand.New(rand.NewPCG(1, 2))
	var bounds []int
	for found := range drawn + 1 {
		bounds = append(bounds, mostForged(all, drawn, found))
	}
	worst := 0
	for forged := 1; forged <= all; forged += 3 {
		wrong := 0
		for range trials {
			found := len(slices.DeleteFunc(random.Perm(all)[:drawn], func(i int) bool { return i >= forged }))
			if bounds[found] < forged {
				wrong++
			}
		}
		worst = max(worst, wrong)
	}
	// It is wrong in at most 5% of draws, and is not so loose as never to come near that.
	if worst < 30 || worst > 70 {
		t.Errorf("at worst, the bound was too low in %d of %d draws", worst, trials)
	}
}
