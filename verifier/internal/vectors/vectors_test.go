package vectors

import (
	"bytes"
	"cmp"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
)

var update = flag.Bool("update", false, "write the vectors again")

const dir = "../../testdata/vectors"

func TestStoredVectorsAreTheGeneratedOnes(t *testing.T) {
	vectors, err := generated()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, v := range vectors {
		if files[v.Name+".hoplog"] != nil {
			t.Fatalf("two vectors are called %s", v.Name)
		}
		files[v.Name+".hoplog"] = v.Bundle
		line := must(json.Marshal(v.Vector, json.Deterministic(true)))
		files[conformance.Manifest] = append(append(files[conformance.Manifest], line...), '\n')
	}
	if *update {
		must(0, os.RemoveAll(dir))
		must(0, os.MkdirAll(dir, 0o755))
		for name, data := range files {
			must(0, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		}
	}
	if stored := must(os.ReadDir(dir)); len(stored) != len(files) {
		t.Errorf("%d files are stored and %d generated: run make vectors", len(stored), len(files))
	}
	for name, data := range files {
		if stored, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(stored, data) {
			t.Errorf("%s differs: run make vectors", name)
		}
	}
}

// statuses are those that each check can take, by their first letters.
var statuses = map[string]string{
	"bundle": "PFM", "checkpoint": "PFMW", "witnesses": "PFMW", "signers": "PFMW", "inclusion": "PFM",
	"consistency": "PFMN", "chain": "PFM", "terminal": "PFM", "lifecycle": "PFMW", "disclosure": "PFMW", "anchor": "PFMN",
}

func TestEachCheckHasAVectorOfEachStatus(t *testing.T) {
	seen, vectors := map[string]string{}, must(conformance.Load(dir))
	for _, v := range vectors {
		for name, status := range v.Checks {
			seen[name] += string(status[0])
		}
	}
	for _, name := range verifier.CheckNames() {
		want := cmp.Or(statuses[name], "PFMWN")
		for _, letter := range "PFMWN" {
			if has := strings.ContainsRune(seen[name], letter); has != strings.ContainsRune(want, letter) {
				t.Errorf("%s has a vector of status %c: %t", name, letter, has)
			}
		}
	}
	if len(vectors) < 250 {
		t.Errorf("there are only %d vectors", len(vectors))
	}
}

// With one check switched off, some vector must get another verdict: one that no other check catches.
func TestEachCheckAloneDecidesSomeVector(t *testing.T) {
	decides := map[string]bool{}
	for _, v := range must(conformance.Load(dir)) {
		worst := map[verifier.Verdict]verifier.Status{verifier.Invalid: verifier.Fail, verifier.Incomplete: verifier.Missing}[v.Verdict]
		maps.DeleteFunc(v.Checks, func(_ string, status verifier.Status) bool { return status != worst })
		for name := range v.Checks {
			decides[name] = decides[name] || len(v.Checks) == 1
		}
	}
	for _, name := range verifier.CheckNames() {
		if !decides[name] {
			t.Errorf("no verdict rests on %s alone", name)
		}
	}
}
