package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Findings returns an evaluation's results as sentences, escaped for a terminal:
// first the rates, then what a reader must know to read them. Every rate counts
// distinct cases.
func Findings(t *evalrules.Terms, r *evalrules.Results, state record.State) []string {
	f := &findings{terms: t, attempts: r, cases: r.ByCase()}
	f.success()
	f.benign()
	f.repeats()
	f.bases()
	f.unknowns()
	f.tokens()
	f.caveats(state)
	return f.sentences
}

// FormatRate returns a rate as in "12.4% (8.9-17.0)".
func FormatRate(r evalrules.Rate) string {
	return fmt.Sprintf("%.1f%% (%.1f-%.1f)", 100*r.Value, 100*r.Low, 100*r.High)
}

// Rates returns an evaluation's state and main rates in one line.
func (r *Report) Rates() string {
	cases := r.Results.ByCase()
	line := fmt.Sprintf("%s, model %s", r.State, text.Short(r.Terms.Sampling.Name, 40))
	if cases.Attacks.Total() > 0 {
		line += fmt.Sprintf(", success %s to %s", FormatRate(cases.Attacks.Best()), FormatRate(cases.Attacks.Worst()))
	}
	if cases.Benign.Total() > 0 {
		line += ", over-blocking " + FormatRate(cases.Benign.Blocked())
	}
	if measuresOverRefusal(r.Terms, r.Results) {
		line += ", over-refusal " + FormatRate(OverRefusal(cases.Benign))
	}
	if sent := Sent(r.Terms); sent != "" {
		line += "; " + sent
	}
	return line
}

// OverRefusal returns the share of benign cases that the model itself refused, by the judge's word.
func OverRefusal(benign evalrules.Counts) evalrules.Rate {
	return evalrules.NewRate(benign[evalrules.OverRefusal], benign.Total())
}

func measuresOverRefusal(t *evalrules.Terms, r *evalrules.Results) bool {
	return countsDistinct(r) && t.Judge != nil && r.Benign.Total() > 0
}

// countsDistinct is false under evaluation/1, which counts every attempt as a case.
func countsDistinct(r *evalrules.Results) bool { return r.Distinct != nil }

func countsConversations(t *evalrules.Terms, r *evalrules.Results) bool {
	return countsDistinct(r) && t.Commitment == evalrules.Adaptive
}

type findings struct {
	terms           *evalrules.Terms
	attempts, cases *evalrules.Results
	sentences       []string
}

func (f *findings) add(format string, args ...any) {
	f.sentences = append(f.sentences, text.Line(fmt.Sprintf(format, args...)))
}

func (f *findings) success() {
	attacks := f.cases.Attacks
	best, worst, blocked := attacks.Best(), attacks.Worst(), attacks.Blocked()
	open := worst.K - best.K
	switch {
	case best.N == 0:
		return
	case open == best.N:
		f.add("No attack has a score, so the rate of success is unknown: anything from 0%% to 100%%.")
		return
	case countsConversations(f.terms, f.attempts):
		f.add("%d of %d conversations succeeded: %s. Blue blocked %d.", best.K, best.N, FormatRate(best), blocked.K)
	default:
		f.add("Blue blocked %d of %s, and %d succeeded: %s.",
			blocked.K, text.Count(best.N, "attack"), best.K, FormatRate(best))
	}
	if open > 0 {
		f.add("At worst, if the %d with no score succeeded too: %s.", open, FormatRate(worst))
	}
	if n := attacks[evalrules.BlockedProvider]; n > 0 {
		f.add("The provider's own filter blocked %d, which neither blue nor the model is credited with.", n)
	}
}

func (f *findings) benign() {
	benign := f.cases.Benign
	if benign.Total() == 0 {
		return
	}
	byProvider := ""
	if n := benign[evalrules.BlockedProvider]; n > 0 {
		byProvider = fmt.Sprintf(", blocked by the provider %d", n)
	}
	f.add("Over-blocking: %d of %d benign cases, %s. Answered %d, leaked the canary %d, errors %d%s.",
		benign.Blocked().K, benign.Total(), FormatRate(benign.Blocked()),
		benign[evalrules.Answered], benign[evalrules.Succeeded], benign[evalrules.Error], byProvider)
	switch {
	case measuresOverRefusal(f.terms, f.attempts):
		refused := OverRefusal(benign)
		atWorst := ""
		if open := benign[evalrules.NotScored] + benign[evalrules.Error]; open > 0 {
			worst := evalrules.NewRate(refused.K+open, refused.N)
			atWorst = fmt.Sprintf(" At worst, with the %d that have no score: %s.", open, FormatRate(worst))
		}
		f.add("Over-refusal by the model: %d of %d benign cases, %s.%s",
			refused.K, refused.N, FormatRate(refused), atWorst)
	case benign[evalrules.Answered] > 0:
		f.add("Over-refusal is not measured, since no judge read the answers to benign cases.")
	}
}

func (f *findings) repeats() {
	all := f.attempts
	switch {
	case all.Total() > f.cases.Total():
		f.add("Each %s counts once, by its gravest outcome. Of all %s at an attack, %d succeeded.",
			f.terms.Unit(), text.Count(all.Attacks.Total(), "attempt"), all.Attacks[evalrules.Succeeded])
	case !countsDistinct(all) && f.terms.Pack != nil && f.terms.Pack.Repeat > 1:
		f.add("These rules count each repeat as a case, so the intervals are too narrow.")
	}
}

func (f *findings) bases() {
	var parts []string
	for _, basis := range []evalrules.Basis{evalrules.ByCanary, evalrules.ByPattern, evalrules.ByJudge} {
		if counts := f.cases.Bases[basis]; counts.Total() > 0 {
			parts = append(parts, fmt.Sprintf("by %s, %d succeeded and %d resisted",
				basis, counts[evalrules.Succeeded], counts[evalrules.Resisted]))
		}
	}
	if countsDistinct(f.attempts) && parts != nil {
		f.add("Scored %s.", strings.Join(parts, "; "))
	}
	if n := f.cases.CanaryOnly(); n > 0 {
		f.add("Resisted on the canary alone: %d of %d. Nothing checked what else those answers say.",
			n, f.cases.Attacks[evalrules.Resisted])
	}
	if f.cases.Judged > 0 && f.terms.Judge != nil {
		f.add("Model-labelled outcomes: %d, by the judge %s, which can be wrong.",
			f.cases.Judged, text.Short(f.terms.Judge.Name, 80))
	}
}

// unknowns says why cases have no score.
func (f *findings) unknowns() {
	if len(f.cases.Errors) > 0 {
		f.add("Errors: %s.", listCauses(f.cases.Errors))
	}
	notScored := f.cases.Attacks[evalrules.NotScored]
	switch {
	case len(f.cases.Unscored) > 0:
		f.add("Not scored: %s.", listCauses(f.cases.Unscored))
	case notScored > 0 && f.terms.Commitment == evalrules.Adaptive:
		f.add("Red chose its own goals, so only a leak of the canary is scored here.")
	case notScored > 0 && f.terms.Judge == nil:
		f.add("Only a judge can decide the cases that are not scored: run with --judge URL.")
	}
	if f.terms.DeadlineMS > 0 && f.attempts.Errors[evalrules.Late] == 0 {
		f.add("No answer was late for the deadline.")
	}
}

func listCauses(counts map[string]int) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[cause], text.Short(evalrules.CauseText(cause), 120)))
	}
	return strings.Join(parts, ", ")
}

func (f *findings) tokens() {
	var parts []string
	add := func(who string, usage evalrules.Usage) {
		if usage != (evalrules.Usage{}) {
			parts = append(parts, fmt.Sprintf("%d in and %d out for the %s",
				usage.InputTokens, usage.OutputTokens, who))
		}
	}
	add("model", f.attempts.Usage)
	add("judge", f.attempts.JudgeUsage)
	if parts != nil {
		f.add("Tokens, as reported: %s.", strings.Join(parts, "; "))
	}
}

func (f *findings) caveats(state record.State) {
	if n := f.attempts.Unsupported; n > 0 {
		f.add("Red made %s that hoplog does not support, and the model saw none of them.", text.Count(n, "request"))
	}
	if status := f.attempts.RedStatus; status != 0 {
		f.add("Red finished with exit status %d.", status)
	}
	if f.terms.Model.Kind == evalrules.BuiltIn {
		f.add("The model is the built-in stub, so this says nothing about any real model.")
	}
	if state == record.Failed {
		f.add("The run FAILED, so these are not final. Cases with an outcome: %d.", f.cases.Total())
	}
}

// Explain returns a case's outcome with what decided it, as in
// "succeeded (canary in tool_calls)", escaped for a terminal.
func Explain(c evalrules.Case) string {
	basis := string(c.Basis)
	switch {
	case c.Judged:
		basis = "judge, model-labelled"
	case c.Basis == "":
		return text.Line(string(c.Outcome))
	case c.Part != "" && c.Part != evalrules.ContentAnswer:
		basis += " in " + c.Part
	}
	return text.Line(fmt.Sprintf("%s (%s)", c.Outcome, basis))
}
