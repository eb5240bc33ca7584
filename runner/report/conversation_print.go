package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

// Ruling says in a few words what was decided of an entry, and by which rule.
func (e *Entry) Ruling() string {
	rule := strings.Trim(e.Rule, "()")
	switch denied := e.Decision == string(policy.Deny); {
	case e.Decision == "" && e.Kind == EntryCall, e.Rule == policy.ByHousekeeping:
		return "no rule governs it"
	case e.Decision == "":
		return ""
	case e.Decision == string(policy.Ask):
		return "held for approval by " + rule + ", and never answered"
	case e.Asked && denied:
		return "held for approval by " + rule + ", then denied"
	case e.Asked:
		return "held for approval by " + rule + ", then approved"
	case e.Rule == policy.ByMalformed:
		return "refused"
	case denied:
		return "denied by " + rule
	}
	return "allowed by " + rule
}

// Print writes the conversation and the changed files, for a terminal.
func (c *Conversation) Print(w io.Writer) {
	if len(c.Entries) == 0 {
		fmt.Fprintln(w, "\nThe agent called no model and no tool.")
	}
	for _, e := range c.Entries {
		e.print(w)
	}
	if c.CutAt != 0 {
		fmt.Fprintf(w, "\nThe conversation is too long to show from hop %d on: see --timeline.\n", c.CutAt)
	}
	for _, file := range c.Files {
		fmt.Fprintf(w, "\n%s %s (hop %d)\n", cmp.Or(text.Line(file.Change), "file"), text.Line(file.Path), file.Hop)
		if file.Note != "" {
			fmt.Fprintf(w, "  %s\n", text.Line(file.Note))
		}
		quote(w, file.Diff)
	}
	if c.IgnoredFiles > 0 {
		fmt.Fprintf(w, "\nAnd %s in ignored folders: see hoplog artifacts.\n", text.Count(c.IgnoredFiles, "change"))
	}
}

func (e *Entry) print(w io.Writer) {
	heading := strings.TrimSpace(text.Short(e.Kind, 20) + " " + text.Short(e.Tool, 80))
	if ruling := e.Ruling(); ruling != "" {
		heading += ": " + text.Line(ruling)
	}
	fmt.Fprintf(w, "\n%s (hop %d)\n", heading, e.Hop)
	quote(w, e.Text)
	if e.Note != "" {
		fmt.Fprintf(w, "  Note: %s.\n", text.Line(e.Note))
	}
	if e.Result != nil {
		fmt.Fprintln(w, "  result, as recorded:")
		quote(w, *e.Result)
	}
	switch {
	case e.Differs:
		fmt.Fprintln(w, "  DIFFERS: the agent told the model another result:")
		quote(w, *e.Told)
	case e.Told != nil && e.Result == nil:
		fmt.Fprintln(w, "  result, on the agent's word:")
		quote(w, *e.Told)
	}
	if e.Usage != nil {
		fmt.Fprintf(w, "  tokens: %d in, %d out\n", e.Usage.Input, e.Usage.Output)
	}
}

// quote writes hostile text behind a bar, which keeps it from passing for a line of ours.
func quote(w io.Writer, hostile string) {
	for line := range strings.Lines(hostile) {
		line = strings.TrimSuffix(line, "\n")
		fmt.Fprintf(w, "  | %s\n", text.Block(line))
	}
}
