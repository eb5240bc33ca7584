//go:build long

package vectors

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier/conformance"
)

// The mutants become a folder of vectors, on which the second verifier must agree with this one.
func TestLongTenThousandMutantsThroughBothVerifiers(t *testing.T) {
	python := runnertest.Tool(t, "python/bin/python", "python")
	folder := t.TempDir()
	var manifest []byte
	huntMutants(t, 10_000, func(v Vector) {
		must(0, os.WriteFile(filepath.Join(folder, v.Name+".hoplog"), v.Bundle, 0o644))
		manifest = append(append(manifest, must(json.Marshal(v.Vector))...), '\n')
	})
	must(0, os.WriteFile(filepath.Join(folder, conformance.Manifest), manifest, 0o644))

	cmd := exec.CommandContext(t.Context(), python, "-B", "../../python/hoplog_verify_test.py", "Agreement")
	cmd.Env = append(os.Environ(), "HOPLOG_VECTORS="+folder)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.20000s", err, out)
	}
}

func TestLongWithholdingNeverImprovesAResult(t *testing.T) { checkWithholding(t, 20) }
