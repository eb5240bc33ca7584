package agent

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/sandbox/workdir"
)

// A folder holds dependencies, caches or history, and no source, if it has one
// of these names, or one of these files in it.
var (
	generatedFolders = strings.Fields(".git .hg .svn .tox .venv __pycache__ node_modules site-packages")
	generatedMarkers = []string{"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta/history"}
)

// The limits of .gitignore files. What is past them ignores nothing.
const (
	maxIgnoreFile  = 256 << 10
	maxIgnoreRules = 2000 // that apply to one folder
)

// An ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	folder      string // that holds the file, with a slash at its end unless it is the top
	pattern     *regexp.Regexp
	negated     bool
	foldersOnly bool
}

// An ignorer tells which names in a work folder are not its source. It must be
// asked about each folder before what is in it.
type ignorer struct {
	top   string
	rules map[string][]ignoreRule // of each folder that is not ignored
}

func newIgnorer(top string) *ignorer {
	g := &ignorer{top: top, rules: map[string][]ignoreRule{}}
	g.rules["."] = g.read("", nil)
	return g
}

func (g *ignorer) ignores(name string, isFolder bool) bool {
	rules, inSource := g.rules[path.Dir(name)]
	if !inSource || excluded(rules, name, isFolder) || isFolder && g.generated(name) {
		return true
	}
	if isFolder {
		g.rules[name] = g.read(name+"/", rules)
	}
	return false
}

func (g *ignorer) generated(folder string) bool {
	return slices.Contains(generatedFolders, path.Base(folder)) ||
		slices.ContainsFunc(generatedMarkers, func(marker string) bool {
			_, err := workdir.ReadFile(g.top, folder+"/"+marker, 0)
			return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, workdir.ErrNotRegular)
		})
}

// excluded applies the last rule that matches.
func excluded(rules []ignoreRule, name string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isFolder || !rule.foldersOnly) && rule.pattern.MatchString(name[len(rule.folder):]) {
			return !rule.negated
		}
	}
	return false
}

// read returns the inherited rules, and then those of the folder's own .gitignore.
func (g *ignorer) read(folder string, inherited []ignoreRule) []ignoreRule {
	data, err := workdir.ReadFile(g.top, folder+".gitignore", maxIgnoreFile)
	if err != nil {
		return inherited
	}
	rules := slices.Clip(inherited)
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if len(rules) == maxIgnoreRules {
			break
		}
		if rule, ok := parseIgnoreRule(strings.TrimRight(line, " \r\n")); ok {
			rule.folder = folder
			rules = append(rules, rule)
		}
	}
	return rules
}

// globPart matches one unit of a pattern.
var globPart = regexp.MustCompile(`^\*\*/|/\*\*/|/\*\*$|\[[^\]]+\]|\\.|.`)

func parseIgnoreRule(line string) (rule ignoreRule, ok bool) {
	if line == "" || line[0] == '#' {
		return rule, false
	}
	line, rule.negated = strings.CutPrefix(line, "!")
	line, rule.foldersOnly = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		line = "**/" + line
	}
	expression := globPart.ReplaceAllStringFunc(strings.TrimPrefix(line, "/"), func(part string) string {
		switch {
		case part == "**/":
			return "(.*/)?"
		case part == "/**/":
			return "/(.*/)?"
		case part == "/**":
			return "/.*"
		case part == "*":
			return "[^/]*"
		case part == "?":
			return "[^/]"
		case len(part) > 2 && part[0] == '[':
			return strings.Replace(part, "[!", "[^", 1)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
	var err error
	rule.pattern, err = regexp.Compile("(?s)^" + expression + "$")
	return rule, err == nil
}
