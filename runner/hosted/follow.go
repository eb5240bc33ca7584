package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

const (
	firstPoll     = 250 * time.Millisecond
	slowestPoll   = 10 * time.Second
	cancelTimeout = 20 * time.Second
)

// An id goes into a path, so it must not be able to name another route.
var taskID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$`)

// A state is what the service says of research or browsing.
type state struct {
	RunID      string  `json:"run_id"`
	ResearchID string  `json:"research_run_id"`
	Status     string  `json:"status"`
	Error      problem `json:"error"`

	Result    jsontext.Value `json:"result"`
	StepCount int            `json:"num_of_steps"`
	Steps     []any          `json:"steps"`

	Iterations int            `json:"iterations"`
	Plan       jsontext.Value `json:"research_plan"`
	Evidence   []any          `json:"evidence"`
	Spawned    []string       `json:"run_ids"`
	Quick      struct {
		Answer    string   `json:"answer"`
		Citations []string `json:"citations"`
	} `json:"quick_result"`
	Deep struct {
		Result    string   `json:"result"`
		Citations []string `json:"citations"`
	} `json:"deep_result"`
}

// progress differs between two states only if work was done. Clocks and signed
// URLs change in every answer, so the whole answer would not do.
type progress struct {
	status                     string
	steps, sources, plan, text int
}

func (s *state) progress() progress {
	return progress{s.Status, max(s.StepCount, len(s.Steps)) + s.Iterations + len(s.Spawned), len(s.Evidence),
		len(s.Plan), len(s.Quick.Answer) + len(s.Deep.Result)}
}

// ended reports whether the status is terminal. One that is unknown is not, and ends as a stall.
func (s *state) ended() bool {
	return s.Status == "COMPLETED" || s.Status == "FAILED" || s.Status == "CANCELLED" || s.Status == "TIMED_OUT"
}

func (s *state) fill(r *Result) {
	r.Status = cmp.Or(s.Status, r.Status)
	r.Report, r.Citations = s.Deep.Result, s.Deep.Citations
	if r.Report == "" {
		r.Report, r.Citations = s.Quick.Answer, s.Quick.Citations
	}
	if len(s.Result) > 0 && s.Result.Kind() != 'n' {
		r.Data = s.Result
	}
}

// follow starts a task and polls it to its end. A task that is given up on is
// cancelled, since it would otherwise go on costing money.
func (c *Client) follow(ctx context.Context, t Task, start string, body map[string]any, runs string) (*Result, error) {
	var started state
	request := call{kind: t.Kind, Method: http.MethodPost, URL: c.service.agent + start, Body: body, billed: true}
	if err := c.ask(ctx, request, &started); err != nil {
		return nil, err
	}
	r := &Result{Kind: t.Kind, ID: cmp.Or(started.ResearchID, started.RunID), Status: "PENDING"}
	if !taskID.MatchString(r.ID) {
		reason := cmp.Or(started.Error.String(), "its answer has no usable id")
		return nil, fmt.Errorf("TinyFish named no task: %s", text.Short(reason, 200))
	}
	at := c.service.agent + runs + r.ID
	last, err := c.poll(ctx, t, at, r)
	switch {
	case err != nil:
		// Not wrapped: the run's reason must keep what became of the task, even after Ctrl-C.
		return r, errors.New(err.Error() + "; " + c.cancel(ctx, at, r))
	case last.Status != "COMPLETED":
		reason := cmp.Or(last.Error.String(), "no reason was given")
		return r, fmt.Errorf("the task %s ended as %s: %s", r.ID, last.Status, text.Short(reason, 300))
	case r.Report == "" && r.Data == nil:
		return r, fmt.Errorf("the task %s is COMPLETED, but has no result", r.ID)
	}
	if reason, failed := goalFailure(r.Data); failed {
		return r, fmt.Errorf("the task %s is COMPLETED, but its goal failed: %s", r.ID, text.Short(reason, 300))
	}
	return r, nil
}

// goalFailure reads a result for the signs that TinyFish documents. COMPLETED says
// only that its browser worked.
func goalFailure(result jsontext.Value) (reason string, failed bool) {
	var fields struct {
		Status any     `json:"status"`
		Reason problem `json:"reason"`
		Error  problem `json:"error"`
	}
	json.Unmarshal(result, &fields) // a result that is no object has neither sign
	status, _ := fields.Status.(string)
	failed = strings.EqualFold(status, "failure") || fields.Error.String() != ""
	return cmp.Or(fields.Reason.String(), fields.Error.String(), "no reason was given"), failed
}

func (c *Client) poll(ctx context.Context, t Task, at string, r *Result) (*state, error) {
	stall, timeout := cmp.Or(t.Stall, DefaultStall), cmp.Or(t.Timeout, DefaultTimeout)
	began := c.now()
	moved, seen := began, progress{}
	for wait := firstPoll; ; wait = min(2*wait, slowestPoll) {
		if err := c.pause(ctx, min(wait, stall, timeout)); err != nil {
			return nil, err
		}
		var s state
		if err := c.ask(ctx, call{kind: t.Kind, Method: http.MethodGet, URL: at}, &s); err != nil {
			return nil, err
		}
		s.fill(r)
		if s.ended() {
			return &s, nil
		}
		switch now := c.now(); {
		case now.Sub(began) >= timeout:
			return nil, fmt.Errorf("the task took over %v (see --timeout)", timeout)
		case s.progress() != seen:
			moved = now
			seen = s.progress()
			c.notice("%s is %s; steps so far: %d", r.ID, s.Status, seen.steps)
		case s.Status == "PENDING":
			// It waits in the account's queue, which only the timeout bounds.
		case now.Sub(moved) >= stall:
			return nil, fmt.Errorf("the task made no progress for %v (see --stall)", stall)
		}
	}
}

// cancel asks the service to stop a task, and says what came of that.
func (c *Client) cancel(ctx context.Context, at string, r *Result) string {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	var s state
	err := c.ask(ctx, call{kind: r.Kind, Method: http.MethodPost, URL: at + "/cancel"}, &s)
	if err == nil && !s.ended() {
		err = fmt.Errorf("its status is %.40q", s.Status)
	}
	if err != nil {
		return fmt.Sprintf("%s could not be cancelled, and may still run and cost money: %v", r.ID, err)
	}
	r.Status = s.Status
	return fmt.Sprintf("asked to cancel %s, TinyFish says that it is %s", r.ID, s.Status)
}
