package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// maxReason bounds the reason that a caller gives for failing a run, in bytes.
const maxReason = 1000

func (c *call) create() (any, error) {
	var request createRequest
	if err := c.decode(&request, maxSettings); err != nil {
		return nil, err
	}
	ttl, err := lifetime(request.TokenTTLMS)
	if err != nil {
		return nil, err
	}
	if err := request.complete(c.Isolated()); err != nil {
		return nil, badRequest(err)
	}
	clients, err := request.plan(anyRed, new(blueHalf)).Connect(c.req.Context(), c.config.Keys)
	if err != nil {
		return nil, badRequest(evaluation.Explain(err))
	}
	clients.Close()
	if !take(c.open) {
		return nil, refuse(http.StatusTooManyRequests, CodeBusy, "%d runs are open: finish or fail one", MaxOpen)
	}
	reviewer := journal.Bytes(record.ContentReviewer, []byte(request.Reviewer))
	j, err := c.config.Recorder.Open(c.ctx, request.Subject, reviewer)
	if err != nil {
		<-c.open
		return nil, err
	}
	r := c.newRun(j.Summary())
	r.journal = j
	r.denials = new(denialCounter)
	r.stored.Settings = request.Settings
	tokens := map[Role]*Token{}
	for _, role := range Roles {
		g, token := newGrant(r.id, role, ttl)
		r.stored.Tokens = append(r.stored.Tokens, *g)
		tokens[role] = token
	}
	if err = os.Mkdir(r.path(""), 0o700); err == nil {
		err = r.write(runFile, &r.stored)
	}
	if err != nil {
		return nil, errors.Join(err, r.fail("the server could not store the run"))
	}
	r.announce(EventState, "", string(record.Created))
	c.add(r)
	return Created{r.status(Host), tokens}, nil
}

func (c *call) list() (any, error) {
	runs := []*run{c.grant.run}
	if c.grant.Role == Host {
		runs = c.allRuns()
	}
	list := make([]Status, len(runs))
	for i, r := range runs {
		list[i] = r.status(c.grant.Role)
	}
	return list, nil
}

func (c *call) status() (any, error) { return c.run.status(c.grant.Role), nil }

func notReady(format string, args ...any) error {
	return refuse(http.StatusConflict, CodeNotReady, format, args...)
}

func (c *call) freeze() (any, error) {
	return c.step(func() error {
		r := c.run
		known := r.snapshot()
		switch {
		case !known.DefenceSubmitted:
			return notReady("blue has not submitted its defence")
		case !known.PackCommitted:
			return notReady("red has not committed to its pack")
		}
		var red redHalf
		var blue blueHalf
		if err := errors.Join(r.read(redFile, &red), r.read(blueFile, &blue)); err != nil {
			return err
		}
		plan := known.Settings.plan(&red, &blue)
		frozen, err := plan.Freeze(c.ctx, c.config.Engine)
		if err != nil {
			// Each half passed alone, so the cause is the host's. Its words may still be a party's.
			c.config.Logger.Error("a run cannot be frozen", "run", r.id, "cause", err)
			return notReady("the host lacks an image or the weights that the settings name: " +
				"the server's own output says which")
		}
		if err := r.write(planFile, plan); err != nil {
			return err
		}
		if terms := plan.Terms(); terms.Commitment == evalrules.EachAttack {
			if err := r.update(func(s *stored) error { s.Total = terms.Attacks; return nil }); err != nil {
				return err
			}
		}
		return r.advance(func(ctx context.Context, j *runner.Run) error {
			return j.Freeze(ctx, evaluation.Rules, frozen...)
		})
	})
}

func (c *call) start() (any, error) {
	return c.step(func() error {
		r := c.run
		// The recorder ends such a run when it connects, unless the log was away then.
		if summary, err := runner.Summarize(c.config.Recorder.Home, r.id); err != nil {
			return err
		} else if summary.Rules != evaluation.Rules {
			return notReady("the run is frozen under %s, which is no longer recorded: create it again", summary.Rules)
		}
		plan := new(evaluation.Plan)
		if err := r.read(planFile, plan); err != nil {
			return err
		}
		// The server may have lost its sandboxes in a restart.
		if settings := r.snapshot().Settings; !c.Isolated() && settings.needSandboxes() {
			return notReady("%v", errNoSandboxes)
		}
		clients, err := plan.Connect(c.req.Context(), c.config.Keys)
		if err != nil {
			c.config.Logger.Error("a run cannot start", "run", r.id, "cause", evaluation.Explain(err))
			return notReady("%v; the run is still FROZEN", err)
		}
		if !take(c.running) {
			clients.Close()
			return refuse(http.StatusTooManyRequests, CodeBusy,
				"%d runs are at work: start this one when one has finished", MaxRunning)
		}
		err = r.update(func(s *stored) error { s.Isolated = new(c.Isolated()); return nil })
		if err == nil {
			err = r.begin(plan, clients)
		}
		if err != nil {
			clients.Close()
			<-c.running
		}
		return err
	})
}

func (c *call) seal() (any, error) {
	return c.step(func() error {
		status := c.run.status(c.grant.Role)
		if len(status.Awaited) > 0 {
			return notReady("the run waits for %s to countersign, for a minute at most: "+
				"wait until its status says finished", status.Awaited[0])
		}
		if !status.Finished {
			return notReady("the run is still at work, with %d attacks replied to: "+
				"wait until its status says finished", status.Done)
		}
		return c.run.seal()
	})
}

func (c *call) fail() (any, error) {
	var request failRequest
	if err := c.decode(&request, maxSmall); err != nil {
		return nil, err
	}
	if strings.TrimSpace(request.Reason) == "" || len(request.Reason) > maxReason {
		return nil, badRequest(fmt.Errorf("give a reason of 1 to %d bytes, which every role will read", maxReason))
	}
	return c.step(func() error {
		reason := fmt.Sprintf("the %s failed it: %s", c.grant.Role, request.Reason)
		c.run.stopWork(errors.New(reason))
		if record.Ended(c.run.currentState()) {
			return nil
		}
		return c.run.fail(reason)
	})
}
