package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/events"
)

// streamsFolder is where a home keeps the series of its streams of events, by the hashes of their subjects.
const streamsFolder = "streams"

// RecordStream records a stream of events as a series of runs, which a later stream
// of the same subject continues. It chooses the pool's Dir. See [events.Copy].
func RecordStream(ctx context.Context, c PoolConfig, r io.Reader) (events.Counts, error) {
	c.Dir = c.Recorder.Home.Path(streamsFolder, record.Hash(sha256.Sum256([]byte(c.Subject))).String())
	pool, err := OpenPool(ctx, c, new(Terms))
	if err != nil {
		return events.Counts{}, err
	}
	counts, err := events.CopyTo(ctx, &rotatingSink{ctx: ctx, pool: pool}, r)
	return counts, errors.Join(err, pool.Close())
}

// A rotatingSink gives each event to the run that is current.
type rotatingSink struct {
	ctx  context.Context
	pool *Pool
	last *part // took the latest event
}

// Record implements [events.Sink].
func (s *rotatingSink) Record(add func(*journal.Journal, *secrets.Hider) (int64, error)) error {
	run, err := s.acquire()
	if err != nil {
		return err
	}
	// An event that was lost with the run before must not go unnoticed.
	if run != s.last {
		err = s.Sync()
		s.last = run
	}
	var size int64
	if err == nil {
		size, err = add(run.Journal, run.hider)
	}
	s.pool.release(run, size)
	return err
}

// acquire holds the sender back while the disk is full or the log is
// away, since it cannot be told to try again.
func (s *rotatingSink) acquire() (*part, error) {
	for {
		// What is in the pipe when the stream is stopped is still recorded.
		run, err := s.pool.acquire(context.WithoutCancel(s.ctx), "", defaultSession)
		if err == nil || s.ctx.Err() != nil {
			return run, err
		}
		if err := s.Sync(); err != nil {
			return nil, err
		}
		time.Sleep(diskEvery)
	}
}

// Sync implements [events.Sink].
func (s *rotatingSink) Sync() error {
	if s.last == nil {
		return nil
	}
	return s.last.Sync()
}
