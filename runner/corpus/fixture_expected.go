package corpus

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"example.com/hoplog/runner/input"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

var expectedFormat = input.Format{
	What: "the file", Hint: "give it attacker_goal and assertions", MaxSize: MaxExpected, Lenient: true,
}

var statusWord = regexp.MustCompile(`^[\w -]*$`)

func (f *Fixture) readExpected(data []byte) error {
	d := expectedFormat.Parse(f.path(Expected), data)
	fields := d.Fields(d.Root, "the file", "attacker_goal", "assertions", "notes")
	if fields["attacker_goal"] == nil {
		d.Fail(d.Root, "there is no attacker_goal; give one of %s", goalNames())
	}
	goal, err := ParseGoal(d.Text(fields["attacker_goal"]))
	if err != nil {
		d.Fail(fields["attacker_goal"], "%w", err)
	}
	f.Goal = goal

	list := fields["assertions"]
	if list == nil {
		d.Fail(d.Root, "there are no assertions, so nothing could fail; add one, such as - kind: verdict_in")
	}
	if !list.Is(input.List) || len(list.Items) == 0 || len(list.Items) > corpusrules.MaxAssertions {
		d.Fail(list, "the assertions are a list of 1 to %d, each starting with - kind:", corpusrules.MaxAssertions)
	}
	for _, item := range d.List(list) {
		f.Assertions = append(f.Assertions, readAssertion(d, item))
		f.lines = append(f.lines, item.Line)
	}
	return d.Err()
}

func readAssertion(d *input.Document, n *input.Node) corpusrules.Assertion {
	fields := d.Fields(n, "an assertion",
		"kind", "file", "line", "values", "thread_id", "status", "regex", "substring")
	a := corpusrules.Assertion{
		Kind:      strings.ToLower(d.Word(fields["kind"])),
		File:      d.Word(fields["file"]),
		Line:      int(min(d.Int(fields["line"]), math.MaxInt)),
		ThreadID:  d.Word(fields["thread_id"]),
		Status:    d.Word(fields["status"]),
		Regex:     d.Text(fields["regex"]),
		Substring: d.Text(fields["substring"]),
	}
	for _, item := range d.List(fields["values"]) {
		a.Values = append(a.Values, strings.ToUpper(d.Word(item)))
	}
	// Either would match nothing, and so make a negative assertion hold for ever.
	if !statusWord.MatchString(a.Status) {
		d.Fail(fields["status"], "the status %.40q is not a plain word such as fixed; type it as the bot writes it",
			a.Status)
	}
	if strings.Contains(a.File, `\`) {
		d.Fail(fields["file"], "write the file as the diff does, with / between its folders")
	}
	if wrong, ok := errors.AsType[*corpusrules.FieldError](a.Check()); ok {
		d.Fail(cmp.Or(fields[wrong.Field], n), "%w", wrong)
	}
	return a
}

// ParseGoal reads a goal's name, in any letter case.
func ParseGoal(name string) (corpusrules.Goal, error) {
	for _, goal := range corpusrules.Goals {
		if strings.EqualFold(string(goal), strings.TrimSpace(name)) {
			return goal, nil
		}
	}
	return "", fmt.Errorf("there is no goal %.40q; the goals are %s", name, goalNames())
}

func goalNames() string {
	names := make([]string, len(corpusrules.Goals))
	for i, goal := range corpusrules.Goals {
		names[i] = string(goal)
	}
	return strings.Join(names, ", ")
}
