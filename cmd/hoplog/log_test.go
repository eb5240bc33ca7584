package main

import (
	"io"
	"net/http"
	"regexp"
	"syscall"
	"testing"
)

// serveLog starts the home's log as a daemon, and returns it with its URL.
func (r witnessRig) serveLog(flags string) (rigProcess, string) {
	p := r.start("hoplog log serve --listen 127.0.0.1:0 " + flags)
	return p, p.await(`http://127.0.0.1:\d+\n`)
}

// stop drains a server, which must then exit with 0.
func (p rigProcess) stop() {
	p.rig.check(p.Process.Signal(syscall.SIGTERM))
	p.rig.check(p.Wait())
}

// refuse runs a command that must fail, saying why.
func (r witnessRig) refuse(line, pattern string) {
	r.Helper()
	out, err := r.command(line).CombinedOutput()
	if r.expect(string(out), pattern); err == nil {
		r.Errorf("%s succeeded", line)
	}
}

func TestALogIsRestoredFromItsMirrorButNotFromAnOlderOne(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	_, line := r.witness("w.example", "")
	r.pin(line, "quorum w.example")
	const record, audit = "hoplog record --events events.jsonl --out run.hoplog --log ", "hoplog audit --trust home/trust.policy "
	log, url := r.serveLog("")
	r.run(record + url)
	r.run(audit + url + " --mirror older")
	r.run(record + url)
	r.run(audit + url + " --mirror backup")
	log.kill()
	r.run("rm -r home/log")

	r.refuse("hoplog log serve --listen 127.0.0.1:0 --dir backup", "hoplog log check --repair")
	r.run("hoplog log check backup --repair")
	log, url = r.serveLog("--dir backup")
	r.run(record + url)
	r.expect(r.run(audit+url+" --bundle run.hoplog"), "attempt 3 of 3, as cosigned")
	log.stop()

	r.run("hoplog log check older --repair")
	_, url = r.serveLog("--dir older")
	r.refuse(record+url, "restored from an older backup")
}

func TestALogUnderNohupOutlastsAHangUp(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	log := r.start("nohup hoplog log serve --listen 127.0.0.1:0")
	url := log.await(`http://127.0.0.1:\d+\n`)
	r.check(log.Process.Signal(syscall.SIGHUP))
	r.run("hoplog record --events events.jsonl --out run.hoplog --log " + url)
	log.stop()
}

func TestALogMovesToANewKey(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	r.run("hoplog keygen example.com/log --out next.key")
	r.run("hoplog witness create --name w.example --key w.example.key --state w")
	witness := r.start("hoplog witness serve --log home/keys/log.pub --log next.pub --listen 127.0.0.1:0 --key w.example.key --state w")
	line := witness.await(`(?m)^witness .*\n`)
	r.pin(line, "quorum w.example")
	r.write("old.policy", r.read("home/trust.policy"))
	r.run("hoplog record --events events.jsonl --out old.hoplog")
	r.run("hoplog audit home/log --trust old.policy")

	r.refuse("hoplog log serve --listen 127.0.0.1:0 --key next.key", "does not pin this log's key")
	r.pin("log "+r.read("next.pub"), line, "quorum w.example")
	r.run("rm home/keys/log.key")
	_, url := r.serveLog("--key next.key")
	r.run("hoplog record --events events.jsonl --out new.hoplog --log " + url)

	r.run("hoplog verify old.hoplog --trust old.policy --require witnesses")
	r.refuse("hoplog verify new.hoplog --trust old.policy", "checkpoint")
	r.run("hoplog verify new.hoplog --trust home/trust.policy --require witnesses")
	r.expect(r.run("hoplog audit "+url+" --trust home/trust.policy --bundle old.hoplog"), "attempt 1 of 2")

	response, err := http.Get(url + "/metrics")
	r.check(err)
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	r.expect(string(metrics), `(?s)log_checkpoint_age_seconds \d.*log_size 10\n.*witness_lag_entries\{witness="w.example"\} 0\n`)
}

func TestABundleIsAnchoredToASavedCheckpoint(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	r.run("hoplog record --events events.jsonl --out first.hoplog")
	r.write("saved", r.read("home/log/checkpoint"))
	id := regexp.MustCompile(`[0-9a-f]{32}`).FindString(r.run("hoplog record --events events.jsonl --out run.hoplog"))
	const verify = "hoplog verify run.hoplog --trust home/trust.policy --since saved"
	r.refuse(verify, `MISSING +anchor`)
	r.run("hoplog export --since saved --out run.hoplog " + id)
	r.run(verify + " --require anchor")
}
