//go:build long && unix

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// certificate writes cert.pem and key.pem for both addresses of the test's networks.
func (r witnessRig) certificate() {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		NotAfter:    time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.ParseIP(nearAddress), net.ParseIP(farAddress)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	r.check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	r.check(err)
	r.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// The commands are read from the page. Each machine is a folder, and only the files that the page names pass.
func TestLongTheSetUpGuide(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	page, err := os.ReadFile(filepath.Join(checkout, "docs", "log.md"))
	witness, log := witnessRig{t, t.TempDir()}, witnessRig{t, t.TempDir()}
	recorder := witnessRig{t, t.TempDir()}
	log.check(err)
	guide := strings.NewReplacer("\\\n", "", "//w.example.org", "//"+farAddress, "//log.example.com", "//"+nearAddress)
	steps := regexp.MustCompile(`(?m)^(witness|log|recorder)\$ (.*)$`).FindAllStringSubmatch(guide.Replace(string(page)), -1)
	if len(steps) == 0 || len(steps) > 6 {
		t.Fatalf("the guide has %d commands", len(steps))
	}

	there := witness.farNetwork()
	log.certificate()
	witness.write("cert.pem", log.read("cert.pem"))
	witness.write("key.pem", log.read("key.pem"))
	t.Setenv("SSL_CERT_FILE", log.path("cert.pem"))
	recorder.write("events.jsonl", "{}\n")
	machines := map[string]witnessRig{"witness": witness, "log": log, "recorder": recorder}
	for _, step := range steps {
		machine, line := machines[step[1]], step[2]
		if machine == witness {
			line = there + line
		}
		switch {
		case strings.Contains(line, " serve "):
			machine.start(line).await("listening on https")
		case strings.Contains(line, "log create"):
			log.write("witness.pub", witness.read("witness.pub"))
			log.write("recorder.pub", recorder.read("home/keys/recorder.pub"))
			log.run(line)
			witness.write("log.pub", log.read("log.pub"))
			recorder.write("trust.policy", log.read("trust.policy"))
		default:
			machine.run(line)
		}
	}
	const verify = " --trust trust.policy --require witnesses --require checkpoint --expect-state SEALED"
	recorder.run("hoplog verify run.hoplog" + verify)
	recorder.run("hoplog record --events events.jsonl --out remembered.hoplog")
	recorder.run("hoplog verify remembered.hoplog" + verify)
}

func TestLongKeysInSSHAgent(t *testing.T) {
	needForWitness(t, "which ssh-agent ssh-add ssh-keygen")
	r := witnessRig{t, t.TempDir()}
	t.Setenv("SSH_AUTH_SOCK", r.path("s"))
	agent := r.start("ssh-agent -D -a s")
	agent.await("Agent pid")
	for file, name := range map[string]string{"log": "log.example.com/evals", "witness": "w.example.org"} {
		r.check(r.commandOf("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", file).Run())
		r.run("ssh-add " + file)
		r.run("rm " + file)
	}
	r.write("events.jsonl", "{}\n")
	r.run("hoplog init --no-log")
	r.run("hoplog witness create --key witness.pub --state state")
	witness := r.start("hoplog witness serve --key witness.pub --state state --log log.pub --listen 127.0.0.1:0")
	const files = " --key log.pub --dir data --trust trust.policy --recorders recorders"
	r.run("hoplog log create --recorder home/keys/recorder.pub --witness witness.pub=" + witness.await(`http://\S+`) + files)
	_, url := r.serveLog(files)
	record := "hoplog record --events events.jsonl --out run.hoplog --trust trust.policy --log " + url
	r.run(record)
	r.run("hoplog verify run.hoplog --trust trust.policy --require witnesses")

	agent.kill()
	r.until(func() string { return "the log to miss its agent" }, func() bool {
		out, _ := r.command(record + " --wait 300ms").CombinedOutput()
		return strings.Contains(string(out), "the ssh-agent does not answer")
	})
	response, err := http.Get(url + "/healthz")
	r.check(err)
	response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("/healthz says %s", response.Status)
	}
}

// Both witnesses learn of the log from one list, as in the public witness network.
func TestLongOmniwitnessCosignsAListedLog(t *testing.T) {
	t.Parallel()
	needForWitness(t, "which omniwitness")
	r := newWitnessRig(t)
	listed := "logs/v0\n\nvkey " + r.read("home/keys/log.pub") + "qpd 86400\ncontact ops@example.com\n"
	list := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, listed) }))
	defer list.Close()

	r.run("hoplog keygen omni.example --out omni.key")
	r.write("omni.key", strings.TrimSpace(r.read("omni.key")))
	address := r.freeAddress()
	// Its limit makes it answer 429 to some of the requests.
	r.start("omniwitness --metrics_listen= --db_file omni.db --private_key_path omni.key --rate_limit 2 --listen " +
		address + " --public_witness_config_url " + list.URL).await("Successfully merged")
	r.run("hoplog witness create --name ours.example --key ours.key --state state")
	ours := r.start("hoplog witness serve --key ours.key --state state --listen 127.0.0.1:0 --log-list " + list.URL)
	theirs := fmt.Sprintf("witness omni %s http://%s", strings.TrimSpace(r.read("omni.pub")), address)
	r.pin(theirs, ours.await(`(?m)^witness .*\n`), "group both all omni ours.example", "quorum both")

	log, url := r.serveLog("")
	r.run("hoplog record --events events.jsonl --out first.hoplog --log " + url)
	r.run("hoplog verify first.hoplog --trust home/trust.policy --require witnesses")

	// A restore must learn the log's size from it too, and it must cosign what follows.
	log.kill()
	r.run("rm -r home/log")
	r.until(func() string { return "the refill" }, func() bool {
		return r.command("hoplog log refill --from home").Run() == nil
	})
	_, url = r.serveLog("")
	r.run("hoplog record --events events.jsonl --out second.hoplog --log " + url)
	r.expect(r.run("hoplog audit "+url+" --trust home/trust.policy --bundle second.hoplog"), `attempt 2 of 2, .*omni`)
}
