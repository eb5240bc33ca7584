package adversary_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
)

const vectors = "../../../verifier/testdata/vectors/"

func TestEachCopyIsCaughtByItsOwnCheck(t *testing.T) {
	all, err := conformance.Load(vectors)
	if err != nil {
		t.Fatal(err)
	}
	honest := all[slices.IndexFunc(all, func(v conformance.Vector) bool { return v.Name == "agent-honest" })]
	path := vectors + honest.Name + ".hoplog"
	for kind, want := range map[adversary.Tampering]map[string]verifier.Status{
		adversary.EditHop:       {"disclosure": verifier.Fail, "chain": verifier.Pass, "inclusion": verifier.Pass},
		adversary.DropHop:       {"chain": verifier.Fail, "inclusion": verifier.Pass},
		adversary.SwapHops:      {"chain": verifier.Fail, "inclusion": verifier.Fail},
		adversary.CutEnding:     {"terminal": verifier.Missing, "inclusion": verifier.Pass},
		adversary.SwapArtifact:  {"artifacts": verifier.Fail, "chain": verifier.Pass},
		adversary.ForgeApproval: {"chain": verifier.Fail, "inclusion": verifier.Fail, "disclosure": verifier.Pass},
	} {
		var out bytes.Buffer
		if _, err := adversary.Tamper(&out, path, kind); err != nil {
			t.Fatal(kind, err)
		}
		report, err := honest.Verify(out.Bytes())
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

func TestSwappedArtifactFails(t *testing.T) {
	for _, file := range [][]byte{[]byte("a report"), bytes.Repeat([]byte("a"), record.MinBlob+1)} {
		run := runnertest.Start(t, "", gate.Config{})
		sum, err := run.Gate.Artifact("agent", "report.txt", bytes.NewReader(file))
		if err != nil || sum != sha256.Sum256(file) {
			t.Errorf("the artifact is named %s: %v", sum, err)
		}
		if check := run.Seal().Check("artifacts"); check.Status != verifier.Pass {
			t.Errorf("before the swap: %+v", check)
		}
		var swapped bytes.Buffer
		if _, err := adversary.Tamper(&swapped, run.Out, adversary.SwapArtifact); err != nil {
			t.Fatal(err)
		}
		options := verifier.Options{Trust: run.Recorder.Trust}
		report, err := verifier.Verify(bytes.NewReader(swapped.Bytes()), int64(swapped.Len()), options)
		if err != nil {
			t.Fatal(err)
		}
		if check := report.Check("artifacts"); check.Status != verifier.Fail || !strings.Contains(check.Detail, "edited") {
			t.Errorf("after the swap: %+v", check)
		}
		if _, err := adversary.Tamper(io.Discard, run.Out, adversary.ForgeApproval); !errors.Is(err, adversary.ErrNoTarget) {
			t.Errorf("in a run with no approval: %v", err)
		}
	}
}
