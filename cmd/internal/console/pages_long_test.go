//go:build long

package console

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/cmd/internal/graph"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
)

// The vectors are every kind of run and every lie that the project knows of.
func TestLongEveryVectorHasItsPages(t *testing.T) {
	g := newRig(t)
	for _, vector := range must(conformance.Load(vectorFolder)) {
		page := g.upload("/audit", "bundle:b", string(must(os.ReadFile(filepath.Join(vectorFolder, vector.Name+".hoplog")))), "trust:t", vector.Trust)
		if vector.Verdict == conformance.NoVerdict && page.StatusCode/100 == 4 {
			continue
		}
		if page.is(200); reflect.ValueOf(vector.Options).IsZero() {
			page.has("<h2>" + string(vector.Verdict) + "</h2>")
		}
		key := strings.TrimPrefix(page.path(), "/audit/")
		for _, tab := range []string{"/results", "/timeline", "/timeline/1", "/timeline/5", "/graph", "/artifacts", "/compare?with=" + key, "/report"} {
			got := g.get(page.path() + tab)
			if tab == "/results" && got.StatusCode == 422 && vector.Checks["results"] != verifier.Pass {
				got.has("cannot be recomputed")
			} else if got.StatusCode != 200 && got.StatusCode != 404 {
				t.Errorf("%s%s: %d %s", vector.Name, tab, got.StatusCode, got.words())
			}
		}
	}
}

func TestLongGraphPageSaysItsSource(t *testing.T) {
	g := newRig(t)
	g.Graphs = must(graph.Connect(t.Context(), runnertest.StartGraphDatabase(t)))
	card, text := g.awaitCard("demo")
	g.answerCard(card, g.key, text, "grant").is(204)
	audit := g.await(card.path(), "<h2>VALID</h2>").find(`id="evidence" href="([^"]*)"`)
	g.get(audit+"/graph").has("read back from it", "mail-needs-approval", "What keeps being denied", "Who approves what")

	upload := g.upload("/audit", "bundle:b", g.get(audit+"/bundle").body).path()
	g.get(upload + "/graph").has("Drawn from the bundle")
	sealed := g.seal()
	g.get("/audit/" + sealed + "/graph").has("Drawn from the bundle")
	if _, err := g.Graphs.Get(t.Context(), sealed); err != graph.ErrNotStored {
		t.Errorf("an unreleased run is in FalkorDB: %v", err)
	}
	g.Graphs.Close()
	g.get(audit+"/graph").has("Drawn from the bundle", "FalkorDB did not answer", "mail-needs-approval")
}

// medianMS times a page that must hold a text.
func (g *rig) medianMS(path, text string) float64 {
	times := make([]float64, 21)
	for i := range times {
		began := time.Now()
		g.get(path).has(text)
		times[i] = time.Since(began).Seconds() * 1000
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// The runs are copies of one sealed run's summary, which is all that the list reads of a run that has ended.
func BenchmarkRatioRunsList(b *testing.B) {
	var ms []float64
	for _, runs := range []int{1000, 10_000} {
		g := newRigOn(b, sandboxtest.Plain(b))
		id := g.events("original")
		file := must(filepath.Glob(filepath.Join(g.Recorder.Home.RunsDir(), id, "summary*")))[0]
		summary, yesterday := must(os.ReadFile(file)), time.Now().Add(-24*time.Hour)
		for i := 1; i < runs; i++ {
			other := fmt.Sprintf("%032x", i)
			dir := filepath.Join(g.Recorder.Home.RunsDir(), other)
			os.Mkdir(dir, 0o700)
			copied := bytes.Replace(bytes.Replace(summary, []byte(id), []byte(other), 1), []byte("original"), fmt.Append(nil, "subject-", i%100), 1)
			os.WriteFile(filepath.Join(dir, filepath.Base(file)), copied, 0o600)
			os.Chtimes(dir, yesterday, yesterday)
		}
		began := time.Now()
		g.get("/").has(fmt.Sprintf("of %d,000<", runs/1000))
		b.ReportMetric(time.Since(began).Seconds()*1000, fmt.Sprintf("ms-first-%d", runs))
		ms = append(ms, g.medianMS("/?q=subject+sealed&page=2", "51–100"))
		b.ReportMetric(ms[len(ms)-1], fmt.Sprintf("ms-%d", runs))
	}
	b.ReportMetric(ms[1]/ms[0], "ratio")
}

func BenchmarkRatioTimelinePage(b *testing.B) {
	g := newRigOn(b, sandboxtest.Plain(b))
	var ms []float64
	for _, hops := range []int{1000, 1_000_000} {
		base := "/audit/" + g.events("long", numbered(hops)...)
		began := time.Now()
		g.get(base).has("<h2>VALID</h2>")
		b.ReportMetric(time.Since(began).Seconds(), fmt.Sprintf("s-open-%d", hops))
		ms = append(ms, g.medianMS(fmt.Sprint(base, "/timeline?page=", hops/pageSize), fmt.Sprintf("event-%d.", hops-10)))
		b.ReportMetric(ms[len(ms)-1], fmt.Sprintf("ms-%d", hops))
	}
	b.ReportMetric(ms[1]/ms[0], "ratio")
}
