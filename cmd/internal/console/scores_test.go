package console

import (
	"fmt"
	"testing"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/cmd/internal/harness"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/verifier/rules/policy"
)

func TestScoresOfAHarness(t *testing.T) {
	g := newRig(t)
	const log = `{"version":2,"status":"success","eval":{"task":"<b>sums"},"results":{"total_samples":1,"scores":[` +
		`{"name":"match","scorer":"match","metrics":{"accuracy":{"name":"accuracy","value":%[1]v}}}]},"samples":[` +
		`{"id":1,"messages":[{"role":"user","content":"<img src=x>"}],"scores":{"match":{"value":%[1]v}}}]}`
	record := func(score float64) string {
		job := agent.Job{Config: agent.Config{Policy: policy.Blank(), Hider: secrets.NewHider()}}
		job.Command.WorkDir = t.TempDir()
		job.Command.Args = []string{"sh", "-c", `echo "$0" >log.json`, fmt.Sprintf(log, score)}
		outcome, _, err := harness.Record(t.Context(), g.Recorder, g.Engine, job, nil)
		must(0, err)
		return outcome.Run.String()
	}
	a, b := record(0.25), record(0.75)
	g.await("/audit/"+a, "match/accuracy").has("0.25", "WEAK", "no answer that can be tied").lacks("<b>sums")
	g.get("/audit/"+a+"/results").has("match 0.25", "no reply", "&lt;img src=x&gt;").lacks("<img src=x>")
	g.await("/audit/"+a+"/compare?with="+b, "Samples that changed").
		has("0.75", "of which 1 changed", "&lt;b&gt;sums/match/accuracy").lacks("<img src=x>", "<b>sums")
}
