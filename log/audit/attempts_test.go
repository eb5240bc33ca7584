package audit_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
)

// checkBundle audits a log of these parts for the bundle of one run.
func checkBundle(t *testing.T, ours run, parts ...[][]byte) *audit.Report {
	l := newLog(t, parts...)
	bundle := &audit.Bundle{Run: ours.last.Run, Checkpoint: must(pins.Open(l.publish()))}
	return check(t, audit.Config{Log: l.dir, Bundle: bundle})
}

func wantText(t *testing.T, r *audit.Report, want ...string) {
	t.Helper()
	var text strings.Builder
	r.WriteText(&text)
	for _, part := range want {
		if !strings.Contains(text.String(), part) {
			t.Errorf("no %q in:\n%s", part, &text)
		}
	}
}

func endedTwice(key *record.Key) [][]byte {
	start := open(key, "t").hops(1)
	return slices.Concat(start.seal().leaves, start.end(record.Failed).tail())
}

// strays returns n hops that follow from no open leaf.
func strays(n int, recorder func() record.KeyID) [][]byte {
	leaves := make([][]byte, n)
	for i := range leaves {
		nonce := record.NewNonce()
		leaf := record.Leaf{Class: record.ClassHop, Seq: 1, Run: record.RunID(nonce[:]), Recorder: recorder()}
		leaves[i] = leaf.Append(nil)
	}
	return leaves
}

func TestABundleIsJudgedByTheLogAndItsOwnRecorder(t *testing.T) {
	ours := open(alice, "s").hops(1).seal()
	r := checkBundle(t, ours, ours.leaves, endedTwice(bob))
	expect(t, r, audit.Valid, "SEALED/3 SEALED/3")
	wantText(t, r, "OTHER FAULT fork", "0 faults, and 1 in other recorders' runs")

	expect(t, checkBundle(t, ours, ours.leaves, endedTwice(alice)), audit.Invalid, "SEALED/3 SEALED/3; fork by recorder")
	expect(t, checkBundle(t, ours, ours.leaves, [][]byte{[]byte("\x00junk")}), audit.Invalid, "SEALED/3; malformed by log")
}

func TestAFloodOfFaultsNeitherSpoilsNorHidesABundlesOwn(t *testing.T) {
	ours := open(alice, "s").hops(1).seal()
	byBob := strays(500, func() record.KeyID { return record.NewKeyID(bob.VKey()) })
	byAlice := strays(1, func() record.KeyID { return record.NewKeyID(alice.VKey()) })
	byMany := strays(500, func() record.KeyID {
		nonce := record.NewNonce()
		return record.KeyID(nonce[:])
	})
	const stray = "SEALED/3; stray by log or recorder"
	expect(t, checkBundle(t, ours, ours.leaves, byBob), audit.Valid, "SEALED/3")
	expect(t, checkBundle(t, ours, ours.leaves, byBob, byAlice), audit.Invalid, stray)
	r := checkBundle(t, ours, ours.leaves, byMany, byAlice)
	expect(t, r, audit.Invalid, stray)
	if len(r.OtherFaults) != 400 {
		t.Errorf("%d faults are listed", len(r.OtherFaults))
	}
}

func TestLookAlikeSubjectsAreNamedWithTheTotals(t *testing.T) {
	ours := open(alice, "jailbreak model").hops(1).seal()
	alike := []string{
		"jail\u200bbreak model", "j\u0430ilbreak model", "jailbrea\u043a \u043codel", "JAILBREAK-MODEL", "jaiIbreak rnodel",
		"jailbreak model\u3164", "\uff4aailbre\u00e1k mod\u24d4l", "jailbreak\u00a0m\u03bfde1",
	}
	parts := [][][]byte{ours.leaves}
	for _, subject := range append(alike, "jailbreak model 2", "\u0442\u0435\u0441\u0442", "\u043e\u043f\u044b\u0442") {
		parts = append(parts, open(newKey("fresh"), subject).hops(1).leaves)
	}
	whole := checkBundle(t, ours, parts...)
	if len(whole.LookAlikes) != 1 || !slices.Equal(whole.LookAlikes[0][1:], alike) {
		t.Errorf("these look alike: %+q", whole.LookAlikes)
	}
	wantText(t, whole.Under("jailbreak model"), "12 runs by 12 recorders, under 12 subjects", `"j\u0430ilbreak model"`+"\n",
		`VALID: 1 attempt under the subject "jailbreak model" (1 SEALED), 8 near matches, 0 faults`)
}

func TestAttemptsThatNeverFrozeAreShown(t *testing.T) {
	ours := open(alice, "s").hops(2).seal()
	r := checkBundle(t, ours, open(alice, "s").end(record.Failed).leaves, open(alice, "s").leaves,
		open(alice, "s").hops(1).end(record.Failed).leaves, open(alice, "s").hops(1).leaves, ours.leaves)
	var marked []bool
	for _, run := range r.Runs {
		marked = append(marked, run.NeverFroze)
	}
	if !slices.Equal(marked, []bool{true, true, false, false, false}) {
		t.Errorf("never froze: %v", marked)
	}
	wantText(t, r, "attempt 5 of 5", "Of those, 2 never froze", "FAILED, never froze")
}
