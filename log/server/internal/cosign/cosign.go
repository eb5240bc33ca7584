// Package cosign is the log's side of C2SP tlog-witness. Call [New] once, and
// [Panel.Gather] for each checkpoint.
package cosign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/trust"
)

const (
	// timeout bounds one request to a witness.
	timeout = 10 * time.Second
	// grace is how long a checkpoint that has its quorum waits for the other
	// witnesses. Their cosignatures serve reviewers with a stricter trust file.
	grace = 1500 * time.Millisecond
)

// ErrShort marks a checkpoint whose cosignatures are too few.
var ErrShort = errors.New("the checkpoint lacks its witness quorum")

// ErrDiverged marks a witness that has cosigned a history which the log does not hold.
var ErrDiverged = errors.New("the log's storage was restored from an older backup, or its key is in use " +
	"elsewhere; hoplog log refill rebuilds what a backup lacks")

// A Panel is the witnesses of a trust file.
type Panel struct {
	policy    *trust.Policy
	witnesses []*witness
	// A request goes on after its checkpoint is published, so that a slow witness keeps up.
	ctx     context.Context
	stop    func()
	running sync.WaitGroup
}

// New returns the panel of a policy. Call Close when done. The interval is the
// least time between two requests to one witness. Zero means a second, or none on loopback.
func New(policy *trust.Policy, h *http.Client, interval time.Duration) *Panel {
	p := &Panel{policy: policy}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for _, pin := range policy.Witnesses {
		w := &witness{pin: pin, policy: policy, http: h, interval: interval, turn: make(chan struct{}, 1)}
		if interval == 0 && !onLoopback(pin.URL) {
			w.interval = time.Second
		}
		p.witnesses = append(p.witnesses, w)
	}
	return p
}

// Close ends the requests in flight.
func (p *Panel) Close() {
	p.stop()
	p.running.Wait()
}

// Online reports whether the witnesses that have a URL can make the quorum by themselves.
func (p *Panel) Online() bool {
	return p.policy.Satisfied(func(w trust.Witness) bool { return w.URL != "" })
}

// A Status is what the log knows of one witness.
type Status struct {
	Name   string
	Size   uint64 // of the last checkpoint that it cosigned for this server
	Asking bool   // a request is in flight, or waits for the witness's rate
	Err    error  // of the last request

	slow  bool // its last answer took longer than the grace
	pause Pause
}

// Status returns the state of each witness that has a URL.
func (p *Panel) Status() []Status {
	var all []Status
	for _, w := range p.witnesses {
		if w.pin.URL != "" {
			all = append(all, w.snapshot())
		}
	}
	return all
}

// prompt reports whether the witness is likely to answer within the grace.
func (s Status) prompt() bool {
	return s.Err == nil && !s.Asking && !s.slow && time.Until(s.pause.Until) < grace
}

// Gather asks every witness that has a URL to cosign cp, the head of tree. It
// returns cp with the cosignatures that came, and an error if they fall short
// of the quorum. The witnesses that cosigned published are taken to be at its size.
func (p *Panel) Gather(ctx context.Context, cp, published *trust.Checkpoint, tree *client.Tree) ([]byte, error) {
	type answer struct {
		i    int
		line string
		err  error
	}
	answers := make(chan answer, len(p.witnesses))
	over := make(chan struct{})
	defer close(over)
	lines := make([]string, len(p.witnesses))
	failures := make([]error, len(p.witnesses))
	pending := map[int]bool{} // for each witness yet to answer, whether it gets the grace
	cosigned := map[string]bool{}
	for i, w := range p.witnesses {
		if published.Size == cp.Size {
			// An earlier cosignature on the same tree stays until a newer one comes.
			lines[i], _ = Pick(p.policy, w.pin, cp.Signed, string(published.Signed))
		}
		if w.pin.URL == "" {
			failures[i] = errors.New("has no URL, so it cosigns through files: see hoplog log request --help")
			continue
		}
		pending[i] = w.snapshot().prompt()
		p.running.Go(func() {
			if w.takeTurn(over) {
				line, err := w.cosign(p.ctx, over, cp, published, tree)
				<-w.turn
				answers <- answer{i, line, err}
			}
		})
	}
	signed := func() []byte { return append(slices.Clone(cp.Signed), strings.Join(lines, "")...) }
	var graceOver <-chan time.Time
	for {
		met := p.policy.Satisfied(func(w trust.Witness) bool { return cosigned[w.Name] })
		switch {
		case met && !slices.Contains(slices.Collect(maps.Values(pending)), true):
			return signed(), nil
		case len(pending) == 0:
			return signed(), p.shortfall(failures)
		case met && graceOver == nil:
			graceOver = time.After(grace)
		}
		select {
		case a := <-answers:
			delete(pending, a.i)
			failures[a.i] = a.err
			if a.err == nil {
				lines[a.i] = a.line
				cosigned[p.witnesses[a.i].pin.Name] = true
			}
		case <-graceOver:
			return signed(), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Published tells the panel that cp is stored. The next [Panel.Gather] asks
// its cosigners again, even about the same tree.
func (p *Panel) Published(cp *trust.Checkpoint) {
	for _, w := range p.witnesses {
		if cp.CosignedBy(w.pin.Name) {
			w.forget()
		}
	}
}

// Late returns the cosignatures on published that came after it was stored.
// It asks, in the background, each witness that still lacks it, so a later
// call may return more. cp is published with the log's signature alone.
func (p *Panel) Late(cp, published *trust.Checkpoint, tree *client.Tree) (lines string) {
	for _, w := range p.witnesses {
		if w.pin.URL == "" || published.CosignedBy(w.pin.Name) {
			continue
		}
		if line, ok := w.remembered(cp); ok {
			lines += line
		} else if w.due() && w.tryTurn() {
			p.running.Go(func() {
				w.cosign(p.ctx, nil, cp, published, tree)
				<-w.turn
			})
		}
	}
	return lines
}

func (p *Panel) shortfall(failures []error) error {
	err := fmt.Errorf("%w, which is %s", ErrShort, p.policy.Describe())
	for i, failure := range failures {
		if failure != nil {
			err = fmt.Errorf("%w; witness %s %w", err, p.witnesses[i].pin.Name, failure)
		}
	}
	return err
}
