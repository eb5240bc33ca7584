package events

import (
	"context"
	"io"
)

const chunkSize = 256 << 10

// A source reads in the background, for two reasons: a read of a pipe cannot
// be cancelled, and only so can it tell that the sender has paused.
type source struct {
	ctx    context.Context
	stop   context.CancelFunc
	chunks chan []byte
	err    error // set before chunks is closed
	rest   []byte
	idle   func() error
}

// readAhead returns a reader of r that calls idle before it waits for more.
func readAhead(ctx context.Context, r io.Reader, idle func() error) *source {
	s := &source{chunks: make(chan []byte, 8), idle: idle}
	s.ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer close(s.chunks)
		buffer := make([]byte, chunkSize)
		for s.err == nil {
			var n int
			n, s.err = r.Read(buffer)
			select {
			case s.chunks <- append([]byte(nil), buffer[:n]...):
			case <-s.ctx.Done():
				s.err = s.ctx.Err()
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
		var open bool
		select {
		case s.rest, open = <-s.chunks:
			if !open {
				return 0, s.err
			}
		case <-s.ctx.Done():
			return 0, s.ctx.Err()
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
