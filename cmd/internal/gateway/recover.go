package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// openDir holds an empty file for each run, from before its freeze until its bundle is written.
const openDir = "open"

func (p *Pool) marker(id record.RunID) string { return filepath.Join(p.Dir, openDir, id.String()) }

// A remnant is what a run's journal holds that the files of its series may lack.
type remnant struct {
	run     record.RunID
	place   *rules.Place // nil if the run was never frozen
	head    record.Hash
	entries []datedEntry
}

type datedEntry struct {
	policy.Entry
	time time.Time
}

func readRemnant(dir string) (*remnant, error) {
	r := new(remnant)
	return r, journal.Read(dir, func(hop *record.Hop) error {
		r.run = hop.Leaf.Run
		if hop.Leaf.Class != record.ClassRelease {
			r.head = record.LeafHash(hop.RawLeaf)
		}
		if hop.Body.Kind == record.KindFreeze {
			r.place = new(rules.Place)
			return hop.Decode(rules.ContentSeries, r.place)
		}
		if _, _, found := hop.Find(agentrules.ContentAccount); !found {
			return nil
		}
		entry := datedEntry{time: hop.Body.Time}
		err := hop.Decode(agentrules.ContentAccount, &entry.Entry)
		r.entries = append(r.entries, entry)
		return err
	})
}

// recoverRuns ends the runs that an earlier process left, and brings the files of their series
// up to date. It returns the runs whose bundles are still to be written. It can be cut short and done again.
func (p *Pool) recoverRuns(ctx context.Context) ([]record.RunID, error) {
	markers, err := os.ReadDir(filepath.Join(p.Dir, openDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var unpublished, done []record.RunID
	byToken := map[string][]*remnant{}
	for _, marker := range markers {
		id, err := record.ParseRunID(marker.Name())
		if err != nil {
			continue // a temporary file
		}
		r, ended, err := p.settleRemnant(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("a run from before this start cannot be closed, and its series cannot go on "+
				"without it: %w. To give it up: hoplog abandon %s", err, id)
		}
		if r.place != nil {
			byToken[r.place.Token] = append(byToken[r.place.Token], r)
		}
		if r.place != nil && ended {
			unpublished = append(unpublished, id)
		} else {
			done = append(done, id)
		}
	}
	for token, remnants := range byToken {
		if err := restoreSeries(seriesDir(p.Dir, token), remnants); err != nil {
			return nil, err
		}
	}
	for _, id := range done {
		os.Remove(p.marker(id)) // tried again at the next start
	}
	return unpublished, nil
}

// settleRemnant also reports whether the run can be exported, which one that was given up or removed cannot.
func (p *Pool) settleRemnant(ctx context.Context, id record.RunID) (r *remnant, ended bool, err error) {
	dir := p.Recorder.Home.RunDir(id)
	summary, err := runner.Summarize(p.Recorder.Home, id)
	if errors.Is(err, fs.ErrNotExist) || summary.Abandoned {
		r, _ = readRemnant(dir) // as much as is left
		return r, false, nil
	}
	if err := p.Recorder.Settle(ctx, id); err != nil {
		return nil, false, err
	}
	r, err = readRemnant(dir)
	return r, true, err
}

func restoreSeries(dir string, remnants []*remnant) error {
	var file seriesFile[policy.Account]
	if err := readJSON(seriesPath(dir), &file); err != nil {
		return err
	}
	var entries []datedEntry
	for _, r := range remnants {
		file.ID = r.place.Series
		file.Runs = max(file.Runs, r.place.Number)
		entries = append(entries, r.entries...)
		if err := noteEnding(dir, r.place, r.run, r.head); err != nil {
			return err
		}
	}
	slices.SortFunc(entries, func(a, b datedEntry) int { return cmp.Compare(a.Turn, b.Turn) })
	for _, entry := range entries {
		if entry.Turn > file.Account.Turn {
			file.Account.Apply(entry.Entry, entry.time)
		}
	}
	return writeJSON(seriesPath(dir), &file)
}

// noteEnding makes a run the one that its session's next run cites, unless a later one has ended.
func noteEnding(dir string, place *rules.Place, run record.RunID, head record.Hash) error {
	var last sessionFile
	path := sessionPath(dir, place.Session)
	if err := readJSON(path, &last); err != nil || last.Part >= place.Part {
		return err
	}
	return writeJSON(path, sessionFile{place.Part, run, head})
}
