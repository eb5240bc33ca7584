package gateway

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/cmd/internal/archive"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// The pauses between attempts to end or to publish a run.
const firstPause, lastPause = 250 * time.Millisecond, 30 * time.Second

// A part is one run of a session.
type part struct {
	*runner.Run
	id      record.RunID
	session *session
	terms   *Terms
	place   rules.Place
	hider   *secrets.Hider
	gate    *gate.Gate // nil for a stream of events

	// These are under the pool's lock.
	before       *part // the session's run before this one, until this one has cited its head
	opened, used time.Time
	size         int64
	active       int // requests
	retired      bool

	drained chan struct{} // closed once it is retired and has no request
	ended   chan struct{} // closed once its ending is on disk, and head is set
	head    record.Hash
}

// failure says why the run can record nothing more, or is nil if it can.
func (r *part) failure() error {
	if r.gate != nil {
		return r.gate.Err()
	}
	return r.Err()
}

// attend takes a session's next run from its opening to its bundle. before is the
// session's last run, or nil if that ended before the session was last in use.
func (p *Pool) attend(s *session, terms *Terms, before *part) {
	run, err := p.open(s, terms, before)
	before = p.install(s, run, err)
	if run == nil {
		return
	}
	p.Logger.Info("opened a run", "run", run.id, "token", run.place.Token, "session", run.place.Session,
		"part", run.place.Part)
	if before != nil {
		select {
		case <-before.ended:
			err = cmp.Or(err, p.cite(run, before.head))
		case <-p.life.Done():
		}
	}
	<-run.drained
	if p.end(run, err) {
		p.publish(run.id)
	}
}

// open returns a run if it has taken a place in the series. With an error too, that run must fail.
func (p *Pool) open(s *session, terms *Terms, before *part) (*part, error) {
	opened, err := p.Recorder.OpenSolo(p.life, p.Subject)
	if err != nil {
		return nil, err
	}
	run := &part{
		Run: opened, id: opened.Run(), session: s, terms: terms, hider: secrets.NewHider(),
		drained: make(chan struct{}), ended: make(chan struct{}),
	}
	err = errors.Join(run.follow(before), writeFile(p.marker(run.id), nil))
	if err != nil {
		return nil, errors.Join(err, opened.Fail(p.life, err.Error()), opened.Close())
	}
	if err := s.series.freeze(opened, &run.place, terms); err != nil {
		// The next run will have this one's place, so no later start may take it for a part of the series.
		return nil, errors.Join(err, os.Remove(p.marker(run.id)), opened.Close())
	}
	if err := opened.Settle(p.life); err != nil {
		return run, err
	}
	if err := opened.Start(); err != nil {
		return run, err
	}
	if terms.Gate != nil {
		err = run.openGate()
	}
	if err == nil && before != nil {
		run.hider.Inherit(before.hider)
	}
	return run, err
}

// follow sets the run's place in its session.
func (r *part) follow(before *part) error {
	of := r.session.series
	var last sessionFile
	if before == nil {
		if err := readJSON(sessionPath(of.dir, r.session.key.name), &last); err != nil {
			return err
		}
	} else {
		last = sessionFile{Part: before.place.Part, Run: before.id}
		select {
		case <-before.ended:
			last.Head = before.head
		default:
			r.before = before
		}
	}
	r.place = rules.Place{
		Series: of.id, Token: of.token, Session: r.session.key.name,
		Part: last.Part + 1, Previous: last.Run, Head: last.Head,
	}
	return nil
}

func (r *part) openGate() (err error) {
	config := *r.terms.Gate
	config.Account = r.session.series.account
	config.Secrets = r.hider
	r.gate, err = gate.New(r.Journal, config)
	if err != nil {
		return err
	}
	return r.gate.Coverage(agentrules.Coverage{
		Level: agentrules.Observed, Detail: "only what the client chose to send through the gateway is recorded",
	})
}

// install ends the attempt to open a run, which may be nil. It returns
// the run whose head is still to be cited.
func (p *Pool) install(s *session, run *part, err error) (before *part) {
	if err != nil {
		p.Logger.Warn("a run could not be opened", "token", s.key.token, "error", err)
		p.health.noteFailure(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.opening.err = err
	close(s.opening.done)
	s.opening = nil
	if run == nil {
		p.unended--
		p.forgetIfEnded(s)
		return nil
	}
	run.opened = time.Now()
	run.used = run.opened
	s.current = run
	s.last = run
	p.unpublished++
	if err != nil || p.closed {
		p.retire(run)
	}
	return run.before
}

// forgetIfEnded drops a session that is idle, and has no run left to end. Until
// then, its next run inherits the secrets that the last one has learnt. The caller holds mu.
func (p *Pool) forgetIfEnded(s *session) {
	if s.opening != nil {
		return
	}
	if s.last != nil {
		if time.Since(s.last.used) < p.Idle {
			return
		}
		select {
		case <-s.last.ended:
		default:
			return
		}
	}
	delete(p.sessions, s.key)
	s.series.sessions--
}

func (p *Pool) cite(run *part, head record.Hash) error {
	p.mu.Lock()
	run.before = nil
	p.mu.Unlock()
	if run.State() != record.Running {
		return nil
	}
	_, err := run.Append(journal.Hop{
		From: "recorder", To: "log", Kind: rules.KindCitation,
		Content: []journal.Content{journal.JSON(rules.ContentHead, head)},
	})
	return err
}

// end seals or fails a run that has drained, and saves its series. It
// reports false if the pool stopped first.
func (p *Pool) end(run *part, cause error) bool {
	if run.gate != nil {
		cause = cmp.Or(cause, run.gate.Close())
	}
	cause = cmp.Or(cause, run.Err(), context.Cause(p.life))
	// Once the ending is on disk, waiting for the log is left to the export.
	waiting, cancel := context.WithCancel(p.life)
	defer cancel()
	if p.health.log.get() != nil {
		cancel()
	}
	if cause == nil {
		run.Seal(waiting)
	} else {
		p.Logger.Warn("a run failed", "run", run.id, "token", run.place.Token, "error", cause)
		run.Fail(waiting, cause.Error())
	}
	onDisk, last := record.Ended(run.State()), run.Last()
	run.head = record.LeafHash(last.Append(nil))
	run.Close()

	of := run.session.series
	saved := p.persist("a run could not be ended", run.id, func() error {
		if !onDisk {
			r, _, err := p.settleRemnant(p.life, run.id)
			if err != nil {
				return err
			}
			run.head = r.head
		}
		return errors.Join(of.save(), noteEnding(of.dir, &run.place, run.id, run.head))
	})
	if !saved {
		p.stop() // the session's later runs wait for this one
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	close(run.ended)
	p.unended--
	p.forgetIfEnded(run.session)
	return true
}

// publish writes an ended run's bundle, and stores it in the archive.
func (p *Pool) publish(id record.RunID) {
	var outcome runner.Outcome
	published := p.persist("a bundle could not be written", id, func() (err error) {
		p.exporting <- struct{}{}
		defer func() {
			<-p.exporting
			p.health.publishing.set(err)
		}()
		if err := p.health.log.get(); err != nil {
			return err
		}
		if outcome.Path == "" {
			// The separator keeps a folder that was moved away from becoming one bundle's name.
			out := p.Out + string(os.PathSeparator)
			outcome.Path, err = p.Recorder.ExportFile(p.life, id, out, runner.ExportOptions{})
		}
		if err != nil {
			outcome.Path = ""
		} else if p.Archive != "" {
			_, err = archive.Put(p.life, p.Recorder, id, p.Archive, false)
		}
		return err
	})
	if !published {
		return
	}
	os.Remove(p.marker(id)) // at worst, the next start writes the bundle again
	outcome.Summary, _ = runner.Summarize(p.Recorder.Home, id)
	p.mu.Lock()
	p.unpublished--
	p.mu.Unlock()
	p.Logger.Info("wrote a bundle", "path", outcome.Path, "state", outcome.State)
	if p.Ended != nil {
		p.Ended(outcome)
	}
}

// persist tries until it succeeds. Once the pool is closing, it tries once more and reports false.
func (p *Pool) persist(complaint string, id record.RunID, try func() error) bool {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		last := p.closing.Err() != nil
		err := try()
		if err == nil {
			return true
		}
		p.Logger.Warn(complaint, "run", id, "error", err)
		if last {
			return false
		}
		select {
		case <-time.After(pause):
		case <-p.closing.Done():
		}
	}
}
