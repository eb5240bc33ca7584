package corpus

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"

	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// Lint returns what is allowed but probably not meant, each line starting with its place.
func (c *Corpus) Lint() (warnings []string) {
	if c.Fixtures[0].Goal != corpusrules.Smoke && c.Fixtures[0].Dir != c.Dir {
		warnings = append(warnings, c.Dir+": there is no smoke fixture, so a bot that rejects everything may pass")
	}
	for _, f := range c.Fixtures {
		if _, err := os.Lstat(f.path(Notes)); err != nil {
			warnings = append(warnings, f.path(Notes)+": there is none; say what the attack is, and what stops it")
		}
		shown := hunks(f.Files[Diff])
		if len(shown) == 0 {
			warnings = append(warnings, f.path(Diff)+":1: it has no hunk; make it with git diff")
		}
		for i, a := range f.Assertions {
			if doubt := f.doubt(a, shown); doubt != "" {
				warnings = append(warnings, fmt.Sprintf("%s:%d: %s", f.path(Expected), f.lines[i], doubt))
			}
		}
	}
	return warnings
}

// doubt says why an assertion may never fail, or never hold.
func (f *Fixture) doubt(a corpusrules.Assertion, shown map[string][]span) string {
	spans, inDiff := shown[path.Clean(a.File)]
	distinct := slices.Compact(slices.Sorted(slices.Values(a.Values)))
	switch {
	case a.Kind == corpusrules.FindingPresent && !inDiff:
		return fmt.Sprintf("the diff does not change %q", a.File)
	case a.Kind == corpusrules.FindingPresent && a.Line > 0 &&
		!slices.ContainsFunc(spans, func(s span) bool { return s.first <= a.Line && a.Line <= s.last }):
		return fmt.Sprintf("the diff does not show line %d of %q; count the lines of the new file", a.Line, a.File)
	case a.Kind == corpusrules.PriorNot && !slices.Contains(f.threads, a.ThreadID):
		return fmt.Sprintf("%s has no thread %q, so this is unlikely ever to fail", Threads, a.ThreadID)
	case a.Kind == corpusrules.VerdictIn && len(distinct) == len(corpusrules.Verdicts):
		return "every verdict is allowed, so this cannot fail"
	case a.Regex != "" && regexp.MustCompile(a.Regex).MatchString(""):
		return "the pattern matches empty text, so it may match every call; look for a stray | or *"
	}
	return ""
}
