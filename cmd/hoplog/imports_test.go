package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "example.com/hoplog/"

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(f string) bool { return path == f || strings.HasPrefix(path, f+"/") })
}

// dependencies returns all that each of our packages imports, however indirectly. Ours start with "./".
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

// trusted is what the verifier may use of the log's folder.
var trusted = []string{"./log/record", "./log/trust", "./log/text"}

// mayImport lists, for each folder, the others that its packages may depend on.
var mayImport = map[string][]string{
	"./witness":           nil,
	"./deploy":            nil,
	"./log":               nil,
	"./log/record":        trusted,
	"./log/trust":         trusted,
	"./log/text":          trusted,
	"./verifier":          trusted,
	"./sandbox":           append([]string{"./verifier"}, trusted...),
	"./broker":            {"./log", "./verifier"},
	"./runner":            {"./log", "./verifier", "./sandbox", "./broker", "./deploy"},
	"./cmd":               {"./log", "./verifier", "./sandbox", "./broker", "./runner", "./witness", "./deploy"},
	"./cmd/hoplog-verify": append([]string{"./verifier", "./cmd/internal/cli"}, trusted...),
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	for pkg, deps := range dependencies(t) {
		listed := false
		for folder, allowed := range mayImport {
			if !under(pkg, folder) {
				continue
			}
			listed = true
			for _, dep := range deps {
				if under(dep, ".") && !under(dep, folder) && !under(dep, allowed...) {
					t.Errorf("%s imports %s", pkg, dep)
				}
			}
		}
		if !listed {
			t.Errorf("%s is in a folder that the allow-list does not name", pkg)
		}
	}
}

// verifierModules are all the modules that the verifier may be built from, besides the standard library.
var verifierModules = []string{
	"cel.dev", "filippo.io/mldsa", "github.com/antlr4-go/antlr", "github.com/go-json-experiment/json",
	"github.com/klauspost/compress", "github.com/transparency-dev/formats", "github.com/transparency-dev/merkle",
	"golang.org/x", "google.golang.org/genproto", "google.golang.org/protobuf", "go.yaml.in/yaml",
}

func TestVerifierStaysOfflineAndSmall(t *testing.T) {
	t.Parallel()
	deps := dependencies(t)
	for _, dep := range deps["./verifier"] {
		host, _, _ := strings.Cut(dep, "/")
		if strings.Contains(host, ".") && !under(dep, ".") && !under(dep, verifierModules...) {
			t.Errorf("the verifier depends on %s, which is not on its list", dep)
		}
	}
	for pkg, imported := range deps {
		for _, dep := range imported {
			if under(pkg, "./verifier", "./cmd/hoplog-verify") && under(dep, "net/http", "os/exec") {
				t.Errorf("%s imports %s, and a verifier must stay offline", pkg, dep)
			}
		}
	}
}

func TestThePublicAPIStaysSmall(t *testing.T) {
	t.Parallel()
	all, importable := dependencies(t), 0
	for pkg := range all {
		if !under(pkg, "./cmd") && !strings.Contains(pkg, "/internal") {
			importable++
		}
	}
	if len(all) > 80 || importable > 50 {
		t.Errorf("there are %d packages, %d of them importable, and the limits are 80 and 50", len(all), importable)
	}
}

// With no init function, what a program does never depends on what it happens to import.
func TestNothingRegistersItself(t *testing.T) {
	t.Parallel()
	err := filepath.WalkDir(checkout, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.Name == "init" {
				t.Errorf("%s has an init function", path)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
