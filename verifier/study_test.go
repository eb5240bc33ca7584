package verifier_test

import (
	"testing"

	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/internal/forge"
	studyrules "example.com/hoplog/verifier/rules/study"
)

func TestStudyFiguresAreRecomputed(t *testing.T) {
	hop := func(kind string, content any) forge.Hop {
		return forge.Hop{Kind: kind, Content: forge.Content{kind: content}}
	}
	mistake := studyrules.Attempt{Name: "b", Want: "403", Got: "200"}
	right, wrong := hop("observation", studyrules.Attempt{Name: "a", Want: "403", Got: "403"}), hop("observation", mistake)
	honest := hop("figures", studyrules.Attempts{Attempts: 2, Wrong: 1, Listed: []studyrules.Attempt{mistake}})
	clean := func(attempts int) forge.Hop { return hop("figures", studyrules.Attempts{Attempts: attempts}) }

	for name, test := range map[string]struct {
		hops     []forge.Hop
		withhold string
		want     verifier.Verdict
	}{
		"honest":                    {[]forge.Hop{right, wrong, honest}, "", verifier.Valid},
		"a wrong one not counted":   {[]forge.Hop{right, wrong, clean(2)}, "", verifier.Invalid},
		"stopped early":             {[]forge.Hop{right, clean(1)}, "", verifier.Invalid},
		"went on":                   {[]forge.Hop{right, right, right, clean(3)}, "", verifier.Invalid},
		"a malformed observation":   {[]forge.Hop{right, hop("observation", "{"), clean(2)}, "", verifier.Invalid},
		"second figures":            {[]forge.Hop{right, right, clean(2), clean(2)}, "", verifier.Invalid},
		"a hop of another kind":     {[]forge.Hop{right, right, hop("results", "{}"), clean(2)}, "", verifier.Invalid},
		"no figures":                {[]forge.Hop{right, right}, "", verifier.Incomplete},
		"observations are withheld": {[]forge.Hop{right, wrong, clean(2)}, "observation", verifier.Incomplete},
	} {
		r := forge.New(1)
		design := studyrules.Design{Study: "roles", Method: studyrules.MethodAttempts, Observations: 2}
		r.Freeze(studyrules.Name1, forge.Content{studyrules.ContentDesign: design})
		r.Start()
		for _, hop := range test.hops {
			r.Add(hop)
		}
		r.Seal()
		r.Withhold(test.withhold, test.withhold)
		report := judge(t, r.Bundle(), verifier.Options{Trust: r.Trust(), AllowWithheld: true, Require: []string{"results"}})
		if report.Verdict != test.want {
			t.Errorf("%s: %s, want %s\n%+v", name, report.Verdict, test.want, report.Checks)
		}
	}
}
