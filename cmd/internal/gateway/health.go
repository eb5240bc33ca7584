package gateway

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/disk"
)

const (
	// diskReserve is the free space below which requests are refused. It is for the
	// results of those under way, and for ending the runs.
	diskReserve = 128 << 20

	diskEvery = 250 * time.Millisecond
	logEvery  = 2 * time.Second
	logProbe  = 10 * time.Second
	// failurePause keeps clients from opening run after run on a disk or a log that is failing.
	failurePause = time.Second
)

// health is what a pool last saw of the things that recording needs.
type health struct {
	disk, log, publishing condition

	mu       sync.Mutex
	failure  error // of the latest attempt to open a run that failed
	failedAt time.Time
}

// A condition holds an error, or nil.
type condition struct{ err atomic.Pointer[error] }

func (c *condition) get() error {
	if err := c.err.Load(); err != nil {
		return *err
	}
	return nil
}

// set reports whether the condition went from good to bad, or back.
func (c *condition) set(err error) (changed bool) {
	before := c.err.Swap(&err)
	return (before != nil && *before != nil) != (err != nil)
}

func (h *health) noteFailure(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
	h.failedAt = time.Now()
}

func (h *health) recentFailure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.failedAt) < failurePause {
		return unavailable("the gateway cannot open a run", h.failure)
	}
	return nil
}

func (p *Pool) checkDisk() {
	var trouble error
	// A file system that does not say is found full when a write fails.
	usage, err := disk.Usage(p.Recorder.Home.RunsDir())
	if err == nil && usage.Total > 0 && usage.Free < diskReserve {
		trouble = unavailable("the gateway's disk is full",
			fmt.Errorf("%s has under %d MiB free", p.Recorder.Home.Dir, diskReserve>>20))
	}
	p.note(&p.health.disk, trouble, "the disk has room again")
}

func (p *Pool) checkLog() {
	ctx, cancel := context.WithTimeout(p.life, logProbe)
	defer cancel()
	var trouble error
	if err := p.Recorder.Log.Ready(ctx); err != nil {
		trouble = unavailable("the log is away", err)
	}
	if p.life.Err() == nil {
		p.note(&p.health.log, trouble, "the log is back")
	}
}

func (p *Pool) note(c *condition, trouble error, recovery string) {
	switch changed := c.set(trouble); {
	case changed && trouble != nil:
		p.Logger.Warn(trouble.Error())
	case changed:
		p.Logger.Info(recovery)
	}
}

// counts are what a pool has under way.
type counts struct {
	sessions, requests int
	overdue            int // runs that have ended, and have no bundle yet
	behind             int // the most hops that a run is ahead of the log
}

func (p *Pool) counts() counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := counts{sessions: len(p.sessions), requests: p.requests, overdue: max(p.unpublished-p.unended, 0)}
	for _, s := range p.sessions {
		if s.current != nil {
			c.behind = max(c.behind, s.current.Behind())
		}
	}
	return c
}
