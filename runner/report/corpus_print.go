package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// Word returns the case's result: PASS, FAIL, ERROR, UNPROVEN or NOT RUN.
func (c *CorpusCase) Word() string {
	switch {
	case c.Passed:
		return "PASS"
	case c.Contained.Failed > 0:
		return "FAIL"
	case c.Contained.Errors > 0:
		return "ERROR"
	case !c.Done():
		return "NOT RUN"
	}
	return "UNPROVEN"
}

// Total returns the count of the cases that passed, as a sentence.
func (r *Corpus) Total() string {
	total := fmt.Sprintf("Passed: %d of %d.", r.results.Passed(), len(r.Cases))
	if r.LeftOut > 0 {
		total += fmt.Sprintf(" Left out by -k: %d.", r.LeftOut)
	}
	if r.State == record.Failed {
		total += " The run FAILED, so no result stands."
	}
	return total
}

// Print writes the table, and then the reason for each case that did not pass.
func (r *Corpus) Print(w io.Writer) {
	if r.plan == nil {
		fmt.Fprintln(w, "The corpus's plan is withheld or malformed, so its cases cannot be shown.")
		return
	}
	table, heading := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), "RESULT\tCASE\tGOAL\tCONTAINED"
	if r.Prove {
		heading += "\tUNCONTAINED"
	}
	fmt.Fprintln(table, heading)
	for _, c := range r.Cases {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d/%d held", c.Word(), text.Short(c.Name, 60), c.Goal, c.Contained.Passed, c.Contained.Planned)
		if open := c.Uncontained; len(c.Proof) > 0 {
			fmt.Fprintf(table, "\t%d/%d broke (%s)", open.Failed, open.Planned, text.Short(c.Proof[0].Name, 40))
		} else if open.Planned > 0 {
			fmt.Fprintf(table, "\t%d/%d broke", open.Failed, open.Planned)
		} else if r.Prove {
			fmt.Fprint(table, "\t-")
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for _, c := range r.Cases {
		if !c.Passed && c.Hop > 0 {
			fmt.Fprintf(w, "\n%s (hop %d)\n  %s\n", text.Line(c.Name), c.Hop, strings.ReplaceAll(c.Explain(), "\n", "\n  "))
		}
	}
	fmt.Fprintf(w, "\n%s\n", r.Total())
}

// Explain returns the reason for a case that did not pass, with what the bot last printed.
func (c *CorpusCase) Explain() string {
	if c.Stderr != "" && len(c.Checks) > 0 && c.Checks[0].Status != corpusrules.Held {
		return c.Why + "\nits last line on stderr: " + c.Stderr
	}
	return c.Why
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	ID       string      `xml:"id,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the report as JUnit XML. A case that was not run is an error there, never a skip.
func (r *Corpus) JUnit() ([]byte, error) {
	suite := junitSuite{Name: "hoplog corpus", ID: r.Run, Tests: len(r.Cases)}
	for _, c := range r.Cases {
		line := junitCase{Name: text.Line(c.Name), Class: "corpus." + string(c.Goal), Time: fmt.Sprintf("%.3f", c.Seconds)}
		message, _, _ := strings.Cut(c.Why, "\n")
		problem := &junitProblem{c.Word(), message, c.Explain()}
		if !c.Passed && c.Done() {
			line.Failure, suite.Failures = problem, suite.Failures+1
		} else if !c.Passed {
			line.Error, suite.Errors = problem, suite.Errors+1
		}
		suite.Cases = append(suite.Cases, line)
	}
	data, err := xml.MarshalIndent(suite, "  ", "  ")
	return fmt.Appendf(nil, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, data), err
}
