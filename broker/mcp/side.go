package mcp

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/internal/rpc"
)

// A side is the client or the server. Each numbers its own requests, so the
// same id may be pending on both.
type side struct {
	party string

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	pending map[string]*call // the requests that this side made
	empty   chan struct{}    // if set, closed when none is left
}

// A call is a request that has no response yet.
type call struct {
	id       jsontext.Value
	respond  func(response []byte)
	withdraw context.CancelFunc
	pass     *gate.Pass // nil until it is sent
}

func newSide(party string, out io.Writer) *side {
	return &side{party: party, out: out, pending: map[string]*call{}}
}

// write sends a message, if there is one. That a side has gone is noticed by its reader.
func (s *side) write(message []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if message != nil {
		s.out.Write(append(slices.Clip(message), '\n'))
	}
}

func (s *side) add(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := rpc.Key(c.id)
	if s.pending[key] != nil {
		return fmt.Errorf("the id %.80s belongs to a request that has no response yet", key)
	}
	if len(s.pending) == MaxPending {
		return fmt.Errorf("%d requests await a response, which is the limit", MaxPending)
	}
	s.pending[key] = c
	return nil
}

func (s *side) sent(c *call, pass *gate.Pass) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.pass = pass
}

func (s *side) drop(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(rpc.Key(c.id))
}

func (s *side) remove(key string) {
	if delete(s.pending, key); len(s.pending) == 0 && s.empty != nil {
		close(s.empty)
		s.empty = nil
	}
}

// answered removes and returns the call with this id, if it was sent.
func (s *side) answered(id jsontext.Value) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := rpc.Key(id)
	c := s.pending[key]
	if c == nil || c.pass == nil {
		return nil
	}
	s.remove(key)
	return c
}

func (s *side) awaits(id jsontext.Value) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[rpc.Key(id)] != nil
}

func (s *side) withdraw(id jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.pending[rpc.Key(id)]; c != nil {
		c.withdraw()
	}
}

// settled returns a channel that is closed once no request of this side is pending.
func (s *side) settled() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	empty := make(chan struct{})
	if len(s.pending) == 0 {
		close(empty)
	} else {
		s.empty = empty
	}
	return empty
}

// takeAll removes and returns every call, in the order of their decisions. None may be undecided.
func (s *side) takeAll() []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []*call
	for key, c := range s.pending {
		calls = append(calls, c)
		s.remove(key)
	}
	slices.SortFunc(calls, func(a, b *call) int { return int(a.pass.Seq) - int(b.pass.Seq) })
	return calls
}

// lines yields each line that is not blank. For one above [MaxMessage] it
// yields an error, and then goes on with the next.
func lines(from io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		r := bufio.NewReaderSize(from, 64<<10)
		var line []byte
		for skipping := false; ; {
			part, more, err := r.ReadLine()
			if err != nil {
				return
			}
			if !skipping && len(line)+len(part) > MaxMessage {
				if skipping, line = true, nil; !yield(nil, errTooLong) {
					return
				}
			}
			if !skipping {
				line = append(line, part...)
			}
			if more {
				continue
			}
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
			if len(bytes.TrimSpace(line)) > 0 && !yield(line, nil) {
				return
			}
			skipping, line = false, nil
		}
	}
}
