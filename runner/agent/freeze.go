package agent

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/broker/journal"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// freezeTest reads what a replay needs besides the command line: the inputs and
// the environment. command is the job's, as [Job.Prepare] returned it.
func (job *Job) freezeTest(ctx context.Context, command Command) (*frozenInputs, []journal.Content, error) {
	_, forProxy, err := job.parts()
	if err != nil {
		return nil, nil, err
	}
	inputs, err := readInputs(ctx, command, forProxy.Keys, job.Hider)
	if err != nil {
		return nil, nil, err
	}
	environment := job.environment(inputs.hide)
	environment.Packages = command.Packages()
	for _, upstream := range forProxy.Models {
		environment.Models = append(environment.Models, upstream.Name)
	}
	frozen := []journal.Content{
		journal.JSON(harnessrules.ContentInputs, inputs.Inputs),
		journal.JSON(harnessrules.ContentEnvironment, environment),
	}
	return inputs, frozen, nil
}

// environment describes what the user asked for. hide puts markers in place of secrets.
func (job *Job) environment(hide func(string) string) harnessrules.Environment {
	c := job.Command
	e := harnessrules.Environment{Dir: c.Dir, Writable: c.WorkDir != "", Memory: c.Limits.Memory}
	if e.Writable {
		e.Dir = RealPath(c.WorkDir)
	}
	e.Dir = strings.ToValidUTF8(e.Dir, "\uFFFD")
	for _, setting := range c.Env {
		// A value that was handed on from this process was never typed, and may be a secret of any look.
		name, value, _ := strings.Cut(setting, "=")
		inherited, isSet := os.LookupEnv(name)
		if (!isSet || inherited != value) && hide(setting) == setting {
			e.Settings = append(e.Settings, strings.ToValidUTF8(setting, "\uFFFD"))
		}
	}
	for _, secret := range job.Secrets {
		e.Secrets = append(e.Secrets, secret.Variable)
	}
	for _, m := range c.Mounts {
		if source, _ := filepath.Abs(m.Source); m.Source != "" && (source != c.Dir || m.Target != "") {
			target := strings.ToValidUTF8(cmp.Or(m.Target, source), "\uFFFD")
			e.Mounts = append(e.Mounts, harnessrules.Mount{Target: target, Packages: len(packagesIn(source)) > 0})
		}
	}
	return e
}
