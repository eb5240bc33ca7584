package journal

import (
	"fmt"
	"sync"
)

// maxPending is how many bytes [Journal.Add] buffers before it syncs by itself.
const maxPending = 2 << 20

// commit is the state of the group commit. Whoever needs the disk and finds it
// idle writes for everybody, so a lone hop costs no switch of goroutine.
type commit struct {
	pending []byte // frames not yet written
	spare   []byte // the buffer of the write before, for reuse
	scratch []byte // for encoding one body
	room    room   // belongs to whoever is writing
	writing bool
	synced  uint64 // leaves on disk
	done    sync.Cond
	// err is final: after a failed fdatasync nobody knows what the disk holds.
	err error
}

// Sync returns once every hop added so far is on disk.
func (j *Journal) Sync() error { return j.syncTo(j.Len()) }

func (j *Journal) syncTo(count uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	c := &j.commit
	for c.synced < count {
		switch {
		case c.err != nil:
			return c.err
		case c.writing:
			c.done.Wait()
		default:
			j.flush()
		}
	}
	return nil
}

// flush writes all that is pending. The caller holds mu, which flush gives up
// meanwhile, so that the next group can form.
func (j *Journal) flush() {
	c := &j.commit
	frames, count := c.pending, j.count
	c.pending = c.spare[:0]
	c.spare = nil
	c.writing = true
	j.mu.Unlock()

	err := c.room.write(j.file, frames)

	j.mu.Lock()
	c.writing = false
	if cap(frames) <= 2*maxPending {
		c.spare = frames
	}
	if err != nil {
		c.err = fmt.Errorf("the journal cannot be written, so the run stops: %w", err)
		j.stop(c.err)
	} else {
		c.synced = count
		j.wakeShipper()
	}
	c.done.Broadcast()
}
