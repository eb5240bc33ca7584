package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A witnessRig is a folder with a home in it, in which commands run.
type witnessRig struct {
	*testing.T
	dir string
}

func newWitnessRig(t *testing.T) witnessRig {
	r := witnessRig{t, t.TempDir()}
	r.run("hoplog init --origin example.com/log")
	r.write("events.jsonl", "{\"step\":1}\n")
	return r
}

func (r witnessRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r witnessRig) path(name string) string { return filepath.Join(r.dir, name) }

func (r witnessRig) write(name, text string) {
	r.check(os.WriteFile(r.path(name), []byte(text), 0o600))
}

func (r witnessRig) read(name string) string {
	data, err := os.ReadFile(r.path(name))
	r.check(err)
	return string(data)
}

// pin gives the home's log these witnesses and this quorum.
func (r witnessRig) pin(lines ...string) {
	r.write("home/trust.policy", "log "+r.read("home/keys/log.pub")+strings.Join(lines, "\n")+"\n")
}

func (r witnessRig) command(line string) *exec.Cmd { return r.commandOf(strings.Fields(line)...) }

func (r witnessRig) commandOf(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "HOPLOG_HOME="+r.path("home"), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// run runs a command that must succeed, and returns all that it printed.
func (r witnessRig) run(line string) string {
	r.Helper()
	out, err := r.command(line).CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", line, err, out)
	}
	return string(out)
}

func (r witnessRig) expect(text, pattern string) {
	r.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		r.Errorf("no match for %s in:\n%s", pattern, text)
	}
}

func (r witnessRig) until(what func() string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what())
		}
	}
}

// A rigProcess runs in the background, until the test ends at the latest.
type rigProcess struct {
	*exec.Cmd
	rig    witnessRig
	output string // a file
}

func (r witnessRig) start(line string) rigProcess {
	out, err := os.CreateTemp(r.dir, "output")
	r.check(err)
	defer out.Close()
	p := rigProcess{r.command(line), r, filepath.Base(out.Name())}
	p.Stdout, p.Stderr = out, out
	r.check(p.Start())
	r.Cleanup(func() {
		if p.kill(); r.Failed() {
			r.Logf("%s:\n%s", line, r.read(p.output))
		}
	})
	return p
}

func (p rigProcess) kill() {
	p.Process.Kill()
	p.Wait()
}

// await returns the first text that the process prints to match pattern.
func (p rigProcess) await(pattern string) (match string) {
	p.rig.Helper()
	re := regexp.MustCompile(pattern)
	p.rig.until(func() string { return pattern }, func() bool {
		match = strings.TrimSpace(re.FindString(p.rig.read(p.output)))
		return match != ""
	})
	return match
}

// witness starts a witness with a new key, and returns its line for a trust file.
func (r witnessRig) witness(name, keygenFlags string) (rigProcess, string) {
	r.run("hoplog keygen " + name + " " + keygenFlags)
	r.run("hoplog witness create --key " + name + ".key --state " + name)
	p := r.start("hoplog witness serve --log home/keys/log.pub --listen 127.0.0.1:0 --key " + name + ".key --state " + name)
	return p, p.await(`(?m)^witness .*\n`)
}

func TestWitnessesCosignARunByNestedGroups(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	a, lineA := r.witness("a.example", "")
	_, lineB := r.witness("b.example", "--ml-dsa")
	c, lineC := r.witness("c.example", "")
	c.kill()
	r.pin(lineA, lineB, lineC, "group others any b.example c.example", "group both 2 a.example others", "quorum both")

	r.run("hoplog record --events events.jsonl --out run.hoplog")
	r.run("hoplog verify run.hoplog --trust home/trust.policy --require witnesses")
	r.expect(r.run("hoplog audit home/log --trust home/trust.policy --bundle run.hoplog"),
		`attempt 1 of 1, as cosigned on 20.* UTC by [ab].example, [ab].example\.`)

	response, err := http.Get(a.await(`http://\S+`) + "/metrics")
	r.check(err)
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	r.expect(string(metrics), `hoplog_witness_tree_size\{origin="example.com/log"\} 5\n`)

	r.check(a.Process.Signal(syscall.SIGTERM))
	r.check(a.Wait())
}

func TestAnAirGappedWitnessCosignsThroughFiles(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	r.run("hoplog record --events events.jsonl --out before.hoplog")
	r.run("hoplog keygen vault.example --ml-dsa --out vault.key")
	r.run("hoplog witness create --key vault.key --state state")
	r.pin("witness vault "+r.read("vault.pub"), "quorum vault")
	const cosign = "hoplog witness cosign request --key vault.key --log home/keys/log.pub --state state --out "
	request := func(flags string) {
		out, err := r.command("hoplog log request " + flags).Output()
		r.check(err)
		r.write("request", string(out))
	}

	// The first response is lost on the way back.
	request("--old 0")
	r.run(cosign + "lost")
	again := r.command(cosign + "response")
	refusal, _ := again.CombinedOutput()
	if r.expect(string(refusal), `hoplog log request --old 5\n`); again.ProcessState.ExitCode() != 1 {
		t.Errorf("a refusal exits with %d", again.ProcessState.ExitCode())
	}
	request("--old 5")
	r.run(cosign + "response")
	r.run("hoplog log publish request response")
	r.expect(r.run("hoplog audit home/log --trust home/trust.policy"), `5 entries, as cosigned on .* by vault\n`)

	// A whole run then takes one trip for each checkpoint that it waits for.
	run := r.start("hoplog record --events events.jsonl --wait 2m --out run.hoplog")
	r.until(func() string { return "the run to be sealed" }, func() bool {
		request("")
		r.run(cosign + "response")
		r.run("hoplog log publish request response")
		return strings.Contains(r.read(run.output), "is SEALED")
	})
	r.run("hoplog verify run.hoplog --trust home/trust.policy --require witnesses")
}
