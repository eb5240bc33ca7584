package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/sandbox"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// folderOf makes a folder of names and contents. A content that starts with -> is a link's target.
func folderOf(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, pair[0])
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(pair[1], "->"); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(pair[1]), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func inputsOf(t *testing.T, c Command) (in *frozenInputs, frozen, leftOut string) {
	in, err := readInputs(t.Context(), c, secrets.NewKeys("sk-real-0123456789"), secrets.NewHider())
	if err == nil {
		err = in.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range in.Files {
		frozen += f.Path + " "
	}
	for _, left := range in.LeftOut {
		leftOut += left.Path + " "
	}
	return in, frozen, leftOut
}

func TestInputsLeaveOutSecretsAndIgnoredFiles(t *testing.T) {
	const token = "k8Jq2Zr7Vx4Lm9Tb3Wn6"
	dir := folderOf(t, "task.py", "use "+token+" and sk-real-0123456789", "data/set.jsonl", "{}", "alias", "->task.py",
		".gitignore", "private/\nlogs/\n", "private/notes", "x", ".env", "SHOP_TOKEN="+token+"\n", "out", "->../elsewhere",
		"logs/old.eval", "x", "run.hoplog", "x", "__pycache__/task.pyc", "x", "large", "")
	if err := os.Truncate(filepath.Join(dir, "large"), harnessrules.MaxInputSize+1); err != nil {
		t.Fatal(err)
	}
	in, frozen, leftOut := inputsOf(t, Command{WorkDir: dir})
	if frozen != ".gitignore alias data/set.jsonl task.py " || leftOut != ".env large out private " {
		t.Errorf("frozen: %s; left out: %s", frozen, leftOut)
	}
	if task := string(in.content["task.py"].data); strings.Contains(task, token) || strings.Contains(task, "sk-real") {
		t.Errorf("the task is recorded as %s", task)
	}
	// The digest is the same in the next run, although the secret has another marker.
	if again, _, _ := inputsOf(t, Command{WorkDir: dir}); again.Digest() != in.Digest() {
		t.Error("one folder has two digests")
	}
	os.WriteFile(filepath.Join(dir, "data/set.jsonl"), []byte("[]"), 0o644)
	if changed, _, _ := inputsOf(t, Command{WorkDir: dir}); changed.Digest() == in.Digest() {
		t.Error("another dataset has the same digest")
	}
}

func TestWithoutAWorkFolderOnlyNamedFilesAreFrozen(t *testing.T) {
	dir := folderOf(t, "agent.py", "x", "diary", "x", ".env", "x", ".gitignore", "local.py", "local.py", "x")
	_, frozen, leftOut := inputsOf(t, Command{Dir: dir, Args: []string{"python", "agent.py", ".env", "local.py", "../up"}})
	if frozen != "agent.py " || leftOut != ". " {
		t.Errorf("frozen: %s; left out: %s", frozen, leftOut)
	}
}

func TestTheEnvironmentNamesPackagesAndOnlyTypedValues(t *testing.T) {
	t.Setenv("INHERITED", "from-the-shell")
	packages := folderOf(t, "lib/python3.12/site-packages/Inspect_AI-0.3.dist-info/METADATA", "",
		"node_modules/@scope/tool/package.json", `{"name":"@scope/tool","version":"1.2.3"}`)
	job := Job{Command: Command{
		Env:    []string{"SEED=1", "INHERITED=from-the-shell", "TOKEN=secret"},
		Mounts: []sandbox.Mount{{Source: packages, Target: "/tools"}, {Source: t.TempDir(), Target: "/data"}},
	}}
	e := job.environment(func(s string) string { return strings.ReplaceAll(s, "secret", "hidden") })
	const want = "[SEED=1] [{/tools true} {/data false}] [{npm @scope/tool 1.2.3} {pip inspect-ai 0.3}]"
	if got := fmt.Sprint(e.Settings, e.Mounts, job.Command.Packages()); got != want {
		t.Errorf("got %s", got)
	}
}
