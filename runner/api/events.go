package api

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	// MaxEvents is how many events a run's feed keeps. The record has every denial that they tell of.
	MaxEvents = 1000
	// MaxWait bounds how long a request waits for an event.
	MaxWait = time.Minute
)

// A feed is the latest events since the server started.
type feed struct {
	events  []Event
	dropped int
	grown   chan struct{} // closed at the next event; nil if nobody waits
}

func (f *feed) add(e Event) {
	f.events = append(f.events, e)
	if len(f.events) > MaxEvents {
		f.events = f.events[1:]
		f.dropped++
	}
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

// tell needs r.mu.
func (r *run) tell(everyone bool, e Event) {
	e.Time = time.Now().UTC()
	r.watchers.add(e)
	if everyone {
		r.parties.add(e)
	}
}

// announce adds an event for every role.
func (r *run) announce(kind, who, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(true, Event{Kind: kind, Who: who, Text: text})
}

// alert adds an event for all but red and blue.
func (r *run) alert(kind, who, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(false, Event{Kind: kind, Who: who, Text: text})
}

// since returns a role's events after the first few, and a channel that is closed at the next.
func (r *run) since(role Role, after int) (Events, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := &r.watchers
	if role == Red || role == Blue {
		f = &r.parties
	}
	next := f.dropped + len(f.events)
	if after > next {
		after = 0 // the caller counted an earlier server's events
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return Events{Events: slices.Clone(f.events[max(after-f.dropped, 0):]), Next: next}, f.grown
}

func (c *call) events() (any, error) {
	query := c.req.URL.Query()
	after, err1 := strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 10, 31)
	ms, err2 := strconv.ParseUint(cmp.Or(query.Get("wait_ms"), "0"), 10, 31)
	wait := time.Duration(ms) * time.Millisecond
	if err1 != nil || err2 != nil || wait > MaxWait {
		return nil, badRequest(fmt.Errorf("after is a count of events, and wait_ms lies between 0 and %d",
			MaxWait.Milliseconds()))
	}
	page, grown := c.run.since(c.grant.Role, int(after))
	if len(page.Events) == 0 && wait > 0 {
		select {
		case <-grown:
		case <-time.After(wait):
		case <-c.req.Context().Done():
		case <-c.ctx.Done():
		}
		if err := c.authenticate(); err != nil {
			return nil, err
		}
		page, _ = c.run.since(c.grant.Role, int(after))
	}
	page.Status = c.run.status(c.grant.Role)
	return page, nil
}
