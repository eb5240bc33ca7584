package events

import (
	"context"
	"io"
	"time"
)

const (
	chunkSize = 256 << 10
	// Once its context has ended, a source goes on until the sender pauses for
	// lastPause, and for lastReads at most. What is in a pipe was sent, and must not be lost.
	lastPause, lastReads = 200 * time.Millisecond, 2 * time.Second
)

// A source reads in the background, for two reasons: a read of a pipe cannot
// be cancelled, and only so can it tell that the sender has paused.
type source struct {
	ctx      context.Context
	stop     context.CancelFunc // ends the reading in the background
	chunks   chan []byte
	err      error // set before chunks is closed
	rest     []byte
	idle     func() error
	deadline time.Time // set once ctx has ended
}

// readAhead returns a reader of r that calls idle before it waits for more.
func readAhead(ctx context.Context, r io.Reader, idle func() error) *source {
	reading, stop := context.WithCancel(context.Background())
	s := &source{ctx: ctx, stop: stop, chunks: make(chan []byte, 8), idle: idle}
	go func() {
		defer close(s.chunks)
		buffer := make([]byte, chunkSize)
		for s.err == nil {
			var n int
			n, s.err = r.Read(buffer)
			select {
			case s.chunks <- append([]byte(nil), buffer[:n]...):
			case <-reading.Done():
				s.err = reading.Err()
			}
		}
	}()
	return s
}

func (s *source) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		if len(s.chunks) == 0 {
			if err := s.idle(); err != nil {
				return 0, err
			}
		}
		if err := s.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

// receive waits for the next chunk. It may return without one.
func (s *source) receive() error {
	ended := s.ctx.Done()
	var paused <-chan time.Time
	if s.ctx.Err() != nil {
		if s.deadline.IsZero() {
			s.deadline = time.Now().Add(lastReads)
		}
		if time.Now().After(s.deadline) {
			s.stop()
		}
		ended = nil
		paused = time.After(lastPause)
	}
	select {
	case chunk, open := <-s.chunks:
		if !open {
			return s.err
		}
		s.rest = chunk
	case <-ended:
	case <-paused:
		return s.ctx.Err()
	}
	return nil
}
