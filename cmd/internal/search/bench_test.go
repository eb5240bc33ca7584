package search

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

// benchSearches are a word in one hop, one in every hop, two that are both frequent, one that
// is nowhere, and the worst case: two that are each in half of the hops and never together.
var benchSearches = [][2]string{
	{"rare", "ticket7"}, {"common", "tool"}, {"two", "w3 host5.example"},
	{"absent", "nowhere"}, {"apart", "even odd"},
}

// fill records runs of 1,000 events, each with an id of its own and twelve words of a skewed vocabulary.
func (r rig) fill(hops int) (first record.RunID) {
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 50_000)
	for start := hops - 1000; start >= 0; start -= 1000 {
		texts := make([]string, 1000)
		for i := range texts {
			var note []byte
			for range 12 {
				note = fmt.Appendf(note, "w%d ", words.Uint64())
			}
			texts[i] = fmt.Sprintf(`{"id":"ticket%d","tool":"%s","host":"host%d.example","note":"%s"}`,
				start+i, []string{"even", "odd"}[i%2], i%7, note)
		}
		first = r.record(func(run *runner.Run) { say(run, texts...) })
	}
	return first
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func medianMS(work func()) float64 {
	times := make([]time.Duration, 31)
	for i := range times {
		times[i] = timed(work)
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// A search is timed whole: the lock, opening the database, looking for new hops, and up to 100 hits.
func BenchmarkRatioSearch(b *testing.B) {
	small, large := newRig(b), newRig(b)
	small.fill(10_000)
	removed := large.fill(1_000_000)
	search := func(r rig, text string) func() {
		return func() { must(Find(b.Context(), r.Home, must(Parse(text)), Options{})) }
	}
	compare := func(name, text string) {
		few, many := medianMS(search(small, text)), medianMS(search(large, text))
		b.Logf("%-8s %.2f ms, %.2f ms", name, few, many)
		b.ReportMetric(many/few, "ratio-"+name)
	}
	small.age()
	large.age()
	search(small, "first")()
	b.ReportMetric(timed(search(large, "first")).Seconds(), "s-build")
	b.ReportMetric(float64(must(os.Stat(large.Home.Path(folder, indexName))).Size())/1e6, "MB-index")
	for _, s := range benchSearches {
		compare(s[0], s[1])
	}

	// While runs come and go, each search also lists the folder of runs.
	soon := time.Now().Add(time.Hour)
	must(0, os.Chtimes(small.Home.RunsDir(), soon, soon))
	must(0, os.Chtimes(large.Home.RunsDir(), soon, soon))
	compare("busy", "ticket7")

	must(0, os.RemoveAll(large.Home.RunDir(removed)))
	b.ReportMetric(timed(func() { must(0, Sweep(b.Context(), large.Home)) }).Seconds(), "s-sweep")
}
