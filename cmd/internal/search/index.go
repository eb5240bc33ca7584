package search

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

const (
	folder = "search"
	// indexName changes with what is indexed and how, so that nothing needs migrating.
	indexName = "index.1.db"
	lockName  = "lock"
)

var (
	hopsBucket  = []byte("hops")  // a number, counted from 1 → an entry
	wordsBucket = []byte("words") // see postings
	runsBucket  = []byte("runs")  // a run's id → a runState
	openBucket  = []byte("open")  // the id of each run that may gain hops → nothing
	homeBucket  = []byte("home")  // listedKey → the stamp of the folder of runs

	listedKey = []byte("listed")
)

// errDamaged marks an index that must be built again.
var errDamaged = errors.New("the search index is damaged")

func isDamage(err error) bool { return errors.Is(err, errDamaged) }

// An index is a home's database, under its lock. The database is open only within use.
type index struct {
	home *home.Home
	lock *flock.Flock
	db   *bbolt.DB
}

// lockIndex takes a lock apart from bbolt's, since the database's file is sometimes replaced.
func lockIndex(ctx context.Context, h *home.Home) (*index, error) {
	if err := os.MkdirAll(h.Path(folder), 0o700); err != nil {
		return nil, fmt.Errorf("a search keeps its index in the home, which must be writable: %w", err)
	}
	x := &index{home: h, lock: flock.New(h.Path(folder, lockName))}
	_, err := x.lock.TryLockContext(ctx, 10*time.Millisecond)
	return x, err
}

func (x *index) unlock() { x.lock.Close() }

func (x *index) path() string { return x.home.Path(folder, indexName) }

// use opens the database for work. bbolt answers a damaged page with a panic or a memory fault.
func (x *index) use(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	// Opening to write reads the list of free pages, which would be most of a search's time.
	_, absent := os.Stat(x.path())
	x.db, err = openDatabase(x.path(), absent == nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.db.Close()) }()
	return work()
}

// write runs a transaction that changes the index.
func (x *index) write(change func(*bbolt.Tx) error) error {
	if x.db.IsReadOnly() {
		if err := x.reopen(); err != nil {
			return err
		}
	}
	return x.db.Update(change)
}

// reopen opens the index's file again, to write.
func (x *index) reopen() error {
	if err := x.db.Close(); err != nil {
		return err
	}
	db, err := openDatabase(x.path(), false)
	if err == nil {
		x.db = db
	}
	return err
}

// openDatabase makes the file if there is none.
func openDatabase(path string, readOnly bool) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly})
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	made := false
	db.View(func(tx *bbolt.Tx) error {
		made = tx.Bucket(homeBucket) != nil
		return nil
	})
	switch {
	case made:
	case readOnly:
		err = errDamaged
	default:
		err = db.Update(makeBuckets)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func makeBuckets(tx *bbolt.Tx) error {
	for _, name := range [][]byte{hopsBucket, wordsBucket, runsBucket, openBucket, homeBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return nil
}

// erase removes every file of the index but its lock and those that are named.
func (x *index) erase(kept ...string) error {
	files, err := os.ReadDir(x.home.Path(folder))
	for _, file := range files {
		if file.Name() != lockName && !slices.Contains(kept, file.Name()) {
			err = errors.Join(err, os.Remove(x.home.Path(folder, file.Name())))
		}
	}
	return err
}

// A runState says how much of a run the index holds.
type runState struct {
	Subject string      `json:"subject"`
	Hops    uint64      `json:"hops"`
	Head    record.Hash `json:"head"`  // of the last of them
	Stamp   string      `json:"stamp"` // of the journal, when it was read to its end
	done    bool        // it will gain nothing more
}

// readRun returns the zero state for a run that is new to the index.
func readRun(tx *bbolt.Tx, id record.RunID) (state runState, err error) {
	if data := tx.Bucket(runsBucket).Get(id[:]); data != nil && json.Unmarshal(data, &state) != nil {
		err = errDamaged
	}
	return state, err
}

func writeRun(tx *bbolt.Tx, id record.RunID, state runState) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if err := tx.Bucket(runsBucket).Put(id[:], data); err != nil {
		return err
	}
	if state.done {
		return tx.Bucket(openBucket).Delete(id[:])
	}
	return tx.Bucket(openBucket).Put(id[:], nil)
}

// An entry is what the index keeps of a hop.
type entry struct {
	run                  record.RunID
	hop                  uint64
	time                 time.Time
	kind, decision, text string
}

// encode starts with the run's id, so that a sweep need read no further.
func (e *entry) encode() []byte {
	b := append(make([]byte, 0, 64+len(e.text)), e.run[:]...)
	b = binary.BigEndian.AppendUint64(b, e.hop)
	b = binary.BigEndian.AppendUint64(b, uint64(e.time.UnixMicro()))
	return fmt.Appendf(b, "%s\n%s\n%s", e.kind, e.decision, e.text)
}

func parseEntry(b []byte) (*entry, error) {
	const hopAt = len(record.RunID{})
	const timeAt, textsAt = hopAt + 8, hopAt + 16
	texts := strings.SplitN(string(b[min(textsAt, len(b)):]), "\n", 3)
	if len(texts) != 3 {
		return nil, errDamaged
	}
	return &entry{
		run: record.RunID(b), hop: binary.BigEndian.Uint64(b[hopAt:]),
		time: time.UnixMicro(int64(binary.BigEndian.Uint64(b[timeAt:]))).UTC(),
		kind: texts[0], decision: texts[1], text: texts[2],
	}, nil
}

func numberKey(prefix []byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(prefix), number)
}
