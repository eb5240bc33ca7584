package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

// settleTime is more than one tick of any file system's clock.
const settleTime = 2 * time.Second

// stampOf returns what changes whenever a file or a folder does. It is empty for one that
// has only just changed, since that may change again within the same tick.
func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) < settleTime {
		return ""
	}
	return fmt.Sprint(info.ModTime().UnixNano(), " ", info.Size())
}

// An update adds to the index what the journals have gained.
type update struct {
	*index
	ctx      context.Context
	progress func(hops int)
	batch    *batch
	added    int
}

// A lead is a run whose journal may hold more than the index.
type lead struct {
	id     record.RunID
	state  runState
	stamp  string // of the journal, before it is read
	opened time.Time
}

// update returns an error for each run that it could not read. While no run
// comes or goes, it looks only at those that have not ended.
func (x *index) update(ctx context.Context, progress func(int)) (unread []error, err error) {
	stamp := stampOf(x.home.RunsDir())
	var listed string
	x.db.View(func(tx *bbolt.Tx) error {
		listed = string(tx.Bucket(homeBucket).Get(listedKey))
		return nil
	})
	var fresh []record.RunID
	if stamp == "" || stamp != listed {
		fresh, err = x.compareRuns(ctx)
		if err != nil {
			return nil, err
		}
	}
	leads, err := x.leads(fresh)
	if err != nil {
		return nil, err
	}
	u := &update{index: x, ctx: ctx, progress: progress, batch: newBatch()}
	for _, l := range leads {
		problem, err := u.addRun(l)
		if err != nil {
			return nil, err
		}
		if problem != nil {
			unread = append(unread, fmt.Errorf("run %s is searched only in part: %w", l.id, problem))
		}
	}
	if len(u.batch.runs) == 0 && (stamp == listed || stamp == "") {
		return unread, nil
	}
	return unread, x.write(func(tx *bbolt.Tx) error {
		return errors.Join(u.batch.write(tx), tx.Bucket(homeBucket).Put(listedKey, []byte(stamp)))
	})
}

// compareRuns takes the runs that have left the home out of the index, and returns those that are new to it.
func (x *index) compareRuns(ctx context.Context) (fresh []record.RunID, err error) {
	ids, err := runner.RunIDs(x.home)
	if err != nil {
		return nil, err
	}
	gone := map[record.RunID]bool{}
	x.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(runsBucket).ForEach(func(id, _ []byte) error {
			gone[record.RunID(id)] = true
			return nil
		})
	})
	for _, id := range ids {
		if !gone[id] {
			fresh = append(fresh, id)
		}
		delete(gone, id)
	}
	if len(gone) > 0 {
		err = x.rewriteWithout(ctx, gone)
	}
	return fresh, err
}

// leads returns the fresh runs and the open ones that have changed, the oldest first.
func (x *index) leads(ids []record.RunID) (leads []lead, err error) {
	err = x.db.View(func(tx *bbolt.Tx) error {
		tx.Bucket(openBucket).ForEach(func(id, _ []byte) error {
			ids = append(ids, record.RunID(id))
			return nil
		})
		for _, id := range ids {
			state, err := readRun(tx, id)
			if err != nil {
				return err
			}
			dir := x.home.RunDir(id)
			if stamp := stampOf(journal.Path(dir)); stamp == "" || stamp != state.Stamp {
				leads = append(leads, lead{id, state, stamp, openedAt(dir)})
			}
		}
		return nil
	})
	slices.SortFunc(leads, func(a, b lead) int { return a.opened.Compare(b.opened) })
	return leads, err
}

var errEnough = errors.New("the rest of the journal is not needed")

// openedAt returns the zero time for a journal that cannot be read.
func openedAt(dir string) (opened time.Time) {
	journal.Read(dir, func(hop *record.Hop) error {
		opened = hop.Body.Time
		return errEnough
	})
	return opened
}

// addRun returns a fault of the journal as problem, and one of the index as err.
func (u *update) addRun(l lead) (problem, err error) {
	dir := u.home.RunDir(l.id)
	texts := newExtractor(dir)
	state := l.state
	state.Stamp = ""
	sameHistory := state.Hops == 0
	logged, _ := journal.Shipped(dir)
	problem = journal.Read(dir, func(hop *record.Hop) error {
		if hop.Leaf.Seq < l.state.Hops {
			texts.pass(hop)
			sameHistory = hop.Leaf.Seq+1 == l.state.Hops && record.LeafHash(hop.RawLeaf) == l.state.Head
			return nil
		}
		if hop.Body.Kind == record.KindOpen {
			var setting record.Setting
			if err := hop.Decode(record.ContentSetting, &setting); err != nil {
				return err
			}
			state.Subject = hop.Leaf.Subject
			state.done = !setting.Solo
		}
		if state.done || !sameHistory {
			return errEnough
		}
		err = u.addHop(l.id, hop, texts.extract(hop), &state)
		return err
	})
	if problem == errEnough || errors.Is(problem, journal.ErrEmpty) || errors.Is(problem, fs.ErrNotExist) {
		problem = nil
	}
	if err == nil && problem == nil && !sameHistory {
		// A loss of power or a restored backup has taken back hops that the index holds.
		err = errDamaged
	}
	if err == nil && problem == nil && !state.done && state.Hops < logged {
		problem = journal.ErrBehindLog
	}
	if problem == nil {
		state.Stamp = l.stamp
	}
	if state != l.state || state.Hops == 0 {
		u.batch.runs[l.id] = state
	}
	return problem, err
}

func (u *update) addHop(id record.RunID, hop *record.Hop, text string, state *runState) error {
	b := &hop.Body
	u.batch.add(&entry{run: id, hop: hop.Leaf.Seq, time: b.Time, kind: b.Kind, decision: b.Decision, text: text})
	u.added++
	state.Hops++
	state.Head = record.LeafHash(hop.RawLeaf)
	state.done = b.Kind == record.KindTerminal
	if !u.batch.full() && u.ctx.Err() == nil {
		return nil
	}
	u.batch.runs[id] = *state
	if err := u.write(u.batch.write); err != nil {
		return err
	}
	u.batch = newBatch()
	if u.progress != nil {
		u.progress(u.added)
	}
	return u.ctx.Err()
}
