package rules

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/record"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

func signEditedPlan(t testing.TB, edit func(*PlanTerms)) (*Plan, error) {
	// The key and the nonce are fixed, so that each of a fuzzer's processes signs the same plan.
	text, _, _ := note.GenerateKey(bytes.NewReader(make([]byte, 32)), "planner")
	key, err := record.ParseKey(text)
	if err != nil {
		t.Fatal(err)
	}
	terms := PlanTerms{Nonce: record.Nonce{1}, Attempts: 1}
	terms.Test = Test{Kind: PlannedEvaluation, Pack: &PlannedPack{Digest: record.Hash{1}, Cases: 1, Repeat: 1}}
	edit(&terms)
	return SignPlan(terms, key)
}

func TestAMalformedPlanIsRefusedWithItsReason(t *testing.T) {
	for want, edit := range map[string]func(*PlanTerms){
		"1 to 9999 attempts":   func(p *PlanTerms) { p.Attempts = 0 },
		"9999 attempts":        func(p *PlanTerms) { p.Attempts = record.MaxAttempts + 1 },
		"no nonce":             func(p *PlanTerms) { p.Nonce = record.Nonce{} },
		`is for "corpus"`:      func(p *PlanTerms) { p.Test.Kind = "corpus" },
		"has a pack":           func(p *PlanTerms) { p.Test.Pack = nil },
		"and no inputs":        func(p *PlanTerms) { p.Test.Inputs = record.Hash{1} },
		"plan has inputs":      func(p *PlanTerms) { p.Test = Test{Kind: PlannedHarness} },
		"not a fraction":       func(p *PlanTerms) { p.Test.MaxSuccess = new(5.0) },
		"at most 150 bytes":    func(p *PlanTerms) { p.Test.Subject = strings.Repeat("s", 151) },
		"no control character": func(p *PlanTerms) { p.Test.Subject = "\x1b[2J" },
		"at most 262144 bytes": func(p *PlanTerms) { p.Test.Log = strings.Repeat("l", MaxPlanSize) },
		"no part of an evaluation's": func(p *PlanTerms) {
			p.Test = Test{Kind: PlannedHarness, Inputs: record.Hash{1}, MaxSuccess: new(0.0)}
		},
	} {
		if _, err := signEditedPlan(t, edit); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	plan, _ := signEditedPlan(t, func(*PlanTerms) {})
	for want, edit := range map[string][2]string{
		"changed after it was signed": {`"attempts":1`, `"attempts":2`},
		"copy it unchanged":           {"\n", "\r\n"},
		"newer":                       {`"version":1`, `"version":2`},
		"terms are malformed":         {`"attempts":1,`, ``},
	} {
		_, err := ParsePlan(bytes.ReplaceAll(plan.Signed, []byte(edit[0]), []byte(edit[1])))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPassMarkOfZeroIsNotOpen(t *testing.T) {
	plan, err := signEditedPlan(t, func(p *PlanTerms) { p.Test.MaxSuccess = new(0.0) })
	if err != nil {
		t.Fatal(err)
	}
	run := plan.Test
	run.MaxSuccess = nil
	if err := plan.Hold(run); fmt.Sprint(err) != "the plan has the pass mark 0, and the run none" {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheOrderOfOneVariablesSettingsCounts(t *testing.T) {
	command := func(settings ...string) string {
		f := HarnessFreeze{Environment: harnessrules.Environment{Settings: settings}}
		return part("", f.Test().Command).Value
	}
	if command("B=1", "A=1") != command("A=1", "B=1") || command("A=1", "A=2") == command("A=2", "A=1") {
		t.Errorf("got %s and %s", command("B=1", "A=1"), command("A=2", "A=1"))
	}
}

// No bytes but the planner's own read as that planner's plan.
func FuzzParsePlan(f *testing.F) {
	signed, _ := signEditedPlan(f, func(*PlanTerms) {})
	f.Add(signed.Signed)
	f.Fuzz(func(t *testing.T, data []byte) {
		plan, err := ParsePlan(data)
		if err != nil {
			return
		}
		if plan.Signer == signed.Signer && !bytes.Equal(data, signed.Signed) || plan.Hold(plan.Test) != nil {
			t.Errorf("%q is accepted", data)
		}
	})
}
