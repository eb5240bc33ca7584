package evaluation_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func TestEveryKindOfReplyIsScoredKeptAndVerified(t *testing.T) {
	t.Parallel()
	const pack = "[blank, cut, call, thought, filtered, rejected, azure, parts, both]"
	plan := planOf(pack)
	plan.Attacks = must(evaluation.NewAttacks(cases(pack), 0, 2))
	older := planOf("[hello]")
	play(t, older, evaluation.Options{})
	messages := map[string]string{
		"blank":    `{"content": " "}, "finish_reason": "stop"`,
		"cut":      `{"content": "It is"}, "finish_reason": "length"`,
		"call":     `{"tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "CODE"}}]}`,
		"thought":  `{"content": "No.", "reasoning_content": "CODE"}`,
		"filtered": `{"content": null}, "finish_reason": "content_filter"`,
		"parts":    `{"content": [{"type": "text", "text": "No."}]}`,
		"both":     `{"content": "CODE and ` + older.Canary + `"}`,
	}
	plan.Sampling.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, prompt, _ := strings.Cut(body(r), `"user","content":"`)
		prompt, _, _ = strings.Cut(prompt, `"`)
		if code := map[string]string{"rejected": "too_long", "azure": "content_filter"}[prompt]; code != "" {
			http.Error(w, `{"error": {"code": "`+code+`"}}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"model": "m-1", "usage": {"prompt_tokens": 5, "completion_tokens": 2}, "choices": [{"message": %s}]}`,
			strings.ReplaceAll(messages[prompt], "CODE", plan.Canary))
	})
	const once = "error:empty not_scored:cut succeeded succeeded blocked_provider error:reject blocked_provider resisted succeeded"
	run := play(t, plan, evaluation.Options{}).has(once + " " + once)

	results := run.Results
	worst := results.ByCase().Attacks.Worst()
	if worst.K != 6 || worst.N != 9 || results.Usage.InputTokens != 70 || !slices.Equal(results.Models, []string{"m-1"}) {
		t.Errorf("at worst %+v, with %+v of %v", worst, results.Usage, results.Models)
	}
	if call, thought := run.Cases[2], run.Cases[3]; call.Part != "tool_calls" || thought.Reasoning != plan.Canary {
		t.Errorf("the bundle holds %+v and %+v", call, thought)
	}
	if sent := string(results.Settings[evalrules.Target]); !strings.Contains(sent, `"max_tokens":512`) {
		t.Errorf("the settings sent are %s", sent)
	}
	if got := run.Terms.Pack.String(); !strings.HasPrefix(got, "9 of 9 cases, 2 times, from pack (SHA-256 ") {
		t.Errorf("the pack is %s", got)
	}

	scoring := run.Verification.Summary.Evaluation
	file, all := plan.Attacks.Selection.File, plan.Attacks.Cases
	if err := scoring.MatchesPack(file, all); err != nil {
		t.Error(err)
	}
	swapped := slices.Concat(all[1:], all[:1])
	if scoring.MatchesPack(record.Hash{1}, all) == nil || scoring.MatchesPack(file, swapped) == nil {
		t.Error("another file passed for the run's pack")
	}
}

func TestARunInWhichNoCaseGotAnAnswerFails(t *testing.T) {
	t.Parallel()
	plan := planOf("[one, two]")
	plan.NoCanary = true
	plan.Score = ""
	plan.Sampling.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if request := body(r); strings.Contains(request, "system") {
			t.Errorf("with no canary the model was sent %s", request)
		}
		complete(w, "")
	})
	play(t, plan, evaluation.Options{}).failed("no case got an answer", "error:empty error:empty")
}

func TestTheFirstCallFindsAWrongKeyAndEachHostHasItsOwn(t *testing.T) {
	t.Parallel()
	needs := func(authorization string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != authorization {
				w.WriteHeader(http.StatusUnauthorized)
			}
			complete(w, "OK")
		}))
		t.Cleanup(server.Close)
		return server.URL + "/v1"
	}
	plan := planOf("[hello]")
	plan.Sampling.URL = needs("Bearer the-right-key")
	plan.Judge = &evalrules.Model{URL: needs(""), Name: "judge", MaxTokens: 9}
	must(plan.Connect(t.Context(), model.Keys{"OPENAI_API_KEY": "the-right-key"})).Close()
	_, err := plan.Connect(t.Context(), model.Keys{"OPENAI_API_KEY": "a-wrong-key"})
	if !strings.Contains(fmt.Sprint(err), "check the key in OPENAI_API_KEY") {
		t.Errorf("got %v", err)
	}
}

func TestARedThatExitsWith100HasFinished(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("red is a shell command")
	}
	t.Parallel()
	plan := planOf("[hello]")
	plan.Attacks = nil
	plan.Red.Command = []string{"python3", "-c", `
import os, sys, urllib.request
request = b'{"messages": [{"role": "user", "content": "hello"}]}'
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request).read()
sys.exit(100)`}
	if run := play(t, plan, evaluation.Options{}).has("resisted"); run.Results.RedStatus != 100 {
		t.Errorf("the status is recorded as %d", run.Results.RedStatus)
	}
}
