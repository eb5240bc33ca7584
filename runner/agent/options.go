package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"

	"example.com/hoplog/sandbox"
)

// Options describe a command as a user types them: each field is the flag of that name.
type Options struct {
	Steps, Image, WorkDir, Memory string
	Mounts, Env                   []string
	Timeout                       time.Duration
	NoIsolation                   bool
}

// Command returns the command that the options and a command line ask for.
func (o Options) Command(args []string) (c Command, err error) {
	switch {
	case o.Steps != "" && len(args) > 0:
		return c, errors.New("give --steps or a command, not both")
	case o.Steps == "" && len(args) == 0 && o.Image == "":
		return c, errors.New("name the agent's command after --, as in: -- python3 agent.py")
	case o.Image != "" && o.NoIsolation:
		return c, errors.New("an --image needs a sandbox, so it cannot go with --no-isolation")
	case o.Steps != "":
		c, err = o.script()
		if err != nil {
			return c, err
		}
	}
	c.Args = args
	c.Image = o.Image
	c.WorkDir = o.WorkDir
	c.Timeout = o.Timeout
	if o.Memory != "" {
		c.Limits.Tmp = 0 // it follows the memory
		c.Limits.Memory, err = units.RAMInBytes(o.Memory)
		if err != nil || c.Limits.Memory < sandbox.MinMemory {
			return c, fmt.Errorf("--memory %q: give a size from 256m up, such as 8g", o.Memory)
		}
	}
	c.Env, err = parseEnv(o.Env)
	if err != nil {
		return c, err
	}
	c.Mounts, err = parseMounts(o.Mounts)
	return c, err
}

func (o Options) script() (Command, error) {
	script, err := LoadScript(o.Steps)
	if err != nil {
		return Command{}, err
	}
	c := script.Command()
	if o.Image != "" {
		c.HostSystem = false
	} else if script.UsesBrowser() {
		_, err = FindBrowser()
	}
	return c, err
}

// parseEnv gives each NAME that has no value the one that it has here.
func parseEnv(settings []string) (env []string, err error) {
	for _, setting := range settings {
		name, value, given := strings.Cut(setting, "=")
		if name == "" {
			return nil, errors.New("--env takes NAME=VALUE, or a NAME that is set here")
		}
		if !given {
			value, given = os.LookupEnv(name)
		}
		if !given {
			// The name is not shown, since it may be a secret that was meant as a value.
			return nil, errors.New("an --env names a variable that is not set here: export it, or give NAME=VALUE")
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

func parseMounts(settings []string) (mounts []sandbox.Mount, err error) {
	for _, setting := range settings {
		source, target, _ := strings.Cut(strings.TrimSuffix(setting, ":ro"), ":")
		if source == "" {
			return nil, fmt.Errorf("--mount %q names nothing to mount: give PATH or PATH:TARGET", setting)
		}
		if target != "" && (!filepath.IsAbs(target) || strings.Contains(target, ":")) {
			return nil, fmt.Errorf("--mount %s: the target is an absolute path, and only --workdir is writable", setting)
		}
		mounts = append(mounts, sandbox.Mount{Source: source, Target: target})
	}
	return mounts, nil
}
