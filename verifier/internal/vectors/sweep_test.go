package vectors

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

func TestSweep(t *testing.T) {
	byRules := honestRuns(t)
	rules := slices.Sorted(maps.Keys(byRules))
	var res []*regexp.Regexp
	for _, e := range unshowable {
		for _, p := range e.patterns {
			res = append(res, regexp.MustCompile(p))
		}
	}
	n := map[string]int{}
	tried := 0
	for seed := range 150000 {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		name := rules[seed%len(rules)]
		o := pick(random, byRules[name].originals)
		m := &mutator{random, o.run.CopyHops(), byRules[name].words}
		change := m.mutate()
		line := name + " " + change.String()
		n[line]++
		if n[line] == 1 && slices.ContainsFunc(res, func(r *regexp.Regexp) bool { return r.MatchString(line) }) {
			n[line] = 99
		}
		if n[line] > 4 {
			continue
		}
		tried++
		_, report := o.judge(m.hops)
		if !noticed(o.report, report) {
			n[line] = 99
			fmt.Printf("%s (%s) %s\n", line, o.name, change.detail)
		}
	}
	fmt.Println("done", tried, len(n))
}
