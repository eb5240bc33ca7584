// Package search finds hops across the runs of a home. Call [Find], and call
// [Sweep] after removing runs.
//
// The index is one bbolt file in the home's folder search/. It is only a cache:
// each search first adds what the journals have gained, and an index that is
// missing or damaged is built again. It is made from the journals, which hold no
// hidden value, and leaves out the runs of separate parties, who may be blind to each other.
package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// DefaultLimit and MaxLimit bound the hits of one search.
const DefaultLimit, MaxLimit = 100, 10_000

// A Hit is a hop that matches. It comes from the home, unverified, and may quote an attacker.
type Hit struct {
	Run      record.RunID `json:"run"`
	Hop      uint64       `json:"hop"`
	Excerpt  string       `json:"excerpt"`
	Time     time.Time    `json:"time"`
	Kind     string       `json:"kind"`
	Decision string       `json:"decision,omitzero"`
	Subject  string       `json:"subject"`
	// Parts is the excerpt cut in three: what comes before the match, the match, and the rest.
	Parts [3]string `json:"-"`
}

// A Result is what a search found.
type Result struct {
	// Hits are the matches that were indexed last, the newest first.
	Hits []Hit
	// More says that there are further matches.
	More bool
	// Unread has an error for each run whose journal could not be read to its end.
	Unread []error
}

// Options say how to search. The zero value is ready to use.
type Options struct {
	Limit   int  // zero means DefaultLimit
	Rebuild bool // start from an empty index
	// Progress, if set, is told how many hops have been added, while that takes long.
	Progress func(hops int)
}

// Find brings the index up to date, and returns the hops that match. It waits
// for other searches of the same home. If ctx ends, what was indexed so far is kept.
func Find(ctx context.Context, h *home.Home, q *Query, options Options) (result Result, err error) {
	limit := cmp.Or(options.Limit, DefaultLimit)
	if limit < 1 || limit > MaxLimit {
		return result, fmt.Errorf("a search gives from 1 to %d hits: choose another limit", MaxLimit)
	}
	x, err := lockIndex(ctx, h)
	if err != nil {
		return result, err
	}
	defer x.unlock()
	search := func() (err error) {
		result = Result{}
		result.Unread, err = x.update(ctx, options.Progress)
		if err != nil {
			return err
		}
		return x.db.View(func(tx *bbolt.Tx) error { return result.collect(ctx, tx, q, limit) })
	}
	if !options.Rebuild {
		err = x.use(search)
	}
	if options.Rebuild || isDamage(err) {
		err = x.erase()
		if err == nil {
			err = x.use(search)
		}
	}
	return result, err
}

func (r *Result) collect(ctx context.Context, tx *bbolt.Tx, q *Query, limit int) error {
	lists := make([]*postings, len(q.words))
	for i, word := range q.words {
		lists[i] = newPostings(tx, word)
	}
	for number := inAll(lists, math.MaxInt64); number > 0; number = inAll(lists, number-1) {
		if err := ctx.Err(); err != nil {
			return err
		}
		e, err := parseEntry(tx.Bucket(hopsBucket).Get(numberKey(nil, number)))
		if err != nil {
			return err
		}
		parts, matches := q.match(e)
		if !matches {
			continue
		}
		if len(r.Hits) == limit {
			r.More = true
			break
		}
		run, err := readRun(tx, e.run)
		if err != nil {
			return err
		}
		r.Hits = append(r.Hits, Hit{
			Run: e.run, Hop: e.hop, Time: e.time, Kind: e.kind, Decision: e.decision, Subject: run.Subject,
			Excerpt: parts[0] + parts[1] + parts[2], Parts: parts,
		})
	}
	slices.SortStableFunc(r.Hits, func(a, b Hit) int { return b.Time.Compare(a.Time) })
	return nil
}
