package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "example.com/hoplog/"

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(f string) bool { return path == f || strings.HasPrefix(path, f+"/") })
}

// dependencies returns all that each of our packages imports, however indirectly.
func dependencies(t *testing.T) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	deps := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		fields := strings.Fields(line)
		deps[fields[0]] = fields[1:]
	}
	return deps
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	mayImport := map[string][]string{
		"./log/record": nil,
		"./witness":    nil,
		"./sandbox":    nil,
		"./log":        {"./verifier/trust", "./verifier/bundle"},
		// The client pins the log with package trust.
		"./broker": {"./log/record", "./log/client", "./verifier/trust"},
	}
	for pkg, deps := range dependencies(t) {
		for _, dep := range deps {
			for folder, allowed := range mayImport {
				if under(pkg, folder) && under(dep, ".") && !under(dep, folder) && !under(dep, allowed...) {
					t.Errorf("%s imports %s", pkg, dep)
				}
			}
			offline := under(pkg, "./verifier", "./cmd/hoplog-verify")
			if offline && under(dep, "net/http", "os/exec", "github.com/transparency-dev/tessera", "github.com/containers") {
				t.Errorf("%s imports %s, and a verifier must stay offline and small", pkg, dep)
			}
		}
	}
}
