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

	out     io.Writer
	writing chan struct{}   // holds a value while a message is being written
	giveUp  <-chan struct{} // closed once nothing may wait for the side to read

	mu      sync.Mutex
	pending map[string]*call // the requests that this side made
	empty   chan struct{}    // if set, closed when none is left
}

// A call is a request that has no response yet.
type call struct {
	request  rpc.Message
	respond  func(response []byte)
	withdraw context.CancelFunc
	pass     *gate.Pass // nil until it is sent
}

func newSide(party string, out io.Writer, giveUp <-chan struct{}) *side {
	return &side{party: party, out: out, writing: make(chan struct{}, 1), giveUp: giveUp, pending: map[string]*call{}}
}

// write sends a message, if there is one. That a side has gone is noticed by its
// reader. A write to a pipe cannot be interrupted, so it is left behind if need be.
func (s *side) write(message []byte) {
	if message == nil {
		return
	}
	select {
	case s.writing <- struct{}{}:
	case <-s.giveUp:
		return
	}
	written := make(chan struct{})
	go func() {
		s.out.Write(append(slices.Clip(message), '\n'))
		<-s.writing
		close(written)
	}()
	select {
	case <-written:
	case <-s.giveUp:
	}
}

func (s *side) add(c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := rpc.Key(c.request.ID)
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
	s.remove(rpc.Key(c.request.ID))
}

func (s *side) remove(key string) {
	delete(s.pending, key)
	s.closeIfSettled()
}

// closeIfSettled is called with mu held. A subscription is never answered while it lasts, so it does not count.
func (s *side) closeIfSettled() {
	if s.empty == nil {
		return
	}
	for _, c := range s.pending {
		if c.request.Method != methodListen {
			return
		}
	}
	close(s.empty)
	s.empty = nil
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
	s.empty = empty
	s.closeIfSettled()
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
				skipping = true
				line = nil
				if !yield(nil, errTooLong) {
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
			skipping = false
			line = nil
		}
	}
}
