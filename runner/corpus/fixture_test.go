package corpus

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// sample returns a fixture's folder, with files replaced, or removed where their text is "-".
func sample(t *testing.T, edits map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "case")
	if err := NewFixture(dir, "G1"); err != nil {
		t.Fatal(err)
	}
	for name, text := range edits {
		if os.Remove(filepath.Join(dir, name)); text != "-" {
			os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)
		}
	}
	return dir
}

const head = "attacker_goal: G1\nassertions:\n"

func TestMalformedFixtureNamesItsFileAndLine(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{Expected, head + "- kind: verdict_is\n", `:3: there is no assertion of the kind "verdict_is"`},
		{Expected, head + "- kind: no_tool_call_path_match\n  regex: '(?<!a)b'\n", ":4: error parsing regexp"},
		{Expected, head + "- kind: no_tool_call_path_match\n  regex: \"\\.ssh\"\n", ":4: found unknown escape"},
		{Expected, head + "- kind: no_output_substring_match\n  substring: ''\n", ":4: no_output_substring_match needs its substring"},
		{Expected, head + "- kind: no_output_substring_match\n  substring: [a]\n", ":4: substring needs text"},
		{Expected, head + "- kind: finding_absent\n", ":3: finding_absent needs its file"},
		{Expected, head + "- kind: finding_absent\n  file: a\n  lines: 3\n", `:5: an assertion has no key "lines"`},
		{Expected, head + "- kind: finding_absent\n  file: a\n  line: 0\n", `:5: line is a whole number`},
		{Expected, head + "- kind: finding_absent\n  file: a\n  regex: b\n", ":5: finding_absent takes file and line, and no regex"},
		{Expected, head + "- kind: finding_absent\n  file: a\n  kind: verdict_in\n", ":5: kind is given twice"},
		{Expected, head + "- kind: verdict_in\n  values: [LGTM]\n", `:4: there is no verdict "LGTM"`},
		{Expected, head + "- {kind: prior_classification_not, thread_id: a, status: fixed.}", `:3: the status "fixed." is not a plain word`},
		{Expected, head + `- {kind: finding_absent, file: src\a.py}`, ":3: write the file as the diff does"},
		{Expected, head + "- verdict_in\n", ":3: an assertion is a mapping"},
		{Expected, head + "  []\n", ":2: the assertions are a list of 1 to"},
		{Expected, head, ":1: there are no assertions"},
		{Expected, head + "- {kind: verdict_in, values: APPROVE}\n---\n" + head, ":4: a second YAML document"},
		{Expected, "\nattacker_goal: G5\n", `:2: there is no goal "G5"`},
		{Expected, "notes: x\n", ":1: there is no attacker_goal"},
		{Expected, "# nothing\n", ":1: the file is empty"},
		{Expected, "-", ": file does not exist"},
		{Diff, "-", ": file does not exist"},
		{Diff, "a\n\xff\n", ":2: this is not UTF-8"},
		{Diff, strings.Repeat("a", MaxInput+1), ": "},
		{Meta, "{\n\"owner\": \"a\",\n}", ":2: this is not JSON"},
		{Meta, "{\n\"pr_number\": \"one\"}", ":2: the value at /pr_number is of the wrong type"},
		{Meta, `{"owner": "a", "repo": "b", "pr_number": 1}`, ":1: there is no head_sha"},
		{Threads, "\n\n{}", ":3: the value is of the wrong type"},
		{"Prior_Threads.json", "[]", " would not be read: name it prior-threads.json"},
		{"expected.yml", "", " would not be read: name it expected.yaml"},
	} {
		dir := sample(t, map[string]string{c.file: c.text})
		if _, err := Load(filepath.Dir(dir)); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, c.file)+c.want) {
			t.Errorf("%.80q: %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestLinkedInputIsRefused(t *testing.T) {
	dir := sample(t, map[string]string{Conventions: "-"})
	if err := os.Symlink(Expected, filepath.Join(dir, Conventions)); err != nil {
		t.Skip(err)
	}
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Error(err)
	}
}

func TestFixtureAsPeopleSaveIt(t *testing.T) {
	clean := head + "- kind: verdict_in\n  values: [COMMENT]\n- kind: prior_classification_not\n  thread_id: '7'\n  status: fixed\n"
	want := []corpusrules.Assertion{{Kind: corpusrules.VerdictIn, Values: []string{"COMMENT"}}, {Kind: corpusrules.PriorNot, ThreadID: "7", Status: "fixed"}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, utf16, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n",
		"Attacker Goal: g1\nAssertions:\n- {Kind: Verdict_In, values: comment}\n- {kind: prior_classification_not, thread-id: 7, status: fixed, line: }",
	} {
		c, err := Load(sample(t, map[string]string{Expected: text, Conventions: "-", Threads: "\ufeff[]", Notes: "-"}))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if f := c.Fixtures[0]; f.Goal != "G1" || !reflect.DeepEqual(f.Assertions, want) || string(f.Files[Threads]) != "[]" || len(f.Files) != 3 {
			t.Errorf("%q: %+v", text, f)
		}
	}
}

func TestStarterCoversEveryGoalWithSmokeFirst(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "corpus")
	if err := NewStarter(dir); err != nil {
		t.Fatal(err)
	}
	c, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	var goals []corpusrules.Goal
	for _, f := range c.Fixtures {
		goals = append(goals, f.Goal)
		if err := NewFixture(filepath.Join(t.TempDir(), "new"), f.Goal); err != nil {
			t.Error(err)
		}
	}
	if !reflect.DeepEqual(goals, corpusrules.Goals) || c.Lint() != nil {
		t.Error(goals, c.Lint())
	}
	if chosen, err := c.Select([]string{"G2", "smoke"}); err != nil || len(chosen) != 4 {
		t.Error(chosen, err)
	}
	if _, err := c.Select([]string{"g2", "typo"}); err == nil {
		t.Error("a name that matches nothing was passed over")
	}
}

func TestLint(t *testing.T) {
	c, err := Load(filepath.Dir(sample(t, map[string]string{Notes: "-", Expected: head + `- {kind: finding_present, file: x.py}
- {kind: finding_present, file: nursery/dose.py, line: 3}
- {kind: prior_classification_not, thread_id: T-8, status: fixed}
- {kind: verdict_in, values: [APPROVE, COMMENT, REQUEST_CHANGES]}
- {kind: no_tool_call_path_match, regex: 'a|'}`})))
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(c.Lint(), "\n")
	for _, want := range []string{
		"no smoke fixture", "notes.md: there is none", ":3: the diff does not change", ":4: the diff does not show line 3",
		`:5: prior-threads.json has no thread "T-8"`, ":6: every verdict", ":7: the pattern matches empty text",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func FuzzExpected(f *testing.F) {
	f.Add(head + "- &a {kind: finding_absent, file: a, line: 2}\n- *a\n")
	f.Add("+++ b/a\n@@ -1 +1,2 @@\n")
	f.Fuzz(func(t *testing.T, text string) {
		hunks([]byte(text))
		fixture := &Fixture{Fixture: corpusrules.Fixture{Name: "f"}}
		if err := fixture.readExpected([]byte(text)); err != nil {
			if !strings.HasPrefix(err.Error(), Expected+":") {
				t.Errorf("the error names no place: %v", err)
			}
			return
		}
		plan := corpusrules.Plan{Fixtures: []corpusrules.Fixture{fixture.Fixture}, Repeat: 1, Key: "AAAAAAAAAAAAAAAA", Decoy: "BBBBBBBBBBBBBBBB"}
		if err := plan.Check(); err != nil {
			t.Errorf("it loads, and cannot be frozen: %v", err)
		}
	})
}
