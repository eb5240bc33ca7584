//go:build linux

package agent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// writeTree makes files that anyone may read and run. A text that starts with "-> " makes a link.
func writeTree(t *testing.T, top string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(top, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o755), os.Chmod(path, 0o755))
		}
		for dir := filepath.Dir(path); len(dir) >= len(top); dir = filepath.Dir(dir) {
			err = errors.Join(err, os.Chmod(dir, 0o755))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// changesOf records a script in a folder of files, and returns the changes by path, and the bundle's text.
func changesOf(t *testing.T, files map[string]string, script string) (map[string]agent.Change, string) {
	work, home := t.TempDir(), runnertest.NewHome(t, "")
	writeTree(t, work, files)
	job := jobOf(home, agent.Command{WorkDir: work, Args: []string{"sh", "-ec", script}, Stderr: os.Stderr})
	_, result, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Plain(t), job)
	if err != nil || result.Status != 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	changes := map[string]agent.Change{}
	for _, c := range result.Changes {
		changes[c.Path] = c
	}
	return changes, home.Verify().Text
}

func TestBothVersionsOfAnEditedFileAreKept(t *testing.T) {
	t.Parallel()
	changes, text := changesOf(t, map[string]string{
		"edited": "the first draft", "removed": "an old note", "same": "never touched", "binary": "\x00",
		"long":       strings.Repeat("\n", 4<<20+1),
		".gitignore": "*.log", "run.log": "an earlier log",
	}, `printf 'the %s draft' second >edited; rm removed; echo >>binary; echo >long
		echo later >run.log; echo edited >>.gitignore
		mkdir -p .git/objects/ab; printf 'packed %s' away >.git/objects/ab/cd; echo >.git/config`)
	for path, want := range map[string]string{
		"edited": "true true false", "removed": "true false false", "binary": "false true false",
		"long": "false true false", "run.log": "false true true", ".git/config": "false true true", ".git/objects/ab/cd": "false false true",
	} {
		c := changes[path]
		leftOut := path == "binary" || path == "long" || path == ".git/objects/ab/cd"
		if fmt.Sprint(c.KeptBefore, c.Kept, c.Ignored) != want || leftOut != (c.LeftOut != "") {
			t.Errorf("got %+v", c)
		}
	}
	for part, want := range map[string]bool{
		"workdir-before/edited": true, "the first draft": true, "the second draft": true, "an old note": true,
		"never touched": false, "an earlier log": false, "packed away": false,
	} {
		if strings.Contains(text, part) != want {
			t.Errorf("the record holds %q: %v", part, !want)
		}
	}
}

func TestIgnoredFoldersNeverCrowdOutASourceEdit(t *testing.T) {
	t.Parallel()
	changes, _ := changesOf(t, map[string]string{"src/main.js": "old", ".gitignore": "/build/\n"}, `
		for folder in node_modules/a build env; do mkdir -p $folder; (cd $folder; seq 340 | xargs touch); done
		touch env/pyvenv.cfg; echo new >src/main.js; echo >src/new.js`)
	if edit := changes["src/main.js"]; !edit.Kept || !edit.KeptBefore || !changes["src/new.js"].Kept {
		t.Errorf("got %+v and %+v", edit, changes["src/new.js"])
	}
	leftOut := 0
	for _, c := range changes {
		if c.Ignored == strings.HasPrefix(c.Path, "src/") {
			t.Fatalf("got %+v", c)
		}
		if c.LeftOut == "over the limit of 1000 files" {
			leftOut++
		}
	}
	if leftOut != 23 {
		t.Errorf("%d files are said to be left out, of 1,023", leftOut)
	}
}
