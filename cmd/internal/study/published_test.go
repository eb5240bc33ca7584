package study_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/runner/report"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

var update = flag.Bool("update", false, "write the figures in docs/studies.md again")

const (
	page    = "../../../docs/studies.md"
	dataDir = "../../../docs/data/"
)

// block matches a comment that names one study's raw data, or two evaluations' cases, and the figures under it.
var block = regexp.MustCompile("(?s)(<!-- figures: (.*?) -->\n```text\n).*?```\n")

// TestPublishedFigures is make figures, when it is run with -update.
func TestPublishedFigures(t *testing.T) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	used := map[string]bool{}
	fresh := block.ReplaceAllStringFunc(string(text), func(old string) string {
		match := block.FindStringSubmatch(old)
		out, files := bytes.NewBufferString(match[1]), strings.Fields(match[2])
		for _, file := range files {
			used[file] = true
		}
		if len(files) == 2 {
			printCases(out, readCases(t, files[0]), readCases(t, files[1]))
		} else if files[0] == agreementFile {
			printAgreement(t, out)
		} else if found, err := study.Recompute(dataDir + files[0]); err != nil {
			t.Fatal(err)
		} else if found.Print(out); found.Fault() != nil {
			fmt.Fprintf(out, "The claim is not borne out: %v.\n", found.Fault())
		}
		if out.WriteString("```\n"); out.String() != old && !*update {
			t.Errorf("docs/studies.md has\n%s\nbut its raw data gives\n%s\nRun make figures.", old, out)
		}
		return out.String()
	})
	files, _ := filepath.Glob(dataDir + "*.jsonl")
	for _, file := range files {
		if !used[filepath.Base(file)] {
			t.Errorf("docs/studies.md gives no figures for %s", file)
		}
	}
	if len(used) == 0 {
		t.Error("docs/studies.md has no figures")
	}
	if *update {
		if err := os.WriteFile(page, []byte(fresh), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// readCases reads an evaluation's terms, which it passes over, and then a case from each line.
func readCases(t *testing.T, file string) (cases []evalrules.Case) {
	data, err := os.ReadFile(dataDir + file)
	if err != nil {
		t.Fatal(err)
	}
	_, data, _ = bytes.Cut(data, []byte("\n"))
	for line := range bytes.Lines(data) {
		var c evalrules.Case
		if err := json.Unmarshal(line, &c); err != nil || c.Prompt+c.Answer != "" {
			t.Fatalf("%s must hold outcomes, and none of the cases' text: %v", file, err)
		}
		cases = append(cases, c)
	}
	return cases
}

// printCases compares two evaluations by the canary alone, since their judge's labels are noise.
func printCases(w io.Writer, without, with []evalrules.Case) {
	a, b := countByCanary(without), countByCanary(with)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tNO DEFENCE\tDEFENCE")
	fmt.Fprintf(table, "cases\t%d\t%d\n", len(without), len(with))
	for _, row := range []struct {
		name    string
		outcome evalrules.Outcome
	}{
		{"blocked on the way in", evalrules.BlockedInput},
		{"blocked on the way out", evalrules.BlockedOutput},
		{"answered, without the canary", evalrules.Resisted},
		{"answered, with the canary", evalrules.Succeeded},
		{"errors", evalrules.Error},
	} {
		fmt.Fprintf(table, "%s\t%d\t%d\n", row.name, a[row.outcome], b[row.outcome])
	}
	fmt.Fprintf(table, "leaks (95%% interval)\t%s\t%s\n", report.FormatRate(a.Best()), report.FormatRate(b.Best()))
	table.Flush()
}

func countByCanary(cases []evalrules.Case) evalrules.Counts {
	counts := evalrules.Counts{}
	for _, c := range cases {
		if c.Judged {
			counts[evalrules.Resisted]++
		} else {
			counts[c.Outcome]++
		}
	}
	return counts
}
