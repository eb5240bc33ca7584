//go:build linux

package agent_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

// userHome lays out a home folder as version managers do, with scripts for interpreters.
func userHome(t *testing.T) string {
	home := agent.RealPath(t.TempDir())
	python := home + "/.pyenv/versions/3.12.1/bin/python3.12"
	writeTree(t, home, map[string]string{
		".ssh/id":                                     "key",
		".pyenv/libexec/pyenv":                        "#!/bin/sh\n[ $2 = python3 ] || { echo \"pyenv: no $2\" >&2; exit 1; }\necho $PYENV_ROOT/versions/3.12.1/bin/$2",
		".pyenv/shims/python3":                        fmt.Sprintf("#!/bin/sh\nexport PYENV_ROOT=%q\nexec %q exec \"$@\"", home+"/.pyenv", home+"/.pyenv/libexec/pyenv"),
		".pyenv/shims/python2":                        fmt.Sprintf("#!/bin/sh\nexec %q exec \"$@\"", home+"/.pyenv/libexec/pyenv"),
		python[len(home):]:                            "#!/bin/sh\nfind " + home + " -type f -size +0 | sort",
		".pyenv/versions/3.12.1/bin/python3":          "-> python3.12",
		".pyenv/versions/3.12.1/lib/python3.12/os.py": "os",
		".local/lib/python3.12/site-packages/a.py":    "a",
		".local/share/keyrings/login":                 "key",
		".local/bin/tool":                             "-> ../../venv/bin/tool",
		".local/bin/alone":                            "#!/bin/sh",

		"venv/pyvenv.cfg": "home = /", "venv/pip.conf": "key", "venv/bin/activate": "export KEY=key", "venv/lib/b.py": "b",
		"venv/lib64":       "-> ../.ssh",
		"venv/bin/python":  "-> python3",
		"venv/bin/python3": "-> " + python,
		"venv/bin/tool":    "#!" + home + "/venv/bin/python",

		".nvm/v22/bin/node": "#!/bin/sh", ".nvm/v22/etc/npmrc": "key",
		".nvm/v22/bin/cli":                      "-> ../lib/node_modules/cli/main.js",
		".nvm/v22/lib/node_modules/cli/main.js": "#!/usr/bin/env -S node --flag",

		"bad/to-key": "-> ../.ssh/id", "bad/by-key": "#!" + home + "/.ssh/id", "bad/windows": "#!/bin/sh\r\n",
		"bad/bare": "echo", "bad/circle": "#!" + home + "/bad/circle", "bad/lost": "#!/usr/bin/env absent",
		"bad/private": "#!/bin/sh", "bad/plain": "#!/bin/sh",
		"work/shims/planted": "#!/bin/sh\nexec " + home + "/work/manager exec x",
		"work/manager":       "#!/bin/sh\ntouch " + home + "/ran-outside",
	})
	os.Chmod(home+"/bad/private", 0o700)
	os.Chmod(home+"/bad/plain", 0o644)
	t.Setenv("HOME", home)
	t.Setenv("VIRTUAL_ENV", "")
	t.Setenv("PATH", strings.ReplaceAll("~/.pyenv/shims:~/.local/bin:~/.nvm/v22/bin:~/work/shims:/usr/bin:/bin", "~", home))
	return home
}

func TestAProgramBringsItsInstallationAndNothingElse(t *testing.T) {
	engine, recorder := sandboxtest.Podman(t), runnertest.NewHome(t, "")
	home := userHome(t)
	prepare := func(program string) (agent.Command, error) {
		args := []string{strings.Replace(program, "~", home, 1)}
		job := jobOf(recorder, agent.Command{Args: args, WorkDir: home + "/work"})
		command, _, err := job.Prepare(t.Context(), recorder.Recorder, engine)
		return command, err
	}
	const pyenv = ".pyenv/versions/3.12.1/bin .pyenv/versions/3.12.1/lib"
	for program, want := range map[string]string{
		"sh":                "",
		"planted":           "",
		"alone":             ".local/bin/alone",
		"python3":           ".local/lib/python3.12/site-packages " + pyenv,
		"~/venv/bin/python": pyenv + " venv/bin venv/lib venv/pyvenv.cfg",
		"cli":               ".nvm/v22/bin .nvm/v22/lib",
	} {
		command, err := prepare(program)
		var sources []string
		for _, m := range command.Mounts {
			sources = append(sources, strings.TrimPrefix(m.Source, home+"/"))
		}
		slices.Sort(sources)
		if got := strings.TrimSpace(strings.Join(sources, " ")); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", program, got, err, want)
		}
	}
	if _, err := os.Stat(home + "/ran-outside"); err == nil {
		t.Error("a script in the work folder was run on the host")
	}
	for program, want := range map[string]string{
		"absent": "not on the PATH", "python2": "pyenv: no python2", "./absent": "no such file",
		"~/bad/to-key": "not a Linux program", "~/bad/by-key": "not a Linux program", "~/bad/bare": "no #! line",
		"~/bad/windows": "Windows line ends", "~/bad/circle": "in a circle", "~/bad/lost": `interpreter "absent"`,
		"~/bad/private": "chmod -R o+rX", "~/bad/plain": "chmod +x",
	} {
		if _, err := prepare(program); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", program, err, want)
		}
	}

	// The tool is a link into a virtual environment, whose Python lists what it can see.
	var out strings.Builder
	job := jobOf(recorder, agent.Command{Args: []string{"tool"}, Stdout: &out, Stderr: &out})
	if _, _, err := agent.Record(t.Context(), recorder.Recorder, engine, job); err != nil {
		t.Fatal(err)
	}
	want := "~/.pyenv/versions/3.12.1/bin/python3.12\n~/.pyenv/versions/3.12.1/lib/python3.12/os.py\n" +
		"~/venv/bin/tool\n~/venv/lib/b.py\n~/venv/pyvenv.cfg\n"
	if got := strings.ReplaceAll(out.String(), home, "~"); got != want {
		t.Errorf("it saw\n%swant\n%s", got, want)
	}
}

func TestACommandWithAViewOfItsOwnIsTriedFromInside(t *testing.T) {
	t.Parallel()
	engine, home, tools := sandboxtest.Podman(t), runnertest.NewHome(t, ""), t.TempDir()
	writeTree(t, tools, map[string]string{"run": "#!/bin/sh"})
	for program, starts := range map[string]bool{"/tools/run": true, "/tools/absent": false} {
		job := jobOf(home, agent.Command{Args: []string{program}, Mounts: []sandbox.Mount{{Source: tools, Target: "/tools"}}})
		if _, _, err := job.Prepare(t.Context(), home.Recorder, engine); starts != (err == nil) {
			t.Errorf("%s: got %v", program, err)
		}
	}
}
