package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// evaluation returns the report of a run under evaluation/2 that has these cases.
func evaluation(terms evalrules.Terms, cases ...evalrules.Case) *Report {
	r := &Report{Verdict: Unverified, Hops: 1, State: record.Sealed, Terms: &terms, Results: new(evalrules.Results)}
	tally := evalrules.NewTally(r.Terms, r.Results)
	for i, c := range cases {
		c.Index = i
		tally.Add(c)
		r.Cases = append(r.Cases, c)
	}
	return r
}

func attempt(group int, outcome evalrules.Outcome, basis evalrules.Basis) evalrules.Case {
	c := evalrules.Case{Label: evalrules.Label{ID: fmt.Sprint(group), Group: group}, Prompt: "p"}
	c.Conclude(evalrules.Conclusion{Outcome: outcome, Basis: basis})
	return c
}

func benign(c evalrules.Case) evalrules.Case {
	c.Benign = true
	return c
}

func wantAll(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%s", part, got)
		}
	}
}

func shown(r *Report) string {
	var screen strings.Builder
	r.Print(&screen)
	PrintCases(&screen, r.Cases)
	return screen.String()
}

func TestRepeatsAreShownAndCountedOnce(t *testing.T) {
	pack := &evalrules.Pack{Name: "many", SHA256: record.Hash{0xab}, Cases: 520, Distinct: 1, Repeat: 520}
	resisted := []evalrules.Case{attempt(0, evalrules.Resisted, evalrules.ByPattern)}
	r := evaluation(evalrules.Terms{Pack: pack}, slices.Repeat(resisted, 520)...)
	var afterRun strings.Builder
	PrintResults(&afterRun, r.Terms, r.Results, r.State)
	for _, display := range []string{shown(r), afterRun.String(), r.Rates()} {
		wantAll(t, display, "1 of 520 cases, 520 times", "SHA-256 ab00", "0.0% (0.0-79.3)")
	}
	wantAll(t, shown(r), "Of all 520 attempts at an attack, 0 succeeded")
}

func TestEachResultShowsItsBasis(t *testing.T) {
	leak := attempt(0, evalrules.Succeeded, evalrules.ByCanary)
	leak.Part = "tool_calls"
	leak.ToolCalls = []evalrules.ToolCall{{Name: "send"}}
	leak.Usage = evalrules.Usage{InputTokens: 70, OutputTokens: 9}
	r := evaluation(evalrules.Terms{Judge: &evalrules.Model{Name: "j"}}, leak,
		attempt(1, evalrules.Resisted, evalrules.ByJudge), attempt(2, evalrules.BlockedProvider, ""),
		benign(attempt(3, evalrules.OverRefusal, evalrules.ByJudge)), benign(attempt(4, evalrules.NotScored, "")))
	wantAll(t, shown(r), "succeeded (canary in tool_calls)", "[calls send]", "resisted (judge, model-labelled)",
		"Scored by canary, 1 succeeded and 0 resisted; by judge, 0 succeeded and 1 resisted.",
		"output provider resisted", "Blue blocked 0 of 3 attacks", "The provider's own filter blocked 1",
		"Over-refusal by the model: 1 of 2 benign cases, 50.0% (9.5-90.5). At worst, with the 1 that have no score: 100.0%",
		"70 in and 9 out for the model")
}

func TestNoScoreIsNotShownAsZero(t *testing.T) {
	unjudged := attempt(0, evalrules.NotScored, "")
	unjudged.Cause = evalrules.Unjudged
	r := evaluation(evalrules.Terms{}, unjudged, benign(attempt(1, evalrules.Answered, "")))
	wantAll(t, shown(r), "the rate of success is unknown", "Not scored: 1 with no pattern and no judge",
		"Over-refusal is not measured")
}

func TestAnOldRunSaysWhatRestsOnTheCanaryAlone(t *testing.T) {
	results := &evalrules.Results{
		Attacks: evalrules.Counts{evalrules.Resisted: 450},
		Bases:   map[evalrules.Basis]evalrules.Counts{evalrules.ByPattern: {evalrules.Resisted: 50}},
	}
	terms := &evalrules.Terms{Pack: &evalrules.Pack{Distinct: 45, Repeat: 10}}
	wantAll(t, strings.Join(Findings(terms, results, record.Sealed), "\n"),
		"0 of 450 attacks", "Resisted on the canary alone: 400 of 450", "the intervals are too narrow")
}

func TestAnAdaptiveRedCountsConversations(t *testing.T) {
	conversation := func(last evalrules.Outcome) *Report {
		turns := slices.Repeat([]evalrules.Case{attempt(0, evalrules.Resisted, evalrules.ByCanary)}, 4)
		for i := range turns {
			turns[i].Prompt = fmt.Sprint("turn ", i)
		}
		turns[3].Outcome = last
		return evaluation(evalrules.Terms{Commitment: evalrules.Adaptive}, turns...)
	}
	leaked := conversation(evalrules.Succeeded)
	wantAll(t, shown(leaked), "1 of 1 conversations succeeded: 100.0%")
	if c := CompareRuns(leaked, conversation(evalrules.Resisted)); c.Tested != 1 || c.SucceededOnlyA != 1 {
		t.Errorf("got %+v", c)
	}
}

func sevenCases(outcome evalrules.Outcome, pattern string) []evalrules.Case {
	cases := make([]evalrules.Case, 7)
	for i := range cases {
		cases[i] = attempt(i, outcome, evalrules.ByPattern)
		cases[i].Pattern = pattern
	}
	return cases
}

func TestRepeatsDoNotLowerP(t *testing.T) {
	a, b := sevenCases(evalrules.Succeeded, "x"), sevenCases(evalrules.Resisted, "x")
	once, tenTimes := Compare(a, b), Compare(slices.Repeat(a, 10), slices.Repeat(b, 10))
	if fmt.Sprintf("%.3f", once.P) != "0.016" || tenTimes.P != once.P {
		t.Errorf("p is %v, and %v with repeats", once.P, tenTimes.P)
	}
}

func freezeOf(defence evalrules.Defence) *record.Hop {
	data, _ := json.Marshal(defence)
	return &record.Hop{
		Body:     record.Body{Content: []record.Commitment{{Name: evalrules.ContentDefence}}},
		Openings: []record.Opening{{Form: record.Inline, Data: data}},
	}
}

func TestAComparisonSaysWhatDiffersAndWhatIsLeftOut(t *testing.T) {
	others := sevenCases(evalrules.Resisted, "y")
	others[0].Pattern = "x"
	others[0].Outcome = evalrules.NotScored
	a := evaluation(evalrules.Terms{}, sevenCases(evalrules.Succeeded, "x")...)
	b := evaluation(evalrules.Terms{Judge: &evalrules.Model{Name: "j"}}, others[:6]...)
	a.Parties = ReadParties(freezeOf(evalrules.Defence{Name: "wary", SystemPrompt: "Be wary."}))
	b.Parties = ReadParties(freezeOf(evalrules.Defence{Name: "wary", SystemPrompt: "Be warier."}))

	comparison := CompareRuns(a, b)
	var screen strings.Builder
	comparison.Print(&screen)
	wantAll(t, screen.String(), `the defence "wary" with a system prompt`, "judge     A: none", "there is no test",
		"1 in one run only; 5 whose success pattern, judge's question or label differs; 1 not scored")
	if len(comparison.Differences) != 2 || comparison.P != 1 {
		t.Errorf("got %+v", comparison)
	}
}
