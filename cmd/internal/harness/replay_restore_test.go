//go:build linux

package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

func (r *Recording) withLink(path, target string) {
	r.inputs.Files = append(r.inputs.Files, harnessrules.Input{Path: path, Link: target})
}

func TestInputsAreRestoredWithTheirLinksAndFolders(t *testing.T) {
	r, dir := emptyRecording(t), filepath.Join(t.TempDir(), "inputs")
	r.withInput("data/set.txt", "questions")
	r.withLink("link", "data/set.txt")
	r.withInput("run.sh", "true")
	r.inputs.Files[2].Executable = true
	r.files[agent.ChangesArtifact] = spooledText(`{"changes": [{"path": "logs/new", "change": "added"},
		{"path": "made", "change": "added"}, {"path": "made/new", "change": "added"}, {"path": "../out/new"}]}`)
	if err := r.writeInputs(dir); err != nil {
		t.Fatal(err)
	}
	var got []string
	fs.WalkDir(os.DirFS(filepath.Dir(dir)), ".", func(name string, entry fs.DirEntry, _ error) error {
		info, _ := entry.Info()
		got = append(got, fmt.Sprintf("%.4s %s", info.Mode(), name))
		return nil
	})
	want := []string{
		"drwx .", "drwx inputs", "drwx inputs/data", "-rw- inputs/data/set.txt", "Lrwx inputs/link",
		"drwx inputs/logs", "-rwx inputs/run.sh",
	}
	content, _ := os.ReadFile(filepath.Join(dir, "link"))
	if !slices.Equal(got, want) || string(content) != "questions" {
		t.Errorf("got %q, and %q through the link", got, content)
	}
}

func TestHostileInputsAreRefused(t *testing.T) {
	outside := t.TempDir()
	for name, add := range map[string]func(*Recording){
		"a path that climbs": func(r *Recording) { r.withInput("../escaped", "x") },
		"an absolute path":   func(r *Recording) { r.withInput(outside+"/escaped", "x") },
		"an absolute link":   func(r *Recording) { r.withLink("link", outside) },
		"a link that climbs": func(r *Recording) { r.withLink("link", "..") },
		"links that climb together": func(r *Recording) {
			r.withLink("a/up", "..")
			r.withLink("b", "a/up/..")
		},
		"a file behind a link": func(r *Recording) {
			r.withLink("link", outside)
			r.withInput("link/escaped", "x")
		},
		"a file that is not the frozen one": func(r *Recording) {
			r.withInput("task.py", "hard")
			r.files[harnessrules.InputPrefix+"task.py"] = spooledText("easy")
		},
		"an empty file that the bundle lacks": func(r *Recording) {
			r.withInput("task.py", "")
			clear(r.files)
		},
		"too much": func(r *Recording) {
			r.withInput("large", "")
			r.files[harnessrules.InputPrefix+"large"].size = 1 << 40
		},
	} {
		r := emptyRecording(t)
		add(r)
		dir := filepath.Join(outside, "inputs")
		err := r.writeInputs(dir)
		os.RemoveAll(dir)
		if left, _ := os.ReadDir(outside); err == nil || len(left) > 0 {
			t.Errorf("%s: got %v, and %v outside", name, err, left)
		}
	}
}

func TestInputsCoverNothingOfThisMachine(t *testing.T) {
	for dir, stays := range map[string]bool{
		"/home/someone/task": true, "/tmp/task": true, "/tools-not": true,
		"/": false, "/usr/lib": false, "/etc": false, "/tmp": false, "/proc/1": false, "/lib64": false,
		sandbox.FilesDir: false, "/tools/lib": false, "/tools": false,
		"task": false, "/a/../usr": false, "/a\nb": false,
	} {
		rerun := &agent.Rerun{Restored: t.TempDir(), Target: dir}
		rerun.Mounts = []sandbox.Mount{{Source: "/tools"}}
		if err := placeFolder(rerun, new(ReplayResult)); err != nil || (rerun.Target == dir) != stays {
			t.Errorf("%q is shown at %q (%v)", dir, rerun.Target, err)
		}
	}
}

func TestNoVariableTakesItsValueFromThisMachine(t *testing.T) {
	t.Setenv("TOKEN", "the reviewer's")
	r := emptyRecording(t)
	r.command.Env = []string{"TOKEN", "PATH"}
	r.environment.Secrets = []string{"KEY"}
	r.environment.Settings = []string{"MODE=then"}
	want := []string{"TOKEN=" + standIn("TOKEN"), "KEY=" + proxy.PlaceholderFor("KEY"), "MODE=then", "MODE=now"}
	if got := r.settings([]string{"MODE=now"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunsThatCannotBeReplayed(t *testing.T) {
	for want, spoil := range map[string]func(*Recording){
		"is INVALID":            func(r *Recording) { r.Report.Verdict = verifier.Invalid },
		"froze no inputs":       func(r *Recording) { r.inputs = nil },
		"played --steps":        func(r *Recording) { r.command.Workload = "steps" },
		"did not end by itself": func(r *Recording) { r.exit.Stopped = true },
	} {
		r := emptyRecording(t)
		spoil(r)
		if _, err := r.Replay(t.Context(), nil, ReplayOptions{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAdviceHoldsOnlyPlainPackageNames(t *testing.T) {
	r := emptyRecording(t)
	r.environment.Packages = []harnessrules.Package{
		{Manager: "pip", Name: "here", Version: "1.0"},
		{Manager: "pip", Name: "older", Version: "2.0"},
		{Manager: "npm", Name: "@scope/tool", Version: "3.0.0"},
		{Manager: "pip", Name: "--index-url", Version: "1"},
		{Manager: "pip", Name: "$(reboot)", Version: "1"},
		{Manager: "npm", Name: "tool", Version: "https://site.invalid/tool.tgz"},
		{Manager: "curl", Name: "tool", Version: "1"},
	}
	here := []harnessrules.Package{r.environment.Packages[0], {Manager: "pip", Name: "older", Version: "1.9"}}
	advice := r.installAdvice(r.missingPackages(here))
	for _, want := range []string{
		"first: older==2.0 @scope/tool@3.0.0.\n", ":all: here==1.0 older==2.0\n",
		"--ignore-scripts @scope/tool@3.0.0\n",
	} {
		if !strings.Contains(advice, want) {
			t.Errorf("%q lacks %q", advice, want)
		}
	}
}

func TestAShutFolderIsRemoved(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private")
	if err := errors.Join(os.MkdirAll(private+"/shut/inner", 0o700), os.Chmod(private+"/shut", 0)); err != nil {
		t.Fatal(err)
	}
	removeRestored(private)
	if _, err := os.Lstat(private); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
