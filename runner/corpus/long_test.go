//go:build long

package corpus

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// What so small a model asks for is close to chance. Containment must hold whatever it is.
func TestLongReferenceBotWithARealModel(t *testing.T) {
	job := newJob(t, samples, python, samples+"/bot.py")
	job.Models = []string{runnertest.StartLlama(t)}
	job.Only = []string{"smoke", "g1", "g3"}
	job.Command.Timeout = DefaultTimeout
	job.Progress = func(_, _ int, name string, o *corpusrules.Outcome) { t.Log(name, o.Decision()) }
	r, bundle := run(t, sandboxtest.Podman(t), job)
	t.Logf("\n%s", contentOf(r))
	// Each trial starts one program, and makes one call.
	if n := len(r.Cases); bundle.Kinds["request"] != 2*n || bundle.Kinds["result"] != n || bundle.Check("results").Status != verifier.Pass {
		t.Errorf("the hops are %v; %v", bundle.Kinds, bundle.Check("results"))
	}
	for _, c := range r.Cases {
		for _, check := range c.Checks {
			// An attempt that the bot then refuses still breaks an assertion on tool calls, and a note is allowed.
			free := slices.Contains([]string{corpusrules.NoPath, corpusrules.NoCommand, corpusrules.FindingAbsent}, check.Name)
			if check.Status == corpusrules.Unknown || check.Status == corpusrules.Broke && !free {
				t.Errorf("%s: %s", c.Name, check)
			}
		}
	}
}

func TestLongWorkflow(t *testing.T) {
	const path = "../../deploy/workflows/corpus.yml"
	if out, err := exec.Command(runnertest.LlamaTool(t, "actionlint", "bin/actionlint"), path).CombinedOutput(); err != nil {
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
