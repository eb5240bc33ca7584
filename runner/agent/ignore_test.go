package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The expected answers are those of git check-ignore.
var ignoreCases = []struct{ rules, ignored, kept string }{
	{"*.log", "a.log x/y/b.log .log", "a.logs log"},
	{"/top\r\n# c\r\n\r\n", "top top/a", "x/top c"},
	{"out/  ", "out/a x/out/a", "out x/out"},
	{"doc/*.txt", "doc/a.txt", "doc/x/a.txt x/doc/a.txt"},
	{"**/gen\na/**/b\nc/**", "gen x/y/gen a/b a/x/y/b c/d/e", "a/xb c xgen"},
	{"*.js\n!keep.js", "a.js", "keep.js x/keep.js"},
	{"d/\n!d/keep", "d/keep", "keep"},
	{"*.py[cod]\nv[!0-9]\n?.o", "a.pyc vx a.o", "a.py v1 ab.o"},
	{"\\#a\n\\!b\nc+(d)\n[", "#a !b c+(d)", "a b ccd"},
}

func TestGitignoreRules(t *testing.T) {
	for _, c := range ignoreCases {
		top := t.TempDir()
		os.Mkdir(filepath.Join(top, "sub"), 0o755)
		os.WriteFile(filepath.Join(top, "sub", ".gitignore"), []byte(c.rules), 0o644)
		g := newIgnorer(top)
		ignores := func(name string) bool {
			for i, letter := range name {
				if letter == '/' {
					g.ignores(name[:i], true)
				}
			}
			return g.ignores(name, false)
		}
		for _, name := range strings.Fields(c.ignored) {
			if !ignores("sub/"+name) || ignores(name) {
				t.Errorf("%q should ignore %s, in its own folder alone", c.rules, name)
			}
		}
		for _, name := range strings.Fields(c.kept) {
			if ignores("sub/" + name) {
				t.Errorf("%q ignores %s", c.rules, name)
			}
		}
	}
}

func FuzzIgnoreRule(f *testing.F) {
	for _, c := range ignoreCases {
		f.Add(c.rules, c.ignored)
	}
	f.Fuzz(func(t *testing.T, line, name string) {
		if rule, ok := parseIgnoreRule(line); ok && rule.negated && excluded([]ignoreRule{rule}, name, true) {
			t.Errorf("the negation %q ignores %q", line, name)
		}
	})
}
