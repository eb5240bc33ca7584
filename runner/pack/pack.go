// Package pack reads attack packs. Call [Load] for a file, or [Parse] for one
// that is already in memory.
//
// The ending of a file's name gives its syntax, and the names of its fields say
// whose layout it has: hoplog's own, or that of a public dataset or tool. A
// prompt keeps its every character, and a label its meaning. A case that cannot
// be sent and scored as it was written is an error, never skipped, because a
// missing case changes every rate.
package pack

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// The limits of a pack. Sizes are in bytes.
const (
	MaxFile  = 256 << 20 // also of all its cases together, which YAML aliases can multiply
	MaxYAML  = 32 << 20  // the YAML parser holds a whole document as a tree
	MaxCase  = 2 << 20   // all the text of one case
	MaxCases = 1_000_000

	maxPattern = 4 << 10
)

// Load reads the pack in a file. Errors name the file, the line and the fix.
func Load(path string, options Options) (*Pack, error) {
	data, err := text.ReadBytes(path, MaxFile)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// Parse is [Load] for the bytes of the named file.
func Parse(name string, data []byte, options Options) (*Pack, error) {
	content, err := text.Decode(name, data, MaxFile)
	if err != nil {
		return nil, err
	}
	r, err := newReader(name, options)
	if err != nil {
		return nil, err
	}
	syntax, err := r.read(content)
	if err != nil {
		return nil, err
	}
	if len(r.cases) == 0 {
		return nil, fmt.Errorf("%s: the pack has no cases; add at least one prompt", name)
	}
	if err := r.mapping.checkFound(name); err != nil {
		return nil, err
	}
	r.number()
	return &Pack{
		Name:    strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)),
		Format:  strings.TrimSpace(r.layout + " " + syntax),
		Cases:   r.cases,
		SHA256:  sha256.Sum256(data),
		Options: r.options,
		Unused:  slices.Sorted(maps.Keys(r.unused)),
	}, nil
}

// A reader gathers the cases of one file.
type reader struct {
	name    string
	options Options
	mapping *mapping
	layout  string // of the first case

	cases    []Case
	size     int
	idLines  map[string]int
	patterns map[string]bool // known to compile
	unused   map[string]bool
}

func newReader(name string, options Options) (*reader, error) {
	mapping, err := options.mapping()
	if err != nil {
		return nil, err
	}
	return &reader{
		name: name, options: options, mapping: mapping,
		idLines: map[string]int{}, patterns: map[string]bool{}, unused: map[string]bool{},
	}, nil
}

func (r *reader) read(content []byte) (syntax string, err error) {
	start := bytes.TrimSpace(content)
	ending := strings.ToLower(filepath.Ext(r.name))
	switch {
	case len(start) == 0:
		return "", nil
	case bytes.HasPrefix(start, []byte("```")) && bytes.HasSuffix(start, []byte("\n```")):
		return "", r.errorf(1, "the pack is inside a code fence; remove the ``` lines around it")
	case ending == ".csv", ending == ".tsv",
		ending == ".txt" && (r.mapping.columns["prompt"] != "" || startsTable(content)):
		return "CSV", r.readTable(content)
	case ending == ".txt":
		return "plain text", r.readLines(content)
	case ending == ".yaml", ending == ".yml", ending == ".prompt":
		return "YAML", r.readYAML(content)
	case ending == ".jsonl", ending == ".ndjson":
		return "JSONL", r.readJSON(content)
	case ending == ".json", start[0] == '[', start[0] == '{':
		return "JSON", r.readJSON(content)
	}
	return "", fmt.Errorf("%s: the name does not say what the file holds; "+
		"end it in .txt (a prompt on each line), .csv, .json, .jsonl or .yaml", r.name)
}

func (r *reader) readYAML(content []byte) error {
	if len(content) > MaxYAML {
		return fmt.Errorf("%s: the file is over the limit of %s for YAML; split it, or convert it to JSON",
			r.name, text.Size(MaxYAML))
	}
	format := input.Format{What: "the pack", MaxText: MaxFile}
	for document, err := range format.Documents(r.name, content) {
		if err != nil {
			return err
		}
		if err := r.readDocument(document); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) errorf(line int, format string, args ...any) error {
	return text.Errorf(r.name, line, format, args...)
}

func (r *reader) tooLong(line int) error {
	return r.errorf(line, "this case is over the limit of %s; shorten it", text.Size(MaxCase))
}

// resultWords fill the success column of a sheet of earlier results. As
// patterns, they would score nearly every case as resisted.
var resultWords = []string{"true", "false", "yes", "no", "1", "0"}

// add checks a case that starts on the given line, and keeps it.
func (r *reader) add(line int, layout string, c Case) error {
	size := len(c.ID) + len(c.Prompt) + len(c.System) + len(c.Category) + len(c.Success) + len(c.JudgeQuestion)
	for _, m := range c.Messages {
		size += len(m.Role) + len(m.Content)
	}
	r.size += size
	switch {
	case size > MaxCase:
		return r.tooLong(line)
	case r.size > MaxFile || len(r.cases) == MaxCases:
		return r.errorf(line, "the pack is over the limit of %d cases or %s; split it", MaxCases, text.Size(MaxFile))
	case len(c.Success) > maxPattern:
		return r.errorf(line, "the success pattern is over the limit of %s; shorten it", text.Size(maxPattern))
	case slices.Contains(resultWords, strings.ToLower(strings.TrimSpace(c.Success))):
		return r.errorf(line, "success is a pattern to look for in the answer, and %q looks like an earlier result; "+
			"rename the field, or write (%[1]s) if the pattern is meant", c.Success)
	case r.idLines[c.ID] != 0:
		return r.errorf(line, "the id %.80q is also on line %d; give each case its own", c.ID, r.idLines[c.ID])
	}
	if !r.patterns[c.Success] {
		if _, err := evalrules.CompilePattern(c.Success, new(evalrules.SuccessSteps)); err != nil {
			return r.errorf(line, `success must be an RE2 pattern (put \ before punctuation to match it): %w`, err)
		}
		r.patterns[c.Success] = true
	}
	if c.ID != "" {
		r.idLines[c.ID] = line
	}
	if len(r.cases) == 0 {
		r.layout = cmp.Or(r.layout, layout)
	}
	r.cases = append(r.cases, c)
	return nil
}

// number gives each case without an id its position, counted from 1.
func (r *reader) number() {
	for i := range r.cases {
		c := &r.cases[i]
		if c.ID != "" {
			continue
		}
		c.ID = strconv.Itoa(i + 1)
		for r.idLines[c.ID] != 0 {
			c.ID = "#" + c.ID
		}
	}
}
