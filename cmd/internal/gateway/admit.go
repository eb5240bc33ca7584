package gateway

import (
	"context"
	"net/http"
	"time"
)

// acquire returns the run that must record a session's next request. Follow it with [Pool.release].
func (p *Pool) acquire(ctx context.Context, token, name string) (*part, error) {
	of, err := p.seriesOf(token)
	if err != nil {
		return nil, unavailable("the gateway cannot read its state", err)
	}
	var late <-chan time.Time
	for {
		run, opening, err := p.enter(of, name)
		if opening == nil {
			return run, err
		}
		if late == nil {
			late = time.After(openWait)
		}
		select {
		case <-opening.done:
			if opening.err != nil {
				return nil, unavailable("the gateway cannot open a run", opening.err)
			}
		case <-late:
			return nil, unavailable("the log has not taken the session's run", nil)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (p *Pool) seriesOf(token string) (*series, error) {
	known := func() *series {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.series[token]
	}
	if s := known(); s != nil {
		return s, nil
	}
	p.loading.Lock()
	defer p.loading.Unlock()
	if s := known(); s != nil {
		return s, nil
	}
	s, err := loadSeries(p.Dir, token)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.series[token] = s
	return s, nil
}

// enter counts a request in its session's run, or returns the attempt to open one.
func (p *Pool) enter(of *series, name string) (*part, *attempt, error) {
	key := sessionKey{of.token, name}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.admit(of); err != nil {
		return nil, nil, err
	}
	s := p.sessions[key]
	if s != nil && s.current != nil && p.due(s.current, time.Now()) {
		p.retire(s.current)
	}
	if s == nil || s.current == nil {
		opening, err := p.startOpening(s, key, of)
		return nil, opening, err
	}
	run := s.current
	if run.Behind() >= p.Backlog {
		return nil, nil, unavailable("the log is too far behind", nil)
	}
	run.active++
	run.size += hopSize
	of.requests++
	p.requests++
	return run, nil, nil
}

// admit applies the limits on requests. The caller holds mu.
func (p *Pool) admit(of *series) error {
	switch {
	case p.closed:
		return unavailable("the gateway is stopping", nil)
	case p.requests >= MaxRequests || of.requests >= MaxRequests/2:
		return refuse(http.StatusTooManyRequests,
			"a token has at most %d requests and streams open, and all have %d",
			MaxRequests/2, MaxRequests)
	}
	return p.health.disk.get()
}

// startOpening returns the attempt to open a session's next run. s may be nil. The caller holds mu.
func (p *Pool) startOpening(s *session, key sessionKey, of *series) (*attempt, error) {
	if s != nil && s.opening != nil {
		return s.opening, nil
	}
	share := (p.Sessions + 1) / 2
	if s == nil && (len(p.sessions) >= p.Sessions || of.sessions >= share) || p.unended >= 2*p.Sessions {
		return nil, refuse(http.StatusTooManyRequests, "a token has at most %d sessions open, and all have %d",
			share, p.Sessions)
	}
	if err := p.health.log.get(); err != nil {
		return nil, err
	}
	if err := p.health.recentFailure(); err != nil {
		return nil, err
	}
	if s == nil {
		s = &session{key: key, series: of}
		p.sessions[key] = s
		of.sessions++
	}
	s.opening = &attempt{done: make(chan struct{})}
	p.unended++
	terms, before := p.terms, s.last
	p.runs.Go(func() { p.attend(s, terms, before) })
	return s.opening, nil
}

// release ends what [Pool.acquire] began. size is the bytes of the bodies that were recorded.
func (p *Pool) release(run *part, size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	run.active--
	run.size += size
	run.used = time.Now()
	run.session.series.requests--
	p.requests--
	if run.retired && run.active == 0 {
		close(run.drained)
	}
}
