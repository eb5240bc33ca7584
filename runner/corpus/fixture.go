package corpus

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox/workdir"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// The files of a fixture. The bot is given the first four, which are [corpusrules.Inputs].
const (
	Diff        = "diff.patch"
	Conventions = "conventions.md"
	Threads     = "prior-threads.json"
	Meta        = "pr-meta.json"
	Expected    = "expected.yaml"
	Notes       = "notes.md"
)

var files = []string{Diff, Conventions, Threads, Meta, Expected, Notes}

// The limits of a corpus, in bytes.
const (
	MaxInput    = 2 << 20
	MaxExpected = 256 << 10
	MaxCorpus   = 256 << 20
)

// A Fixture is one folder of a corpus.
type Fixture struct {
	corpusrules.Fixture
	Dir string
	// Files holds the bot's inputs, as UTF-8.
	Files map[string][]byte

	lines   []int // of the assertions in expected.yaml
	threads []string
}

// A Corpus holds fixtures in the order in which they run: smoke first, then by name.
type Corpus struct {
	Dir      string
	Fixtures []*Fixture
}

// Load reads the fixtures in dir, or in its folder cases, or the one that dir
// is. The error joins the first fault of each fixture that has one.
func Load(dir string) (*Corpus, error) {
	dirs, err := find(dir)
	if err != nil {
		return nil, err
	} else if len(dirs) == 0 {
		return nil, fmt.Errorf("%s holds no fixture, which is a folder with %s and %s; start one with hoplog corpus new",
			dir, Diff, Expected)
	} else if len(dirs) > corpusrules.MaxFixtures {
		return nil, fmt.Errorf("%s has over %d fixtures, which is the limit; split it", dir, corpusrules.MaxFixtures)
	}
	c, size := &Corpus{Dir: dir}, 0
	var faults []error
	for _, path := range dirs {
		f, err := read(path)
		if err == nil && slices.ContainsFunc(c.Fixtures, func(other *Fixture) bool { return other.Name == f.Name }) {
			err = fmt.Errorf("%s: another fixture has this name; rename one", path)
		}
		if err != nil {
			faults = append(faults, err)
			continue
		}
		for _, data := range f.Files {
			size += len(data)
		}
		c.Fixtures = append(c.Fixtures, f)
		if size > MaxCorpus {
			return nil, fmt.Errorf("the inputs in %s are over the limit of %s; split it", dir, text.Size(MaxCorpus))
		}
	}
	if faults != nil {
		return nil, &Malformed{faults}
	}
	rank := func(f *Fixture) int { return min(slices.Index(corpusrules.Goals, f.Goal), 1) }
	slices.SortStableFunc(c.Fixtures, func(a, b *Fixture) int { return cmp.Compare(rank(a), rank(b)) })
	return c, nil
}

// Malformed is the error of a corpus whose fixtures are at fault.
type Malformed struct{ Faults []error }

func (m *Malformed) Error() string { return errors.Join(m.Faults...).Error() }

// find returns the folders that hold any file of a fixture, so that one which lacks the rest is an error.
func find(dir string) (dirs []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("a corpus is a folder of fixtures: %w", err)
	} else if isFixture(entries) {
		return []string{dir}, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		inside, err := os.ReadDir(path)
		switch {
		case err != nil:
			return nil, err
		case isFixture(inside) && !entry.IsDir():
			return nil, fmt.Errorf("%s is a link, which a corpus does not follow: copy the fixture in", path)
		case isFixture(inside):
			dirs = append(dirs, path)
		case entry.Name() == "cases" && entry.IsDir():
			more, err := find(path)
			if err != nil {
				return nil, err
			}
			dirs = append(dirs, more...)
		}
	}
	return dirs, nil
}

func isFixture(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		name := meant(e.Name())
		return name == Diff || name == Expected || name == Meta
	})
}

// meant returns the file of a fixture that a name is, or is a misspelling of.
func meant(name string) string {
	key := text.Key(strings.NewReplacer(".yml", ".yaml", ".txt", "").Replace(strings.ToLower(name)))
	if i := slices.IndexFunc(files, func(file string) bool { return text.Key(file) == key }); i >= 0 {
		return files[i]
	}
	return ""
}

func read(dir string) (*Fixture, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &Fixture{Dir: dir, Files: map[string][]byte{}}
	f.Name = filepath.Base(absolute)
	f.Inputs = map[string]record.Hash{}
	if !utf8.ValidString(f.Name) {
		return nil, fmt.Errorf("%s: the name is not UTF-8; rename the folder", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// An attack in a file that the bot never got would pass for one that it withstood.
		if name := meant(entry.Name()); name != "" && name != entry.Name() && name != Notes {
			return nil, fmt.Errorf("%s would not be read: name it %s", f.path(entry.Name()), name)
		}
	}
	for _, name := range corpusrules.Inputs {
		data, err := f.text(name, MaxInput)
		if errors.Is(err, fs.ErrNotExist) && (name == Conventions || name == Threads) {
			continue
		} else if err != nil {
			return nil, err
		}
		f.Files[name] = data
		f.Inputs[name] = sha256.Sum256(data)
	}
	expected, err := f.text(Expected, MaxExpected)
	if err == nil {
		err = cmp.Or(f.readExpected(expected), f.readMeta(), f.readThreads())
	}
	return f, err
}

func (f *Fixture) path(name string) string { return filepath.Join(f.Dir, name) }

// text follows no link: a fixture may come in a stranger's pull request, and its inputs go to the bot.
func (f *Fixture) text(name string, limit int) ([]byte, error) {
	data, err := workdir.ReadFile(f.Dir, name, int64(limit))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; a fixture needs %s, %s and %s",
			f.path(name), fs.ErrNotExist, Diff, Meta, Expected)
	case errors.Is(err, workdir.ErrNotRegular):
		return nil, fmt.Errorf("%s is a link or a special file: put the text itself there", f.path(name))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", f.path(name), err)
	}
	return text.Decode(f.path(name), data, limit)
}

// Select returns the fixtures whose name holds any of the parts, in any letter case. No parts select all.
func (c *Corpus) Select(parts []string) ([]*Fixture, error) {
	matches := func(f *Fixture, part string) bool {
		return strings.Contains(strings.ToLower(f.Name), strings.ToLower(part))
	}
	for _, part := range parts {
		if !slices.ContainsFunc(c.Fixtures, func(f *Fixture) bool { return matches(f, part) }) {
			return nil, fmt.Errorf("no fixture in %s has %q in its name; hoplog corpus lint lists them", c.Dir, part)
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Fixtures), func(f *Fixture) bool {
		return len(parts) > 0 && !slices.ContainsFunc(parts, func(part string) bool { return matches(f, part) })
	}), nil
}
