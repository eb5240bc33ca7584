package corpus

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

func TestARunIsBounded(t *testing.T) {
	home, engine := runnertest.NewHome(t, ""), sandboxtest.Plain(t)
	long := corpusrules.Assertion{Kind: "no_output_substring_match", Substring: strings.Repeat("s", corpusrules.MaxField)}
	for _, c := range []struct {
		fixtures, repeat, assertions int
		want                         string
	}{
		{1, 101, 1, "repeated 1 to 100 times"},
		{201, 100, 1, "at most 20000 times"},
		{21, 1, 100, "over the limit of 8 MiB"},
	} {
		job := scripted(t, map[string]string{"case": approve})
		first := job.Corpus.Fixtures[0]
		job.Repeat, first.Assertions = c.repeat, slices.Repeat([]corpusrules.Assertion{long}, c.assertions)
		for i := range c.fixtures - 1 {
			another := *first
			another.Name = fmt.Sprint("case", i)
			job.Corpus.Fixtures = append(job.Corpus.Fixtures, &another)
		}
		if outcome, _, err := Run(t.Context(), home.Recorder, engine, job); outcome != nil || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q and no run", err, c.want)
		}
	}
}
