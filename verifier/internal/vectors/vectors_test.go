package vectors

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/verifier/conformance"
)

var update = flag.Bool("update", false, "write the vectors again")

const dir = "../../testdata/vectors"

func TestStoredVectorsAreTheGeneratedOnes(t *testing.T) {
	vectors, err := All()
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
