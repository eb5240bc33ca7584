package console

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
)

const (
	maxRunning   = 4    // tasks and scenarios at once
	maxKept      = 50   // of those that have ended; their runs stay in the home
	maxSaid      = 500  // lines of one task's output
	maxSaidBytes = 2000 // of one line
	maxInput     = 4000 // bytes of one field
)

// A task is something that the task page can start. Its Run records one run.
type task struct {
	Name, Title, About, Icon string
	// Fields are asked for first. Each must be filled in.
	Fields []field
	// Unavailable, if set, returns what must be done before the task can start, or "".
	Unavailable func() string
	Run         func(context.Context, *taskRun) error
}

type field struct{ Name, Label, Example string }

// Obstacle returns why the task cannot start, or "".
func (t task) Obstacle() string {
	if t.Unavailable == nil {
		return ""
	}
	return t.Unavailable()
}

// A taskRun is a task that was started. It is an [io.Writer], whose lines the page shows.
type taskRun struct {
	Recorder  *runner.Recorder
	Engine    *sandbox.Engine
	Approvals *approvals.Queue
	// Approver is the public key that the browser holds.
	Approver string
	Input    map[string]string // by the name of each field

	ID      string
	Task    task
	Began   time.Time
	cancel  context.CancelCauseFunc
	mu      sync.Mutex
	state   taskState
	partial []byte
}

// A taskState is a copy of how far a task has come.
type taskState struct {
	Run   record.RunID // zero until it has one
	Done  bool
	Error string
	said  []message
}

// Started must be called once the task's run has its id, for the page to follow its hops.
func (t *taskRun) Started(run *runner.Run) { t.update(func(s *taskState) { s.Run = run.Run() }) }

func (t *taskRun) update(change func(*taskState)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.state)
}

// State returns how far the task has come.
func (t *taskRun) State() (state taskState) {
	t.update(func(s *taskState) { state = *s })
	return state
}

func (t *taskRun) Write(b []byte) (int, error) {
	t.update(func(s *taskState) {
		for line := range bytes.Lines(b) {
			t.partial = append(t.partial, line[:min(len(line), maxSaidBytes-len(t.partial))]...)
			if line[len(line)-1] != '\n' {
				return
			}
			if text := strings.TrimSpace(string(t.partial)); text != "" && len(s.said) < maxSaid {
				s.said = append(s.said, message{Time: time.Now(), Said: text})
			}
			t.partial = t.partial[:0]
		}
	})
	return len(b), nil
}

// record runs an agent's job as this task.
func (t *taskRun) record(ctx context.Context, job agent.Job) error {
	job.Approvals = t.Approvals
	job.Started = t.Started
	job.Command.Stdout, job.Command.Stderr = t, t
	_, _, err := agent.Record(ctx, t.Recorder, t.Engine, job)
	return err
}

func (c *Console) taskRuns() []*taskRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.started)
}

func (req *request) listTasks() error {
	recent := req.taskRuns()
	slices.Reverse(recent)
	only, _ := record.ParseRunID(req.r.URL.Query().Get("run"))
	cards, problem := req.cards(only)
	unready := map[string][]task{}
	for _, t := range tasks {
		if obstacle := t.Obstacle(); obstacle != "" {
			unready[obstacle] = append(unready[obstacle], t)
		}
	}
	return req.page("tasks", "Tasks", map[string]any{"Tasks": tasks, "Unready": unready, "Recent": recent, "Cards": cards, "Problem": problem})
}

func (req *request) startTask() error {
	i := slices.IndexFunc(tasks, func(t task) bool { return t.Name == req.r.PostFormValue("task") })
	if i < 0 {
		return refuse(http.StatusBadRequest, "There is no such task", "Pick one on the task page.")
	} else if obstacle := tasks[i].Obstacle(); obstacle != "" {
		return refuse(http.StatusConflict, "This task cannot start yet", "%s", obstacle)
	}
	t := &taskRun{
		Recorder: req.Recorder, Engine: req.Engine, Approvals: req.approvals, Input: map[string]string{},
		ID: strings.ToLower(rand.Text()), Task: tasks[i], Began: time.Now(),
	}
	var err error
	t.Approver, err = req.browserKey()
	if err != nil {
		return err
	}
	for _, f := range t.Task.Fields {
		value := strings.TrimSpace(req.r.PostFormValue(f.Name))
		t.Input[f.Name] = value
		if value == "" || len(value) > maxInput {
			return refuse(http.StatusBadRequest, "The task needs its "+strings.ToLower(f.Label), "Give 1 to %d bytes.", maxInput)
		}
	}
	ctx, cancel := context.WithCancelCause(req.ctx)
	t.cancel = cancel
	err = req.launch(func() {
		defer cancel(nil)
		err := t.Task.Run(ctx, t)
		t.Write([]byte("\n"))
		t.update(func(s *taskState) {
			s.Done = true
			if err != nil {
				s.Error = err.Error()
			}
		})
	})
	if err != nil {
		cancel(err)
		return err
	}
	req.mu.Lock()
	req.started = append(req.started, t)
	if len(req.started) > maxKept {
		oldest := slices.IndexFunc(req.started, func(t *taskRun) bool { return t.State().Done })
		req.started = slices.Delete(req.started, oldest, oldest+1)
	}
	req.mu.Unlock()
	return req.seeOther("/tasks/" + t.ID)
}

// launch is [Console.background] for work that starts sandboxes, of which only so much may run at once.
func (c *Console) launch(work func()) error {
	select {
	case c.slots <- struct{}{}:
	default:
		return refuse(http.StatusTooManyRequests, "Too much is running", "At most %d tasks and scenarios run at once. Let one end, or stop it.", maxRunning)
	}
	return c.background(func() {
		defer func() { <-c.slots }()
		work()
	})
}

func (req *request) taskRun() (*taskRun, error) {
	for _, t := range req.taskRuns() {
		if t.ID == req.r.PathValue("id") {
			return t, nil
		}
	}
	return nil, refuse(http.StatusNotFound, "That task is no longer here", "The console forgets its tasks when it stops. Their runs are in the list of runs.")
}

func (req *request) stopTask() error {
	t, err := req.taskRun()
	if err != nil {
		return err
	}
	t.cancel(errors.New("it was stopped from the console"))
	return req.seeOther("/tasks/" + t.ID)
}
