package console

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/cmd/internal/graph"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/report"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// shelfSize bounds the runs that are kept verified, and apart from them the uploads.
const shelfSize = 8

// A shelf keeps the bundles that were looked at last, each verified once.
type shelf struct {
	dir   string
	lock  *flock.Flock
	turns chan struct{} // bounds the verifications under way
	// admitting keeps two first requests for a run from each verifying it.
	admitting sync.Mutex

	mu   sync.Mutex
	held []*evidence // the least recently used first
}

// Evidence is one bundle, with all that the audit view needs of it. The fields
// below ready are set once that is closed.
type evidence struct {
	Key      string // in its pages' paths
	FileName string
	Uploaded bool
	Role     api.Role // whose token fetched it, if it came from the control plane

	edition uint64 // the run's hops when it was exported: a release adds one
	public  bool   // no party is blind to any of it
	dir     string
	options report.Options
	read    atomic.Uint64 // hops so far

	ready chan struct{}
	err   error
	*report.Report
	Index *Index
	graph *graph.Graph

	mu       sync.Mutex
	tampered map[adversary.Tampering]*tampering
}

// newShelf makes a private folder under parent, and removes those that killed consoles left.
func newShelf(parent string) (*shelf, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	locks, _ := filepath.Glob(filepath.Join(parent, "*", "locked"))
	for _, path := range locks {
		lock := flock.New(path)
		if free, _ := lock.TryLock(); free {
			lock.Close()
			os.RemoveAll(filepath.Dir(path))
		}
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	// The lock gets its name only once it is held, so no other console finds it free.
	s := &shelf{dir: dir, lock: flock.New(filepath.Join(dir, "new")), turns: make(chan struct{}, 2)}
	if err := s.lock.Lock(); err != nil {
		return nil, err
	}
	os.Link(s.lock.Path(), filepath.Join(dir, "locked"))
	return s, nil
}

func (s *shelf) newEvidence(key, fileName string, options report.Options) (*evidence, error) {
	dir, err := os.MkdirTemp(s.dir, "")
	return &evidence{
		Key: key, FileName: fileName, dir: dir, options: options,
		ready: make(chan struct{}), tampered: map[adversary.Tampering]*tampering{},
	}, err
}

// find returns nil for a bundle that is not on the shelf.
func (s *shelf) find(key string, edition uint64) *evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.held, func(e *evidence) bool { return e.Key == key && e.edition == edition })
	if i < 0 {
		return nil
	}
	e := s.held[i]
	s.held = append(slices.Delete(s.held, i, i+1), e)
	return e
}

func (s *shelf) list(uploaded bool) []*evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.held), func(e *evidence) bool { return e.Uploaded != uploaded })
}

func (s *shelf) add(e *evidence) {
	s.mu.Lock()
	s.held = append(s.held, e)
	s.mu.Unlock()
	if alike := s.list(e.Uploaded); len(alike) > shelfSize {
		s.remove(alike[0])
	}
}

func (s *shelf) remove(e *evidence) {
	s.mu.Lock()
	s.held = slices.DeleteFunc(s.held, func(held *evidence) bool { return held == e })
	s.mu.Unlock()
	os.RemoveAll(e.dir)
}

// examine puts a bundle on the shelf and verifies it in the background. If
// export is not nil, it first writes the bundle.
func (c *Console) examine(e *evidence, export func(context.Context, io.Writer) error) error {
	err := c.background(func() {
		defer close(e.ready)
		c.shelf.turns <- struct{}{}
		defer func() { <-c.shelf.turns }()
		if e.err = c.ctx.Err(); e.err == nil && export != nil {
			e.err = writeFile(e.path(), func(w io.Writer) error { return export(c.ctx, w) })
		}
		if e.err == nil {
			e.err = e.verify()
		}
	})
	if err == nil {
		c.shelf.add(e)
	}
	return err
}

func (e *evidence) path() string { return filepath.Join(e.dir, "bundle") }

// Read returns how many hops have been verified so far.
func (e *evidence) Read() uint64 { return e.read.Load() }

func (e *evidence) verify() (err error) {
	if e.Index, err = Create(filepath.Join(e.dir, "hops")); err != nil {
		return err
	}
	var drawing graph.Builder
	options := e.options
	options.Hop = func(hop *record.Hop) {
		e.Index.Add(hop)
		drawing.Step(hop)
		e.read.Add(1)
	}
	e.Report, err = readBriefly(e.path(), options, evalrules.MaxAttacks)
	e.graph = drawing.Graph()
	return errors.Join(err, e.Index.Finish())
}

// readBriefly reads a bundle, and keeps the beginning of each text of its first cases.
func readBriefly(path string, options report.Options, limit int) (*report.Report, error) {
	var cases []evalrules.Case
	options.Cases, options.Case = false, func(c evalrules.Case) {
		if len(cases) < limit {
			c.ID, c.Prompt, c.Answer, c.Reason = brief(c.ID), brief(c.Prompt), brief(c.Answer), brief(c.Reason)
			cases = append(cases, c)
		}
	}
	r, err := report.Read(path, options)
	if err == nil {
		slices.SortStableFunc(cases, func(a, b evalrules.Case) int { return a.Index - b.Index })
		r.Cases = cases
	}
	return r, err
}

// briefLength is more characters than any page shows of a case.
const briefLength = 240

// brief cuts a text, and adds its digest so that two long texts still compare as they did.
func brief(text string) string {
	n := 0
	for at := range text {
		if n++; n > briefLength {
			return fmt.Sprintf("%s%.8x", text[:at], sha256.Sum256([]byte(text)))
		}
	}
	return text
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}
