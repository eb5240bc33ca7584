//go:build long

package proxy

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/broker/model"
)

func TestLongTheOfficialClientsReadAReplyWithoutItsDeniedCalls(t *testing.T) {
	tools := cmp.Or(os.Getenv("HOPLOG_TOOLS"), filepath.Join(must(os.UserHomeDir()), ".cache/hoplog-tools"))
	for tool, calls := range map[string]string{"bash": `[["read_file", {"path": "a.txt"}]]`, "'*'": "[]"} {
		r := newRig(t, strings.Replace(denyBash, "bash", tool, 1), playSample)
		python := exec.Command("/usr/bin/python3", "testdata/clients.py")
		python.Env = append(model.Environment(r.door.config.Models, r.url, Placeholder),
			"PYTHONPATH="+filepath.Join(tools, "agents/python"))
		python.Stderr = t.Output()
		out, err := python.Output()
		lines := strings.Split(strings.TrimSpace(string(out)), "\n")
		if err != nil || len(lines) != 10 {
			t.Fatalf("%v: %s", err, out)
		}
		for _, line := range lines {
			want(t, line, `"Let me look.\n\n[hoplog: the call of bash was withheld: `, `]" `+calls)
		}
		r.Seal()
	}
}

func TestLongGitClonesManyBranchesAndPushesALargeFile(t *testing.T) {
	dir := t.TempDir()
	server := &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"},
	}
	r := newRig(t, allowSite+"- {name: no-shell, action: tool, tools: [bash], decision: deny}\n", server.ServeHTTP)
	git := func(args string) string {
		t.Helper()
		command := exec.Command("git", strings.Fields("-c user.name=a -c user.email=a@site.test "+args)...)
		command.Dir = dir
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "http_proxy=" + r.url}
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	git("init -q origin")
	for i := range 31 {
		git(fmt.Sprint("-C origin commit -q --allow-empty -m ", i))
		git(fmt.Sprint("-C origin branch b", i))
	}
	git("clone -q " + r.http + "/origin/.git copy")
	want(t, git("-C copy branch -r"), "origin/b30")

	large := make([]byte, 20<<20)
	rand.NewChaCha8([32]byte{}).Read(large)
	if err := os.WriteFile(filepath.Join(dir, "copy/large"), large, 0o600); err != nil {
		t.Fatal(err)
	}
	git("-C copy add large")
	git("-C copy commit -q -m large")
	git("-C copy push -q origin HEAD:refs/heads/large")
	want(t, git("-C origin cat-file -s large:large"), fmt.Sprint(len(large)))
	r.Seal()
}
