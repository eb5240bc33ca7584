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
	// timeout bounds all the requests to one witness about one checkpoint.
	timeout = 10 * time.Second
	// grace is how long a checkpoint that has its quorum waits for the other
	// witnesses. Their cosignatures serve reviewers with a stricter trust file.
	grace = 100 * time.Millisecond
)

// ErrShort marks a checkpoint whose cosignatures are too few.
var ErrShort = errors.New("the checkpoint lacks its witness quorum")

// ErrDiverged marks a witness that has cosigned a history which the log does not hold.
var ErrDiverged = errors.New("the log's storage was restored from an older backup, or its key is in use elsewhere")

// A Panel is the witnesses of a trust file.
type Panel struct {
	policy    *trust.Policy
	witnesses []*witness
	// A slow witness is heard out after its checkpoint is published, so that it keeps up.
	ctx     context.Context
	stop    func()
	running sync.WaitGroup
}

// New returns the panel of a policy. Call Close when done.
func New(policy *trust.Policy, h *http.Client) *Panel {
	p := &Panel{policy: policy}
	p.ctx, p.stop = context.WithCancel(context.Background())
	for _, w := range policy.Witnesses {
		p.witnesses = append(p.witnesses, &witness{
			pin: w, policy: policy, http: h, turn: make(chan struct{}, 1), status: Status{Name: w.Name},
		})
	}
	return p
}

// Close ends the requests in flight.
func (p *Panel) Close() {
	p.stop()
	p.running.Wait()
}

// A Status is what the log knows of one witness.
type Status struct {
	Name   string
	Size   uint64 // of the last checkpoint that it cosigned for this server
	Asking bool   // a request is in flight
	Err    error  // of the last request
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
	lines, failures := make([]string, len(p.witnesses)), make([]error, len(p.witnesses))
	// For each witness yet to answer: whether it has been well enough to be given the grace.
	pending, cosigned := map[int]bool{}, map[string]bool{}
	for i, w := range p.witnesses {
		if w.pin.URL == "" {
			failures[i] = errors.New("has no URL, so it cosigns through files: see hoplog log request --help")
			continue
		}
		before := w.snapshot()
		pending[i] = before.Err == nil && !before.Asking
		p.running.Go(func() {
			if w.takeTurn(over) {
				line, err := w.cosign(p.ctx, cp, published, tree)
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
			lines[a.i], failures[a.i], cosigned[p.witnesses[a.i].pin.Name] = a.line, a.err, a.err == nil
		case <-graceOver:
			return signed(), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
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
