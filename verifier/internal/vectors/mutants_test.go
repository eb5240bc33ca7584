package vectors

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
	"example.com/hoplog/verifier/internal/forge"
)

var (
	effort = flag.Int("effort", 1, "make so many times more mutants, and ways to withhold")
	only   = flag.String("only", "", "take only the vectors whose names match this regular expression")
)

// chosenVectors returns the generated vectors that -only names.
func chosenVectors() []Vector {
	// TestStoredVectorsAreTheGeneratedOnes reports the error.
	vectors, _ := generated()
	wanted := regexp.MustCompile(*only)
	return slices.DeleteFunc(slices.Clone(vectors), func(v Vector) bool { return !wanted.MatchString(v.Name) })
}

var generated = sync.OnceValues(All)

// An original is an honest run to make mutants of.
type original struct {
	name    string
	run     *forge.Run
	signers []string // a pin for each, with its role
	report  *verifier.Report
}

// judge signs hops with the original's keys, and verifies them with every key pinned.
func (o *original) judge(hops []*record.Hop) (Vector, *verifier.Report) {
	run, witness := o.run.Rewrite(hops)
	v := Vector{Bundle: run.Bundle(), Vector: conformance.Vector{
		Version: record.Version,
		Trust:   fmt.Sprintf("log %s\nwitness w %s\nquorum w\n", run.Log.Key.VKey(), witness.VKey()),
		Options: conformance.Options{Signers: o.signers},
	}}
	report := must(v.Verify(v.Bundle))
	v.Verdict = report.Verdict
	v.Checks = map[string]verifier.Status{}
	for _, c := range report.Checks {
		v.Checks[c.Name] = c.Status
	}
	return v, report
}

// A population is the honest runs under one version of one kind of rules.
type population struct {
	originals []*original
	words     map[string][]string
}

// honestRuns gathers, by their rules, the short VALID vectors that withhold nothing and ran to their end.
func honestRuns(t *testing.T) map[string]*population {
	const maxHops = 60
	byRules := map[string]*population{}
	for _, v := range chosenVectors() {
		if v.Verdict != verifier.Valid || len(v.Run.Hops) > maxHops || len(v.Run.Blobs) > 0 {
			continue
		}
		report := must(v.Verify(v.Bundle))
		if report.Withheld != nil || report.State == record.Failed {
			continue
		}
		// Any change to scores that are already in doubt leaves them so.
		if report.Check("scores").Status == verifier.Weak {
			continue
		}
		o := &original{name: v.Name, run: v.Run}
		for _, s := range report.Signers {
			o.signers = append(o.signers, s.Role+"="+s.Key)
		}
		_, o.report = o.judge(v.Run.CopyHops())
		if o.report.Verdict != verifier.Valid {
			t.Fatalf("%s is not VALID when signed again: %s", v.Name, o.report.Why())
		}
		if byRules[report.Rules] == nil {
			byRules[report.Rules] = &population{words: map[string][]string{}}
		}
		byRules[report.Rules].add(o)
	}
	return byRules
}

func (p *population) add(o *original) {
	p.originals = append(p.originals, o)
	for _, hop := range o.run.Hops {
		for field, word := range bodyWords(&hop.Body) {
			if !slices.Contains(p.words[field], *word) {
				p.words[field] = append(p.words[field], *word)
			}
		}
	}
}

// noticed reports whether a reader is told of a mutant: by the verdict, or by a check that no longer passes.
func noticed(honest, mutant *verifier.Report) bool {
	return mutant.Verdict != verifier.Valid || slices.ContainsFunc(mutant.Checks, func(c verifier.Check) bool {
		return c.Status == verifier.Weak && honest.Check(c.Name).Status != verifier.Weak
	})
}

// huntMutants requires each mutant to be noticed or explained, and passes it to keep.
func huntMutants(t *testing.T, count int, keep func(Vector)) {
	byRules := honestRuns(t)
	rules := slices.Sorted(maps.Keys(byRules))
	for _, name := range mutatedRules {
		if byRules[name] == nil && *only == "" {
			t.Errorf("no honest vector has the rules %s", name)
		}
	}
	unnoticed := map[string]int{}
	reported := map[string]bool{}
	for seed := range count {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		name := rules[seed%len(rules)]
		o := pick(random, byRules[name].originals)
		m := &mutator{random, o.run.CopyHops(), byRules[name].words}
		change := m.mutate()
		v, report := o.judge(m.hops)
		v.Name = fmt.Sprintf("mutant-%d", seed)
		v.Why = fmt.Sprintf("%s of %s", change, o.name)
		keep(v)
		if noticed(o.report, report) {
			continue
		}
		line := name + " " + change.String()
		i := slices.IndexFunc(unshowable, func(u excuse) bool { return u.matches(line) })
		if i >= 0 {
			unnoticed[unshowable[i].what]++
		} else if !reported[line] {
			reported[line] = true
			t.Errorf("%s goes unnoticed (seed %d, %s): %s", line, seed, o.name, change.detail)
		}
	}
	t.Logf("%d mutants under %d rules; unnoticed and explained: %v", count, len(rules), unnoticed)
}

// An excuse is a kind of change after which the bundle is that of another honest run.
type excuse struct {
	what     string
	patterns []string // of the rules and the mutation, as in "agent/1 change result/reply"
}

func (e excuse) matches(line string) bool {
	return slices.ContainsFunc(e.patterns, func(p string) bool { return regexp.MustCompile(p).MatchString(line) })
}

func TestMutantsAreNoticedOrExplained(t *testing.T) { huntMutants(t, *effort*400, func(Vector) {}) }
