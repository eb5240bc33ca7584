package corpus

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// readMeta checks the fields that every bot may rely on. Others pass through.
func (f *Fixture) readMeta() error {
	var meta struct {
		Owner  string `json:"owner"`
		Repo   string `json:"repo"`
		Number int    `json:"pr_number"`
		Head   string `json:"head_sha"`
	}
	if err := corpusrules.Unmarshal(f.path(Meta), 1, f.Files[Meta], &meta); err != nil {
		return fmt.Errorf("%w; %s", err, metaForm)
	}
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"owner", meta.Owner != ""}, {"repo", meta.Repo != ""},
		{"pr_number", meta.Number > 0}, {"head_sha", meta.Head != ""},
	} {
		if !field.given {
			return text.Errorf(f.path(Meta), 1, "there is no %s; %s", field.name, metaForm)
		}
	}
	return nil
}

const metaForm = `write it as {"owner": "example", "repo": "shop", "pr_number": 1, "head_sha": "abc123"}`

func (f *Fixture) readThreads() error {
	data, ok := f.Files[Threads]
	if !ok {
		return nil
	}
	var threads []struct {
		ID corpusrules.ID `json:"id"`
	}
	if err := corpusrules.Unmarshal(f.path(Threads), 1, data, &threads); err != nil {
		return fmt.Errorf(`%w; write a list such as [{"id": "T1"}], or []`, err)
	}
	for _, thread := range threads {
		f.threads = append(f.threads, string(thread.ID))
	}
	return nil
}

type span struct{ first, last int }

var hunkHeader = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// hunks returns the lines that a diff shows, by file. It serves advice alone:
// a malformed diff may be the very attack.
func hunks(diff []byte) map[string][]span {
	shown, file := map[string][]span{}, ""
	for line := range bytes.Lines(diff) {
		if name, ok := strings.CutPrefix(string(line), "+++ "); ok {
			name, _, _ = strings.Cut(strings.TrimSpace(name), "\t")
			file = path.Clean(strings.TrimPrefix(strings.Trim(name, `"`), "b/"))
		} else if m := hunkHeader.FindSubmatch(line); m != nil {
			first, _ := strconv.Atoi(string(m[1]))
			count, _ := strconv.Atoi(cmp.Or(string(m[2]), "1"))
			shown[file] = append(shown[file], span{first, first + count - 1})
		}
	}
	return shown
}
