package search

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/big"
	"os"
	"slices"

	"github.com/natefinch/atomic"
	"go.etcd.io/bbolt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// Sweep leaves nothing in the index's files of the runs that are no longer in
// the home. If it cannot rewrite the index, as on a full disk, it removes it.
func Sweep(ctx context.Context, h *home.Home) error {
	if _, err := os.Stat(h.Path(folder)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	x, err := lockIndex(ctx, h)
	if err != nil {
		return err
	}
	defer x.unlock()
	err = x.use(func() error {
		_, err := x.compareRuns(ctx)
		return err
	})
	if err != nil {
		return x.erase()
	}
	return x.erase(indexName) // a killed sweep, or another version, may have left a file
}

// rewriteWithout copies the other runs to a new file. Deleting keys would leave their bytes in free pages.
func (x *index) rewriteWithout(ctx context.Context, gone map[record.RunID]bool) error {
	if err := x.erase(indexName); err != nil {
		return err
	}
	path := x.path() + ".new"
	defer os.Remove(path)
	db, err := openDatabase(path, false)
	if err != nil {
		return err
	}
	defer db.Close()
	err = x.db.View(func(from *bbolt.Tx) error {
		c := copier{ctx: ctx, from: from, to: db, gone: gone}
		return c.copyAll()
	})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Close(), x.db.Close()); err != nil {
		return err
	}
	if err := atomic.ReplaceFile(path, x.path()); err != nil {
		return err
	}
	return x.reopen()
}

// A copier fills a new database from an old one.
type copier struct {
	ctx     context.Context
	from    *bbolt.Tx
	to      *bbolt.DB
	gone    map[record.RunID]bool
	dropped big.Int // has a bit for the number of each entry that is left out
}

func (c *copier) copyAll() error {
	if err := c.copyBucket(hopsBucket, c.copyHop); err != nil {
		return err
	}
	if err := c.copyBucket(wordsBucket, c.copyChunk); err != nil {
		return err
	}
	if err := errors.Join(c.copyBucket(runsBucket, c.copyRun), c.copyBucket(openBucket, c.copyRun)); err != nil {
		return err
	}
	return c.to.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket(hopsBucket).SetSequence(c.from.Bucket(hopsBucket).Sequence())
	})
}

// copyBucket gives each key to put, in transactions of a bounded size.
func (c *copier) copyBucket(name []byte, put func(to *bbolt.Bucket, key, value []byte) error) error {
	const perKey = 64 // about what a key costs in memory, besides its bytes
	cursor := c.from.Bucket(name).Cursor()
	key, value := cursor.First()
	for key != nil {
		err := c.to.Update(func(tx *bbolt.Tx) error {
			to := tx.Bucket(name)
			to.FillPercent = 1
			for size := 0; key != nil && size < batchBytes; key, value = cursor.Next() {
				size += perKey + len(key) + len(value)
				if err := put(to, key, value); err != nil {
					return err
				}
			}
			return c.ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyHop(to *bbolt.Bucket, key, value []byte) error {
	if !c.gone[record.RunID(value)] {
		return to.Put(key, value)
	}
	c.dropped.SetBit(&c.dropped, int(binary.BigEndian.Uint64(key)), 1)
	return nil
}

func (c *copier) copyChunk(to *bbolt.Bucket, key, value []byte) error {
	prefix, numbers := decodeChunk(nil, key, value)
	numbers = slices.DeleteFunc(numbers, func(number uint64) bool { return c.dropped.Bit(int(number)) == 1 })
	return putChunks(to, prefix, numbers)
}

func (c *copier) copyRun(to *bbolt.Bucket, key, value []byte) error {
	if c.gone[record.RunID(key)] {
		return nil
	}
	return to.Put(key, value)
}
