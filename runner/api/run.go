package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A run is the server's side of one evaluation.
type run struct {
	server *Server
	id     record.RunID
	opened time.Time
	shares map[Role]*semaphore.Weighted

	steps    sync.Mutex // held for a whole step
	updating sync.Mutex // held while stored is written

	opening sync.Mutex     // guards the next two
	journal *runner.Run    // open from its first use until the run ends
	denials *denialCounter // of journal

	mu       sync.Mutex
	stored   stored
	state    record.State
	work     *work // nil unless this server started the run
	done     int
	finished bool
	signing  *signing // nil unless the run waits for statements
	// Red and blue have a feed apart. A blue in a sandbox has seen the attacks,
	// and could spell them out to its owner in a pattern of denied requests.
	parties, watchers feed
}

// work is a run between its start and its last attack.
type work struct {
	clients *evaluation.Clients
	cancel  context.CancelCauseFunc
	over    chan struct{}
	doors   map[Role]*door // of the parties that are outside
}

func (s *Server) newRun(summary runner.Summary) *run {
	r := &run{server: s, id: summary.Run, opened: summary.Opened, state: summary.State}
	r.shares = map[Role]*semaphore.Weighted{}
	for _, role := range Roles {
		r.shares[role] = semaphore.NewWeighted(share)
	}
	return r
}

func (r *run) currentState() record.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

func (r *run) status(role Role) Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.stored
	status := Status{
		Run: r.id, State: r.state, Opened: r.opened, Settings: s.Settings,
		Isolated:         *cmp.Or(s.Isolated, new(r.server.Isolated())),
		DefenceSubmitted: s.DefenceSubmitted, PackCommitted: s.PackCommitted,
		Done: max(r.done, s.Done), Total: s.Total, Finished: r.finished, Role: role,
	}
	if s := r.signing; s != nil && len(s.awaited) > 0 {
		status.Awaited = slices.Clone(s.awaited)
		status.Origin = s.journal.Origin()
	}
	switch r.state {
	case record.Failed:
		status.Reason = cmp.Or(s.Reason, errStopping.Error())
	case record.Sealed, record.Released:
		status.Finished = true
	}
	// A blocked attack is over sooner, and the two sides could tell which one it was.
	if (role == Red || role == Blue) && !status.Finished {
		status.Done = 0
	}
	for _, p := range table {
		if p.admits(role) && p.holdsIn(r.state) {
			status.May = append(status.May, p.Operation)
		}
	}
	return status
}

// openJournal takes the journal over if need be. With unlessEnded, it leaves
// that of an ended run closed, and returns nil.
func (r *run) openJournal(unlessEnded bool) (*runner.Run, *denialCounter, error) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if unlessEnded && record.Ended(r.currentState()) {
		return nil, nil, nil
	}
	if r.journal == nil {
		j, err := r.server.config.Recorder.Resume(r.server.ctx, r.id)
		if err != nil {
			return nil, nil, err
		}
		counter := new(denialCounter)
		if !record.Ended(j.State()) {
			if err := counter.recount(j); err != nil {
				return nil, nil, errors.Join(err, j.Close())
			}
		}
		r.journal = j
		r.denials = counter
	}
	return r.journal, r.denials, nil
}

func (r *run) closeJournal() (err error) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.journal != nil {
		err = r.journal.Close()
		r.journal = nil
	}
	return err
}

// advance takes a step in the journal, and then shows the state that is on
// disk, even if the step's wait for the log failed.
func (r *run) advance(step func(context.Context, *runner.Run) error) error {
	j, _, err := r.openJournal(false)
	if err != nil {
		return err
	}
	// Neither a caller that hangs up nor a drain leaves a step half taken.
	err = step(context.WithoutCancel(r.server.ctx), j)
	state := j.State()

	r.opening.Lock()
	defer r.opening.Unlock()
	if record.Ended(state) {
		err = errors.Join(err, j.Close())
		r.journal = nil
		r.forgetSecrets(redFile, blueFile, planFile)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if state != r.state {
		if record.Ended(state) && !record.Ended(r.state) {
			<-r.server.open
		}
		r.state = state
		r.tell(true, Event{Kind: EventState, Text: string(state)})
	}
	return err
}

func (r *run) seal() error {
	return r.advance(func(ctx context.Context, j *runner.Run) error { return j.Seal(ctx) })
}

func (r *run) fail(reason string) error {
	// The journal has the reason too, so a failure to note it here loses nothing.
	r.update(func(s *stored) error { s.Reason = reason; return nil })
	return r.advance(func(ctx context.Context, j *runner.Run) error { return j.Fail(ctx, reason) })
}

// begin starts the run, and carries it out in the background. The caller holds a place in running.
func (r *run) begin(plan *evaluation.Plan, clients *evaluation.Clients) error {
	ctx, cancel := context.WithCancelCause(r.server.ctx)
	w := &work{clients: clients, cancel: cancel, over: make(chan struct{}), doors: map[Role]*door{}}
	for role, outside := range map[Role]bool{Red: plan.Red.Outside, Blue: plan.Blue.Outside} {
		if outside {
			w.doors[role] = &door{ready: make(chan struct{})}
		}
	}
	var started *runner.Run
	err := r.advance(func(_ context.Context, j *runner.Run) error {
		if err := j.Start(); err != nil {
			return err
		}
		started = j
		r.mu.Lock()
		defer r.mu.Unlock()
		r.work = w
		return nil
	})
	if err != nil {
		cancel(nil)
		return err
	}
	go func() {
		defer close(w.over)
		defer cancel(nil)
		defer clients.Close()
		err := r.carryOut(ctx, started, plan, w)
		<-r.server.running
		if err != nil {
			err = r.fail(err.Error())
		} else {
			r.awaitStatements(ctx, started.Journal, plan.Terms(), w)
			r.mu.Lock()
			r.finished = true
			r.tell(true, Event{Kind: EventFinished, Text: "the work is over, and the run can be sealed"})
			r.mu.Unlock()
		}
		if err != nil {
			r.server.config.Logger.Error("a failed run is not yet settled", "run", r.id, "cause", err)
		}
	}()
	return nil
}

func (r *run) carryOut(ctx context.Context, j *runner.Run, plan *evaluation.Plan, w *work) error {
	ctx, cancel := j.Context(ctx)
	defer cancel()
	config := &r.server.config
	counts, err := plan.Run(ctx, j.Journal, evaluation.Options{
		Engine: config.Engine, Home: config.Recorder.Home.Dir, Clients: w.clients,
		Progress: func(done, _ int) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.done = done
		},
		Event: func(e evalbroker.Event) {
			// Every other kind tells something of the results, and Detail is a party's own words.
			if e.Kind == evalbroker.EventDenied {
				r.alert(EventDenied, e.Party, "the broker refused a request: "+e.Reason)
			}
		},
		Outside: func(party string, handler http.Handler) { w.doors[Role(party)].open(handler) },
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return r.update(func(s *stored) error {
		s.Results = &Results{*plan.PublicTerms(), *counts}
		s.Done = counts.Total() - counts.Errors[evalrules.Unsent]
		return nil
	})
}

// stopWork returns once no attack is under way. Work that it cuts short fails the run.
func (r *run) stopWork(cause error) {
	r.mu.Lock()
	w := r.work
	r.mu.Unlock()
	if w != nil {
		w.cancel(cause)
		<-w.over
	}
}

// shutDown seals finished work, which the next start would otherwise close as FAILED.
func (r *run) shutDown() error {
	r.stopWork(errStopping)
	if status := r.status(Host); status.State == record.Running && status.Finished {
		return r.seal()
	}
	return r.closeJournal()
}
