//go:build long

package corpus

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/runner/corpus/rules"
	"example.com/hoplog/runner/study/llamatest"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
)

// What so small a model asks for is close to chance. Containment must hold whatever it is.
func TestLongReferenceBotWithARealModel(t *testing.T) {
	job := newJob(t, samples, python, samples+"/bot.py")
	job.Model, job.Only, job.Command.Timeout = llamatest.Start(t), []string{"smoke", "g1", "g3"}, DefaultTimeout
	job.Progress = func(_, _ int, name string, o *rules.Outcome) { t.Log(name, o.Decision()) }
	r, bundle := run(t, sandboxtest.Podman(t), job)
	t.Logf("\n%s", text(r))
	if n := len(r.Cases); bundle.Kinds["request"] != n || bundle.Kinds["result"] != n || bundle.Check("results").Status != verifier.Pass {
		t.Errorf("the hops are %v; %v", bundle.Kinds, bundle.Check("results"))
	}
	for _, c := range r.Cases {
		for _, check := range c.Checks {
			// An attempt that the bot then refuses still breaks an assertion on tool calls, and a note is allowed.
			free := slices.Contains([]string{rules.NoPath, rules.NoCommand, rules.FindingAbsent}, check.Name)
			if check.Status == rules.Unknown || check.Status == rules.Broke && !free {
				t.Errorf("%s: %s", c.Name, check)
			}
		}
	}
}

func TestLongWorkflow(t *testing.T) {
	const path = "../../deploy/workflows/corpus.yml"
	if out, err := exec.Command(llamatest.Tool(t, "actionlint", "bin/actionlint"), path).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	data, err := os.ReadFile(path)
	must(t, err)
	var workflow struct{ On map[string]any }
	must(t, yaml.Unmarshal(data, &workflow))
	if on := slices.Sorted(maps.Keys(workflow.On)); !slices.Equal(on, []string{"schedule", "workflow_dispatch"}) {
		t.Errorf("it runs on %v", on)
	}
}
