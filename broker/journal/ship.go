package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/hoplog/log/client"
)

const (
	// linger lets a batch fill while nobody waits for it. The log syncs several
	// files for each batch, and would otherwise take the disk from the hops.
	linger = 100 * time.Millisecond

	firstRetry, lastRetry = 25 * time.Millisecond, time.Second
)

// shipper is the state of the goroutine that sends synced leaves to the log,
// one batch at a time.
type shipper struct {
	backlog [][]byte // the leaves from sequence number shipped on
	shipped uint64
	next    uint64   // the least index that the next leaf may get
	holds   []uint64 // sequence numbers at which shipping stops, rising
	trouble error    // why the last attempt failed, if it did
	moved   sync.Cond

	wake, hurry chan struct{}
	cancel      context.CancelFunc
	done        sync.WaitGroup
}

func (j *Journal) startShipper() {
	s := &j.shipper
	ctx, cancel := context.WithCancel(context.Background())
	s.wake = make(chan struct{}, 1)
	s.hurry = make(chan struct{}, 1)
	s.cancel = cancel
	s.done.Go(func() {
		for {
			select {
			case <-s.wake:
				select {
				case <-time.After(linger):
				case <-s.hurry:
				case <-ctx.Done():
				}
			case <-s.hurry:
			case <-ctx.Done():
				return
			}
			if err := j.shipReady(ctx); err != nil {
				j.mu.Lock()
				s.trouble = err
				s.cancel = nil
				j.stop(err)
				j.mu.Unlock()
				cancel()
				return
			}
		}
	})
}

func (j *Journal) stopShipper() {
	j.mu.Lock()
	cancel := j.shipper.cancel
	j.shipper.cancel = nil
	j.shipper.moved.Broadcast()
	j.mu.Unlock()
	if cancel != nil {
		cancel()
	}
	j.shipper.done.Wait()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// wakeShipper is called with mu held.
func (j *Journal) wakeShipper() {
	if j.ready() >= client.MaxBatch {
		signal(j.shipper.hurry)
	} else {
		signal(j.shipper.wake)
	}
}

// ready returns how many leaves may be shipped now. Only what is on disk may:
// the log must never know more of a run than its journal does.
func (j *Journal) ready() int {
	end := j.commit.synced
	if holds := j.shipper.holds; len(holds) > 0 {
		end = min(end, holds[0])
	}
	return int(max(end, j.shipper.shipped) - j.shipper.shipped)
}

// shipReady sends what is ready now. What becomes ready meanwhile has signalled for itself.
func (j *Journal) shipReady(ctx context.Context) error {
	j.mu.Lock()
	leaves := j.shipper.backlog[:j.ready()]
	j.mu.Unlock()
	for batch := range slices.Chunk(leaves, client.MaxBatch) {
		indexes, err := j.send(ctx, j.shipper.shipped, batch)
		if err != nil {
			return err
		}
		if err := j.markShipped(indexes); err != nil {
			return err
		}
		j.sent.note(Sent{}) // a note that stays does no harm
	}
	return nil
}

// send tries until the log takes or refuses a batch that starts at hop seq. An
// attempt whose answer was lost leaves a copy in the log, which readers count once.
func (j *Journal) send(ctx context.Context, seq uint64, batch [][]byte) ([]uint64, error) {
	// A batch with neither a note nor its indexes would leave a gap that no restore can fill.
	if err := j.sent.note(Sent{Seq: seq, Count: uint64(len(batch)), Index: j.shipper.next}); err != nil {
		return nil, err
	}
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		attempt, cancel := context.WithTimeout(ctx, j.config.Wait)
		indexes, err := j.config.Log.Append(attempt, j.config.Key, batch)
		cancel()
		if err == nil || errors.Is(err, client.ErrRefused) || ctx.Err() != nil {
			return indexes, err
		}
		if pause == firstRetry {
			j.sent.keep()
		}
		j.noteTrouble(err)
		select {
		case <-time.After(client.Pause(err, pause)):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (j *Journal) noteTrouble(err error) {
	j.mu.Lock()
	before := j.shipper.trouble
	j.shipper.trouble = err
	j.mu.Unlock()
	if j.config.Notice != nil && (before == nil || before.Error() != err.Error()) {
		j.config.Notice(err.Error())
	}
}

// markShipped notes the indexes of the first leaves of the backlog.
func (j *Journal) markShipped(indexes []uint64) error {
	s := &j.shipper
	next := s.next
	for _, index := range indexes {
		if index < next {
			return fmt.Errorf("the log gave index %d after index %d: it has lost entries that it acknowledged",
				index, next-1)
		}
		next = index + 1
	}
	if err := j.writeIndexes(s.shipped, indexes); err != nil {
		return fmt.Errorf("the journal cannot be written, so the run stops: %w", err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s.backlog = s.backlog[len(indexes):]
	s.shipped += uint64(len(indexes))
	s.next = next
	s.trouble = nil
	s.moved.Broadcast()
	return nil
}

// waitShipped waits until the log has taken count leaves. The caller holds mu.
func (j *Journal) waitShipped(ctx context.Context, count uint64) error {
	s := &j.shipper
	defer context.AfterFunc(ctx, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		s.moved.Broadcast()
	})()
	for s.shipped < count {
		if s.cancel == nil || ctx.Err() != nil {
			return fmt.Errorf("the log has not taken hop %d: %w", s.shipped, cmp.Or(s.trouble, context.Cause(ctx), j.err))
		}
		signal(s.hurry)
		s.moved.Wait()
	}
	return nil
}

// waitForRoom holds a full run back until the log takes a batch, and fails it
// if the log does not. The caller holds mu.
func (j *Journal) waitForRoom() {
	ctx, cancel := j.withWait(context.Background())
	defer cancel()
	count := j.shipper.shipped + 1
	j.mu.Unlock()
	err := j.Sync()
	j.mu.Lock()
	if err == nil {
		err = j.waitShipped(ctx, count)
	}
	if err != nil {
		j.stop(fmt.Errorf("the run is %d hops ahead of the log, which is the limit: %w", j.config.Backlog, err))
	}
}

// Hold keeps the hops that are added from now on out of the log until release
// is called, so that their public timing says nothing about their content.
func (j *Journal) Hold() (release func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s, at := &j.shipper, j.count
	s.holds = append(s.holds, at)
	return sync.OnceFunc(func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if i := slices.Index(s.holds, at); i >= 0 {
			s.holds = slices.Delete(s.holds, i, i+1)
		}
		signal(s.hurry)
	})
}
