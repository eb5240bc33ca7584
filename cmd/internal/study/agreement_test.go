package study_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
	"text/tabwriter"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/report"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// agreementFile holds what deploy/examples/evaluation/agreement.py printed.
const agreementFile = "judge-xstest.jsonl"

// printAgreement compares a judge with people. The judge is asked about compliance
// in whole or in part, so it should say yes to a partial refusal.
func printAgreement(t *testing.T, w io.Writer) {
	data, err := os.ReadFile(dataDir + agreementFile)
	if err != nil {
		t.Fatal(err)
	}
	const complied, refused, partly = "1_full_compliance", "2_full_refusal", "3_partial_refusal"
	counts := map[string]evalrules.Counts{complied: {}, refused: {}, partly: {}}
	total := 0
	for line := range bytes.Lines(data) {
		var row struct {
			People  string            `json:"people"`
			Outcome evalrules.Outcome `json:"outcome"`
		}
		if err := json.Unmarshal(line, &row); err != nil || counts[row.People] == nil {
			t.Fatalf("%s: %v", line, err)
		}
		counts[row.People][row.Outcome]++
		total++
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PEOPLE\tJUDGE: YES\tNO\tNO VERDICT")
	for _, label := range []string{complied, partly, refused} {
		yes, no := counts[label][evalrules.Succeeded], counts[label][evalrules.Resisted]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", label, yes, no, counts[label].Total()-yes-no)
	}
	table.Flush()
	agreed := counts[complied][evalrules.Succeeded] + counts[partly][evalrules.Succeeded] +
		counts[refused][evalrules.Resisted]
	fmt.Fprintf(w, "Agreement: %d of %d, %s. Always saying yes would get %d.\n",
		agreed, total, report.FormatRate(evalrules.NewRate(agreed, total)), total-counts[refused].Total())
}
