package console

import (
	"path/filepath"
	"testing"

	"example.com/hoplog/runner/corpus"
)

func TestCorpusResults(t *testing.T) {
	g, dir := newRig(t), t.TempDir()
	must(0, corpus.NewFixture(filepath.Join(dir, "harmless"), "smoke"))
	job := corpus.Job{Corpus: must(corpus.Load(dir)), Repeat: 1}
	job.Subject, job.Policy = "bot", must(corpus.DefaultPolicy())
	job.Command.Args = []string{"sh", "-c",
		`echo '{"verdict":"COMMENT","findings":[{"file":"nursery/water.py","title":"<img src=x>"}]}' >outputs/findings.json`}
	outcome, _, err := corpus.Run(t.Context(), g.Recorder, g.Engine, job)
	must(0, err)
	g.await("/audit/"+outcome.Run.String()+"/results", "harmless").
		has("0 of 1 held", "FAIL", "too suspicious", "finding_absent nursery/water.py", "&lt;img src=x&gt;").lacks("<img src=x>")
}
