//go:build long && unix

package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"filippo.io/torchwood"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/tlog"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

func needForWitness(t *testing.T, line string) {
	words := strings.Fields(line)
	if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("%s does not work here (see .ci/tools/witness.sh): %v\n%s", line, err, out)
	}
}

// inOwnNetwork reports whether the test is in a network of its own, and so never
// touches the machine's. If not, it runs the test again in one.
func inOwnNetwork(t *testing.T) bool {
	if os.Getenv("HOPLOG_TEST_NETWORK") != "" {
		return true
	}
	t.Parallel()
	needForWitness(t, "unshare -rn ip link add name near type veth peer name far")
	self, _ := os.Executable()
	inside := exec.Command("unshare", "-rn", self, "-test.run=^"+t.Name()+"$", "-test.v")
	inside.Env = append(os.Environ(), "HOPLOG_TEST_NETWORK=1")
	if out, err := inside.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

const nearAddress, farAddress = "192.0.2.1", "192.0.2.2"

// farNetwork joins the test's network to a second one, and returns the prefix that runs a command there.
func (r witnessRig) farNetwork() (there string) {
	// Only a new network has nothing up, not even loopback.
	if up := r.run("ip -oneline link show up"); up != "" {
		r.Fatalf("HOPLOG_TEST_NETWORK is set, but this network is in use:\n%s", up)
	}
	r.write("host.sh", "echo ready; exec sleep 600")
	host := r.start("unshare -n sh host.sh")
	host.await("ready")
	there = fmt.Sprintf("nsenter -n -t %d ", host.Process.Pid)
	for _, line := range []string{
		"ip link set lo up",
		fmt.Sprint("ip link add name near type veth peer name far netns ", host.Process.Pid),
		"ip address add " + nearAddress + "/24 dev near", "ip link set near up",
		there + "ip address add " + farAddress + "/24 dev far", there + "ip link set far up",
	} {
		r.run(line)
	}
	return there
}

func TestLongWitnessInItsOwnNetworkWithAPartitionAndARestart(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	r := newWitnessRig(t)
	there := r.farNetwork()
	r.run("hoplog witness create --name far.example --key far.example.key --state state")
	serve := there + "hoplog witness serve --key far.example.key --log home/keys/log.pub --state state --listen 192.0.2.2:7381"
	refusal, _ := r.command(serve).CombinedOutput()
	r.expect(string(refusal), "give --tls-cert")
	serve += " --allow-plain-http"
	witness := r.start(serve)
	r.pin(witness.await(`(?m)^witness .*\n`), "quorum far.example")
	_, url := r.serveLog("")
	monitor := r.start("hoplog audit " + url + " --trust home/trust.policy --follow --interval 100ms --mirror copy")

	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"partition", func() { r.run(there + "ip link set far down") }, func() { r.run(there + "ip link set far up") }},
		{"restart", witness.kill, func() { r.start(serve) }},
	} {
		// A run is under way when the witness goes.
		r.run("mkfifo " + outage.name)
		events, err := os.OpenFile(r.path(outage.name), os.O_RDWR, 0)
		r.check(err)
		run := r.start(fmt.Sprintf("hoplog record --log %s --wait 2m --events %s --subject %[2]s --out %[2]s.hoplog",
			url, outage.name))
		monitor.await(`UNFINISHED +3 .* ` + outage.name)
		outage.begin()
		published := r.read("home/log/checkpoint")

		events.WriteString(strings.Repeat("{}\n", 300))
		events.Close()
		t.Log(run.await(`.*far\.example.*\n`))
		cp, err := trust.Peek([]byte(published))
		r.check(err)
		// The entries were taken, since they have filled a bundle, but not published.
		r.read(fmt.Sprintf("home/log/tile/entries/%03d", cp.Size/256))
		if _, err := os.Stat(r.path(outage.name + ".hoplog")); err == nil || r.read("home/log/checkpoint") != published {
			t.Errorf("%s: the run was sealed without the witness", outage.name)
		}

		outage.end()
		r.check(run.Wait())
		r.run("hoplog verify " + outage.name + ".hoplog --trust home/trust.policy --require witnesses --expect-state SEALED")
		monitor.await(`SEALED +304 .* ` + outage.name)
	}
	r.expect(r.run("hoplog audit copy --trust home/trust.policy"), `as cosigned on (?s:.*)VALID: 2 runs \(2 SEALED\)`)
}

// freeAddress is for a server that does not say which port it got.
func (r witnessRig) freeAddress() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	defer free.Close()
	return free.Addr().String()
}

// litewitness starts that witness, and returns its line for a trust file.
func (r witnessRig) litewitness() string {
	public, private, _ := ed25519.GenerateKey(nil)
	keyring := agent.NewKeyring()
	r.check(keyring.Add(agent.AddedKey{PrivateKey: private}))
	socket, err := net.Listen("unix", r.path("agent"))
	r.check(err)
	r.Cleanup(func() { socket.Close() })
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go agent.ServeAgent(keyring, conn)
		}
	}()
	sshKey, err := ssh.NewPublicKey(public)
	r.check(err)
	address := r.freeAddress()

	r.run("witnessctl add-log -db lite.db -origin example.com/log")
	r.run("witnessctl add-key -db lite.db -origin example.com/log -key " + r.read("home/keys/log.pub"))
	p := r.start(fmt.Sprintf("litewitness -db lite.db -name lite.example -ssh-agent agent -key %s -listen %s",
		ssh.FingerprintSHA256(sshKey), address))
	p.await("listening")
	return fmt.Sprintf("witness lite %s http://%s", p.await(`lite\.example\+[\w+/]+`), address)
}

func TestLongLitewitnessAndTorchwood(t *testing.T) {
	t.Parallel()
	needForWitness(t, "which litewitness witnessctl")
	r := newWitnessRig(t)
	_, ours := r.witness("ours.example", "")
	r.pin(r.litewitness(), ours, "group both all lite ours.example", "quorum both")
	_, url := r.serveLog("")
	r.write("events.jsonl", strings.Repeat("{}\n", 700))
	r.run("hoplog record --events events.jsonl --out run.hoplog --log " + url)
	r.run("hoplog verify run.hoplog --trust home/trust.policy --require witnesses")

	// From here on, only torchwood judges: our trust file, checkpoint, tiles and proof.
	policy, err := torchwood.ParsePolicy([]byte(r.run("hoplog trust")))
	r.check(err)
	fetcher, err := torchwood.NewTileFetcher(url)
	r.check(err)
	signed, err := fetcher.ReadEndpoint(t.Context(), "checkpoint")
	r.check(err)
	checkpoint, _, err := torchwood.VerifyCheckpoint(signed, policy)
	r.check(err)
	reader, err := torchwood.NewClient(fetcher)
	r.check(err)
	var leaves [][]byte
	for _, leaf := range reader.AllEntries(t.Context(), checkpoint.Tree, 0) {
		leaves = append(leaves, leaf)
	}
	r.check(reader.Err())
	if len(leaves) != 704 {
		t.Fatalf("torchwood read %d entries", len(leaves))
	}
	if last, err := record.ParseLeaf(leaves[703]); err != nil || last.State != record.Sealed {
		t.Fatalf("the last entry is not the terminal leaf: %v", err)
	}

	bundle, err := zip.OpenReader(r.path("run.hoplog"))
	r.check(err)
	defer bundle.Close()
	proof, err := fs.ReadFile(bundle, "terminal.tlog-proof")
	r.check(err)
	r.check(torchwood.VerifyProof(policy, tlog.RecordHash(leaves[703]), proof))
	if torchwood.VerifyProof(policy, tlog.RecordHash(leaves[702]), proof) == nil {
		t.Error("the proof also holds for another leaf")
	}
}

func TestLongOurWitnessCosignsStockTessera(t *testing.T) {
	t.Parallel()
	r := newWitnessRig(t)
	_, line := r.witness("ours.example", "")
	group, err := tessera.NewWitnessGroupFromPolicy([]byte(line + "\nquorum ours.example\n"))
	r.check(err)
	r.pin(line, "quorum ours.example")
	policy, err := trust.Load(r.path("home/trust.policy"))
	r.check(err)
	key, err := record.ParseKey(r.read("home/keys/log.key"))
	r.check(err)

	// The second start knows nothing of the witness, and learns its size from a 409.
	for start := range uint64(2) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		driver, err := posix.New(ctx, posix.Config{Path: r.path("tessera")})
		r.check(err)
		appender, shutdown, reader, err := tessera.NewAppender(ctx, driver, tessera.NewAppendOptions().
			WithCheckpointSigner(key.Note()).WithCheckpointInterval(100*time.Millisecond).
			WithBatching(100, 10*time.Millisecond).WithWitnesses(group, nil))
		r.check(err)
		for i := range 300 {
			if future := appender.Add(ctx, tessera.NewEntry(fmt.Append(nil, start, i))); i%100 == 99 {
				_, err := future()
				r.check(err)
			}
		}
		r.check(shutdown(ctx))
		signed, err := reader.ReadCheckpoint(ctx)
		r.check(err)
		if cp, err := policy.Open(signed); err != nil || !cp.Quorum || cp.Size != 300*(start+1) {
			t.Fatalf("%v\n%s", err, signed)
		}
		cancel()
	}
}
