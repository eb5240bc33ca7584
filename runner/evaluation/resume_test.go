package evaluation_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func TestARetryTakesOnlyWhatAnOutageLeft(t *testing.T) {
	t.Parallel()
	const pack = "[one, two, three]"
	statuses := make(chan int, 16)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(<-statuses)
		complete(w, "no")
	})
	replying := func(replies ...int) *evaluation.Plan {
		for _, status := range replies {
			statuses <- status
		}
		plan := planOf(pack)
		plan.Attacks, plan.Sampling.URL = must(evaluation.NewAttacks(cases(pack), 0, 2)), url
		return plan
	}
	open := func(name string) (*evaluation.Unfinished, error) {
		return evaluation.OpenUnfinished(t.Context(), recorder, name)
	}
	retry := func(name string, plan *evaluation.Plan) *evaluation.Plan {
		earlier := must(open(name))
		must(0, earlier.Resume(plan))
		must(0, earlier.Same(plan))
		return plan
	}
	first := play(t, replying(200, 400, 404), evaluation.Options{}).
		failed("model failed", "resisted error:reject error:outage")
	earlier := must(open(first.Path))
	second := play(t, retry(first.Path, replying(429, 200, 404)), evaluation.Options{}).
		failed("model failed", "resisted error:outage")
	// Naming the first run again goes on from the second.
	latest := must(open(first.Outcome.Run.String()[:8]))
	third := play(t, retry(first.Outcome.Run.String(), replying(200, 200, 200)), evaluation.Options{}).
		has("resisted resisted resisted")
	if second.Cases[0].Prompt != "three" || third.Cases[0].Prompt != "one" || *third.Terms.RetryOf != second.Outcome.Run {
		t.Errorf("the retries took %v, then %v", second.Cases, third.Cases)
	}
	for _, part := range []ended{first, third} {
		if _, err := open(part.Path); !strings.Contains(fmt.Sprint(err), "left no case undone") {
			t.Errorf("a second roll of the dice got %v", err)
		}
	}

	whole := must(latest.Join(t.Context(), third.Outcome.Run))
	figures := whole.Figures()
	if figures.Sent != 6 || figures.Attacks != 3 || figures.Errors != 1 || whole.Resent != 2 || *whole.WorstCase() != 1.0/3 {
		t.Errorf("the parts join to %+v, with %d sent again", figures, whole.Resent)
	}
	scoring := func(part ended) *evalrules.Scoring { return part.Verification.Summary.Evaluation }
	for want, parts := range map[string][]ended{
		"give the bundle of each part": {first, third},
		"would count cases twice":      {first, second, second},
		"<nil>":                        {third, first, second},
	} {
		var scorings []*evalrules.Scoring
		for _, part := range parts {
			scorings = append(scorings, scoring(part))
		}
		if _, err := evalrules.Join(scorings...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if alone := must(evalrules.Join(scoring(third))); alone.WorstCase() != nil {
		t.Error("the last part alone could meet a pass mark")
	}

	easier := replying()
	easier.Attacks = must(evaluation.NewAttacks(cases("[one, two, easier]"), 0, 2))
	if err := earlier.Resume(easier); !strings.Contains(fmt.Sprint(err), "not the one") {
		t.Errorf("another pack got %v", err)
	}
	for want, change := range map[string]func(*evaluation.Plan){
		"another defence":   func(p *evaluation.Plan) { p.Defence = must(evaluation.SamplePlan()).Defence },
		"another model":     func(p *evaluation.Plan) { p.Sampling.Seed++ },
		"another judge":     func(p *evaluation.Plan) { p.Judge = &p.Sampling },
		"another deadline":  func(p *evaluation.Plan) { p.Deadline = time.Second },
		"another pass mark": func(p *evaluation.Plan) { p.MaxSuccess = new(1.0) },
		"<nil>":             func(p *evaluation.Plan) { p.Sampling.URL = "http://moved.test/v1" },
	} {
		plan := replying()
		change(plan)
		if err := earlier.Same(plan); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
