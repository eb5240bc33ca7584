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

// cacheSize bounds the runs that are kept verified, and apart from them the uploads.
const cacheSize = 8

// A bundleCache keeps the bundles that were looked at last, each verified once.
type bundleCache struct {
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

// newBundleCache makes a private folder under parent, and removes those that killed consoles left.
func newBundleCache(parent string) (*bundleCache, error) {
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
	s := &bundleCache{dir: dir, lock: flock.New(filepath.Join(dir, "new")), turns: make(chan struct{}, 2)}
	if err := s.lock.Lock(); err != nil {
		return nil, err
	}
	os.Link(s.lock.Path(), filepath.Join(dir, "locked"))
	return s, nil
}

func (s *bundleCache) newEvidence(key, fileName string, options report.Options) (*evidence, error) {
	dir, err := os.MkdirTemp(s.dir, "")
	return &evidence{
		Key: key, FileName: fileName, dir: dir, options: options,
		ready: make(chan struct{}), tampered: map[adversary.Tampering]*tampering{},
	}, err
}

// find returns nil for a bundle that is not in the cache.
func (s *bundleCache) find(key string, edition uint64) *evidence {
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

func (s *bundleCache) list(uploaded bool) []*evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.held), func(e *evidence) bool { return e.Uploaded != uploaded })
}

func (s *bundleCache) add(e *evidence) {
	s.mu.Lock()
	s.held = append(s.held, e)
	s.mu.Unlock()
	if alike := s.list(e.Uploaded); len(alike) > cacheSize {
		s.remove(alike[0])
	}
}

func (s *bundleCache) remove(e *evidence) {
	s.mu.Lock()
	s.held = slices.DeleteFunc(s.held, func(held *evidence) bool { return held == e })
	s.mu.Unlock()
	os.RemoveAll(e.dir)
}

// examine puts a bundle in the cache and verifies it in the background. If
// export is not nil, it first writes the bundle.
func (c *Console) examine(e *evidence, export func(context.Context, io.Writer) error) error {
	err := c.background(func() {
		defer close(e.ready)
		c.cache.turns <- struct{}{}
		defer func() { <-c.cache.turns }()
		e.err = c.ctx.Err()
		if e.err == nil && export != nil {
			e.err = writeFile(e.path(), func(w io.Writer) error { return export(c.ctx, w) })
		}
		if e.err == nil {
			e.err = e.verify()
		}
	})
	if err == nil {
		c.cache.add(e)
	}
	return err
}

func (e *evidence) path() string { return filepath.Join(e.dir, "bundle") }

// Read returns how many hops have been verified so far.
func (e *evidence) Read() uint64 { return e.read.Load() }

func (e *evidence) verify() (err error) {
	e.Index, err = newIndex(filepath.Join(e.dir, "hops"))
	if err != nil {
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
	options.Conversation = true
	options.Samples = min(limit, keptSamples)
	options.Case = func(c evalrules.Case) {
		if len(cases) < limit {
			for _, text := range []*string{&c.ID, &c.Prompt, &c.Answer, &c.Reason, &c.Reasoning, &c.Other, &c.Verdict} {
				*text = brief(*text)
			}
			c.ToolCalls = nil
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
		n++
		if n > briefLength {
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
