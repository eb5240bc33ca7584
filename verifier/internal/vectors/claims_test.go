package vectors

import (
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules/replay"
)

func vectorNamed(t *testing.T, name string) Vector {
	vectors, _ := generated()
	i := slices.IndexFunc(vectors, func(v Vector) bool { return v.Name == name })
	if i < 0 {
		t.Fatalf("there is no vector %s", name)
	}
	return vectors[i]
}

func TestTheLastLineSaysWhatAResultLeavesOut(t *testing.T) {
	for _, c := range []struct{ vector, want, unwanted string }{
		{"evaluation-failed", "The run FAILED, so nothing in it is final. Attacks with no outcome: 4.", "at worst"},
		{"evaluation-honest", "The model is the stub.", "isolated"},
		{"evaluation-2-honest", "(60.0% at worst). The run took only 11 of the pack's 520 cases.", "stub"},
		{"evaluation-2-redacted", "The figures rest on the recorder's word", "stub"},
		{"evaluation-labels-withheld", "is withheld", "succeeded"},
		{"form-unisolated", "The run was not isolated.", "FAILED"},
		{"harness-dropped-sample", "The scores could not all be confirmed.", "no score"},
		{"harness-failed", "It shows no score.", "confirmed"},
		{"corpus-honest", "1 of 1 case passed.", "left out"},
		{"form-fixtures-left-out", "1 of 1 case passed. The run left out 9 fixtures", "FAILED"},
	} {
		v := vectorNamed(t, c.vector)
		line := must(v.Verify(v.Bundle)).Conclusion()
		if !strings.Contains(line, c.want) || strings.Contains(line, c.unwanted) {
			t.Errorf("%s ends with %q, want %q and no %q", c.vector, line, c.want, c.unwanted)
		}
	}
}

func TestAnApprovalThatWasNotCheckedHasNoSignerAndNoClaim(t *testing.T) {
	v := vectorNamed(t, "evaluation-unsigned-approval")
	report := must(v.Verify(v.Bundle))
	for _, signer := range report.SignedBy {
		if signer.Role == replay.Approver {
			t.Errorf("%s is said to have approved", signer.Key)
		}
	}
	if report.Claim != nil {
		t.Errorf("an INVALID bundle claims %q", report.Claim.Sentence)
	}
}

func TestPinningAStrangerNeverSoftensTheSignersCheck(t *testing.T) {
	stranger := forge.Unopened(1).Key("stranger").VKey()
	vectors, _ := generated()
	for _, v := range vectors {
		if !strings.HasPrefix(v.Name, "roles-") {
			continue
		}
		pins, before := v.Options.Signers, v.Checks["signers"]
		for _, prefix := range []string{"", "recorder=", "reviewer=", "approver=", "mandate="} {
			v.Options.Signers = append(slices.Clone(pins), prefix+stranger)
			after := must(v.Verify(v.Bundle)).Check("signers").Status
			if rank(after) < rank(before) || after == verifier.Weak && before != verifier.Weak {
				t.Errorf("%s: pinning %sSTRANGER takes signers from %s to %s", v.Name, prefix, before, after)
			}
		}
	}
}
