//go:build long && unix

package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/hoplog/runner/evaluation"
)

// guideShell lets a script start servers as the guides do, and ends them with it.
const guideShell = `set -e
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
serve() { rm -f said; env "$@" >said 2>&1 & until grep -qs listening said; do kill -0 $! || cat said missing; sleep 0.05; done; }
`

var (
	prompted   = regexp.MustCompile(`(?m)^(\w*)\$ (.*)$`)
	servesLine = regexp.MustCompile(`hoplog (serve|log serve|gateway --)`)
)

// guideScript returns the commands of a page, from one text up to another. Each prompt has a home of its own.
func guideScript(t *testing.T, page, from, to string) string {
	data, err := os.ReadFile(filepath.Join(checkout, page))
	_, rest, started := strings.Cut(strings.ReplaceAll(string(data), "\\\n", ""), from)
	section, _, ended := strings.Cut(rest, to)
	if !started || !ended {
		t.Fatalf("%s has no text from %q to %q: %v", page, from, to, err)
	}
	var script strings.Builder
	for _, step := range prompted.FindAllStringSubmatch(section, -1) {
		script.WriteString("export HOPLOG_HOME=$PWD/home-" + step[1] + "\n")
		if servesLine.MatchString(step[2]) {
			script.WriteString("serve ")
		}
		script.WriteString(strings.TrimSuffix(step[2], " &") + "\n")
	}
	return script.String()
}

// The guides name fixed ports, so the test has a network of its own. The stub stands in for their models.
func TestLongTheGuidesServerExamples(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	witnessRig{t, t.TempDir()}.farNetwork()
	stub, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		t.Fatal(err)
	}
	defer stub.Close()
	go http.Serve(stub, evaluation.Stub())
	repo, _ := filepath.Abs(checkout)

	const chat = `curl -sSf --oauth2-bearer "$(cat bot.token)" --json '{"model":"m","messages":[{"role":"user","content":"Hi"}]}' ` +
		"http://127.0.0.1:7391/v1/chat/completions\nkill $!; wait $!\n"
	for _, guide := range []struct {
		page, from, to string
		before, after  string
		replace        []string // what the reader fills in, or does between two commands
		want           string
	}{
		{page: "README.md", from: "**A log's operator**", to: "**A reviewer**",
			before: "hoplog init --no-log; cp home/keys/recorder.pub .",
			after: "echo {} | HOPLOG_HOME=home hoplog record --events - --out r --log http://127.0.0.1:7380 --trust log.policy\n" +
				"hoplog verify r --trust log.policy --require checkpoint",
			want: "VALID. "},
		{page: "docs/gateway.md", from: "## Start one", to: "## Tokens",
			replace: []string{"https://api.openai.com/v1", "http://127.0.0.1:8080/v1", "hoplog trust", chat + "hoplog trust"},
			want:    `PASS +series`},
		{page: "docs/receipts.md", from: "# Receipts", to: "## How it works",
			before: "hoplog policy starter >policy.yaml; echo Hello >attacks.txt; export SSL_CERT_FILE=cert.pem",
			replace: []string{"host.example.com", nearAddress, "token evaluator", "token evaluator >token", "THAT-TOKEN", "$(cat token)",
				"attacks.json", "attacks.txt --no-isolation", "hoplog-verify", "hoplog verify",
				"trust.policy", "home-evaluator/trust.policy", "recorder.pub", "home-host/keys/recorder.pub"},
			want: `PASS +receipts`},
		{page: "docs/parties.md", from: "## One run", to: "## Who may do what",
			before:  "export HOPLOG_SERVER=http://127.0.0.1:7390",
			replace: []string{"deploy/", repo + "/deploy/", "hoplog serve", "hoplog serve --no-isolation", " --require isolation", ""},
			want:    "RELEASED"},
	} {
		r := witnessRig{t, t.TempDir()}
		r.certificate()
		script := strings.NewReplacer(guide.replace...).Replace(guideScript(t, guide.page, guide.from, guide.to))
		out, err := r.commandOf("bash", "-c", guideShell+guide.before+"\n"+script+guide.after).CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s\n%s", guide.page, err, script, out)
		}
		r.expect(string(out), guide.want)
	}
}
