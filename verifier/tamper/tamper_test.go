package tamper_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/tamper"
)

func sealed(t *testing.T, kinds ...string) (*forge.Run, string) {
	r := forge.New(1)
	r.Freeze("events/1", nil)
	r.Start()
	for _, kind := range kinds {
		r.Noise(3)
		content := "an event"
		if kind == "artifact" {
			content = string(make([]byte, record.MinBlob+1))
		}
		r.Add(forge.Hop{Kind: kind, Content: forge.Content{"event": content}})
	}
	r.Seal()
	r.Noise(2)
	path := filepath.Join(t.TempDir(), "run.hoplog")
	if err := os.WriteFile(path, r.Bundle(), 0o400); err != nil {
		t.Fatal(err)
	}
	return r, path
}

func TestEachCopyIsCaughtByItsOwnCheck(t *testing.T) {
	r, path := sealed(t, "event", "event", "artifact", "approval", "event")
	for kind, want := range map[tamper.Kind]map[string]verifier.Status{
		tamper.Edit:     {"disclosure": verifier.Fail, "chain": verifier.Pass, "inclusion": verifier.Pass},
		tamper.Drop:     {"chain": verifier.Fail, "inclusion": verifier.Pass},
		tamper.Reorder:  {"chain": verifier.Fail, "inclusion": verifier.Fail},
		tamper.Truncate: {"terminal": verifier.Missing, "inclusion": verifier.Pass},
		tamper.Artifact: {"artifacts": verifier.Fail, "chain": verifier.Pass},
		tamper.Approval: {"chain": verifier.Fail, "inclusion": verifier.Fail, "disclosure": verifier.Pass},
	} {
		var out bytes.Buffer
		if _, err := tamper.Copy(&out, path, kind); err != nil {
			t.Fatal(kind, err)
		}
		report, err := verifier.Verify(bytes.NewReader(out.Bytes()), int64(out.Len()), verifier.Options{Trust: r.Trust()})
		if err != nil {
			t.Fatal(kind, err)
		}
		want["bundle"] = verifier.Pass
		for name, status := range want {
			if got := report.Check(name); got.Status != status {
				t.Errorf("%s: %+v, want %s", kind, got, status)
			}
		}
	}
}

func TestNothingToTamperWith(t *testing.T) {
	_, path := sealed(t, "event")
	if _, err := tamper.Copy(new(bytes.Buffer), path, tamper.Approval); !errors.Is(err, tamper.ErrNoTarget) {
		t.Fatal(err)
	}
}
