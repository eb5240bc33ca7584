//go:build linux

package agent_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
)

const execRules = `- {name: no-rm, action: exec, when: 'program.endsWith("/rm")', decision: deny}
- {name: ask-touch, action: exec, when: 'program.endsWith("/touch")', decision: ask}
`

func TestExecRulesDenyAndHoldPrograms(t *testing.T) {
	t.Parallel()
	engine, home, work := sandboxtest.Podman(t), runnertest.NewHome(t, execRules), t.TempDir()
	writeTree(t, work, map[string]string{".env": "KEY=" + realKey})
	var out strings.Builder
	job := jobOf(home, agent.Command{WorkDir: work, Stdout: &out, Stderr: &out, Args: []string{"sh", "-c", `exec 2>&1
		rm .env; echo "rm $?"; touch granted; touch refused; echo "touch $?"
		env true "$(cat .env)" "$(printf '\377')"; ls -A`}})
	ended := make(chan error)
	go func() {
		_, _, err := agent.Record(t.Context(), home.Recorder, engine, job)
		ended <- err
	}()
	home.Answer("granted", true)
	home.Answer("refused", false)
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"no-rm", "rm 126\n", "touch 126\n.env\ngranted\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
	bundle := home.Verify()
	if n := bundle.Kinds["request"]; n != 8 || strings.Contains(bundle.Text, realKey) {
		t.Errorf("%d programs are recorded, of 8, or the key is: %s", n, bundle.Text)
	}
	for _, name := range []string{"policy", "approvals", "coverage"} {
		if check := bundle.Check(name); check.Status != verifier.Pass {
			t.Error(check)
		}
	}
}

func TestAStoppedAgentsHeldProgramIsWithdrawnAndItCanTidyUp(t *testing.T) {
	t.Parallel()
	engine, home, work := sandboxtest.Podman(t), runnertest.NewHome(t, execRules), t.TempDir()
	job := jobOf(home, agent.Command{WorkDir: work, Args: []string{"sh", "-c", `trap '' TERM; touch held; mkdir tidied`}})
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, _, err := agent.Record(ctx, home.Recorder, engine, job)
		ended <- err
	}()
	home.Waiting("held")
	interrupt()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if left := must(os.ReadDir(work)); len(left) != 1 || left[0].Name() != "tidied" {
		t.Errorf("the folder holds %v", left)
	}
	home.Verify()
}

func TestWithoutASandboxProgramsAreSaidToBeUnseen(t *testing.T) {
	t.Parallel()
	home := runnertest.NewHome(t, execRules)
	job := jobOf(home, agent.Command{Args: []string{"true"}})
	var notice string
	job.Notice = func(line string) { notice = line }
	if _, _, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Plain(t), job); err != nil {
		t.Fatal(err)
	}
	check := home.Verify().Check("coverage")
	if check.Status != verifier.Weak || !strings.Contains(check.Detail, "programs") || !strings.Contains(notice, "exec rules") {
		t.Errorf("got %v, and the notice %q", check, notice)
	}
}

func TestSecretsThatArePassedInStayOutOfTheRecord(t *testing.T) {
	t.Parallel()
	const given, flag, inFile = "quiet-walrus-1987", "plain-heron-2231", "dusty-otter-7714"
	home, work := runnertest.NewHome(t, ""), t.TempDir()
	writeTree(t, work, map[string]string{".env": "PORT=8080\nDB_PASSWORD=" + inFile + "\n"})
	job := jobOf(home, agent.Command{WorkDir: work, Env: []string{"DEPLOY=" + given}, Args: []string{"sh", "-c",
		`env echo "$DEPLOY" "$2" >said; touch "$DEPLOY"; echo DEBUG=1 >>.env`, "sh", "--token", flag}})
	job.Hider = secrets.NewHider()
	if _, _, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Podman(t), job); err != nil {
		t.Fatal(err)
	}
	text := home.Verify().Text
	for part, want := range map[string]bool{given: false, flag: false, inFile: false, "PORT=8080": true, "--token": true} {
		if strings.Contains(text, part) != want {
			t.Errorf("the record holds %q: %v", part, !want)
		}
	}
	if n := job.Hider.Count(); n != 3 {
		t.Errorf("%d values are said to be hidden", n)
	}
}

func TestASecretFromAFileIsHiddenWhereNoNameGivesItAway(t *testing.T) {
	t.Parallel()
	const inWork, mounted, written = "dusty-otter-7714", "plain-heron-2231", "quiet-walrus-1987"
	home, work, keys := runnertest.NewHome(t, ""), t.TempDir(), t.TempDir()
	writeTree(t, work, map[string]string{"api/.env": "DB_PASSWORD=" + inWork + "\n"})
	writeTree(t, keys, map[string]string{"token": mounted + "\n"})
	job := jobOf(home, agent.Command{
		WorkDir: work, Mounts: []sandbox.Mount{{Source: keys + "/token"}},
		Args: []string{"sh", "-c", `env echo "$1" "$2"; printf %s-1987 quiet-walrus >password.txt`, "sh", inWork, mounted},
	})
	if _, _, err := agent.Record(t.Context(), home.Recorder, sandboxtest.Podman(t), job); err != nil {
		t.Fatal(err)
	}
	text := home.Verify().Text
	for part, want := range map[string]bool{inWork: false, mounted: false, written: false, "password.txt": true} {
		if strings.Contains(text, part) != want {
			t.Errorf("the record holds %q: %v", part, !want)
		}
	}
}
