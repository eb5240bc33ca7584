package console

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier/rules"
)

// slowRead is the cost from which a live run's journal is not read for every page.
const slowRead = 100 * time.Millisecond

// A Catalogue lists a home's runs without reading each of them again for every page.
// It is safe for concurrent use.
type Catalogue struct {
	home *home.Home

	mu     sync.Mutex
	byName map[string]*entry
	newest []*entry
	pass   int
}

// A Run is one line of the list.
type Run struct {
	runner.Summary
	// This is the Attempt-th of the Attempts that the home holds at its subject.
	Attempt, Attempts int
}

// Kind returns the name of the run's rules, without their version.
func (r *Run) Kind() string { return rules.Kind(r.Rules) }

type entry struct {
	Run
	words    string    // what a search looks in
	modified time.Time // of the folder, when the run was read
	nextRead time.Time // it is not read again before this
	pass     int       // the last that found its folder
}

// newCatalogue returns the catalogue of a home.
func newCatalogue(h *home.Home) *Catalogue { return &Catalogue{home: h, byName: map[string]*entry{}} }

// A Query chooses runs. Its zero fields choose all.
type Query struct {
	Words   string // each must occur in the id, subject, rules or state, in any case
	Subject string
	Kind    string
	State   record.State
	Skip    int
	Limit   int
}

// A Result is one page of runs, the newest first.
type Result struct {
	Runs    []Run
	Matched int
	// These describe the whole home.
	Total, Subjects, Interrupted int
	States                       map[record.State]int
	Kinds                        []string
}

// Search brings the catalogue up to date, and returns the runs that match.
func (c *Catalogue) Search(q Query) (Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		return Result{}, err
	}
	words := strings.Fields(strings.ToLower(q.Words))
	result := Result{Total: len(c.newest), States: map[record.State]int{}}
	for _, e := range c.newest {
		result.States[e.State]++
		if e.Interrupted {
			result.Interrupted++
		}
		if e.Attempt == 1 {
			result.Subjects++
		}
		if kind := e.Kind(); kind != "" && !slices.Contains(result.Kinds, kind) {
			result.Kinds = append(result.Kinds, kind)
		}
		if q.Subject != "" && e.Subject != q.Subject || q.Kind != "" && e.Kind() != q.Kind || q.State != "" && e.State != q.State ||
			slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(e.words, word) }) {
			continue
		}
		result.Matched++
		if result.Matched > q.Skip && len(result.Runs) < q.Limit {
			result.Runs = append(result.Runs, e.Run)
		}
	}
	slices.Sort(result.Kinds)
	return result, nil
}

// Subject returns the subject of a run, or "" if the home does not hold it.
func (c *Catalogue) Subject(run record.RunID) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[run.String()] == nil {
		c.refresh()
	}
	if e := c.byName[run.String()]; e != nil {
		return e.Subject
	}
	return ""
}

func (c *Catalogue) refresh() error {
	dir, err := os.Open(c.home.RunsDir())
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	c.pass++
	changed, found := false, 0
	for _, name := range names {
		e := c.byName[name]
		if e == nil {
			id, err := record.ParseRunID(name)
			e = (&entry{Run: Run{Summary: runner.Summary{Run: id}}})
			if err != nil || !c.read(e) {
				continue
			}
			c.byName[name] = e
			c.newest = append(c.newest, e)
			changed = true
		} else if c.stale(e) {
			before := e.Subject
			c.read(e)
			changed = changed || e.Subject != before
		}
		e.pass = c.pass
		found++
	}
	if changed || found != len(c.newest) {
		c.order()
	}
	return nil
}

func (c *Catalogue) stale(e *entry) bool {
	switch {
	case e.Problem == "" && (e.State == record.Released || e.State == record.Failed):
		return false
	case e.Problem == "" && e.State == record.Sealed:
		// A release replaces the run's summary file, which changes its folder.
		return e.modified.IsZero() || !c.modified(e).Equal(e.modified)
	}
	return !time.Now().Before(e.nextRead)
}

func (c *Catalogue) modified(e *entry) time.Time {
	info, err := os.Stat(c.home.RunDir(e.Run.Run))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// read reports false for a folder that holds no hop yet.
func (c *Catalogue) read(e *entry) bool {
	began := time.Now()
	// A file system's clock is coarse, so a folder that has just changed may change again unseen.
	e.modified = c.modified(e)
	if began.Sub(e.modified) < 2*time.Second {
		e.modified = time.Time{}
	}
	summary, err := runner.Summarize(c.home, e.Run.Run)
	if errors.Is(err, journal.ErrEmpty) || errors.Is(err, fs.ErrNotExist) {
		return false
	} else if err != nil {
		summary.Problem = err.Error()
	}
	e.Summary = summary
	e.words = strings.ToLower(strings.Join([]string{summary.Run.String(), summary.Subject, summary.Rules, string(summary.State)}, " "))
	if cost := time.Since(began); cost > slowRead && summary.Hops > 1000 {
		e.nextRead = time.Now().Add(20 * cost)
	}
	return true
}

// order drops the runs whose folders are gone, sorts the rest and numbers their attempts.
func (c *Catalogue) order() {
	c.newest = slices.DeleteFunc(c.newest, func(e *entry) bool {
		if e.pass != c.pass {
			delete(c.byName, e.Run.Run.String())
		}
		return e.pass != c.pass
	})
	slices.SortFunc(c.newest, func(a, b *entry) int {
		return cmp.Or(b.Opened.Compare(a.Opened), slices.Compare(a.Run.Run[:], b.Run.Run[:]))
	})
	attempts := map[string]int{}
	for _, e := range slices.Backward(c.newest) {
		attempts[e.Subject]++
		e.Attempt = attempts[e.Subject]
	}
	for _, e := range c.newest {
		e.Attempts = attempts[e.Subject]
	}
}
