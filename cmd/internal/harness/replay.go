package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// ReplayOptions are all that a replay trusts. They come from the reviewer.
type ReplayOptions struct {
	Mounts []sandbox.Mount
	// Env holds NAME=VALUE settings, which override the recorded ones.
	Env []string
	// Memory is the sandbox's. Zero takes the run's, up to 4 GiB.
	Memory int64
	// Timeout bounds each run of the command. It must be set.
	Timeout time.Duration
}

// Counts say how the requests of a replay compare with those of its record.
type Counts struct {
	Same bool `json:"same"`
	// Matched requests had a reply in the record, and Unmatched ones had none.
	Matched   int `json:"matched"`
	Unmatched int `json:"unmatched"`
	// Unused counts the recorded requests that were not made.
	Unused int `json:"unused"`
}

// A ReplayResult says whether a command did again what its record says.
// Its texts come from the bundle and its code, and are not escaped.
type ReplayResult struct {
	Counts `json:",embed"`
	// Compared is "scores", or "files" for the exit status and the files written.
	Compared string               `json:"compared"`
	Status   int                  `json:"status"`
	Scores   []harnessrules.Score `json:"scores,omitempty"` // the replay's own
	// Nearly counts the matched requests that differ in varying values. Near lists the first of them.
	Nearly int         `json:"nearly"`
	Near   []NearMatch `json:"near,omitempty"`
	// Differences are the reasons that it is not the same, and Notes what else the reader should know.
	Differences []string `json:"differences,omitempty"`
	Notes       []string `json:"notes,omitempty"`
	// Mounts are what the sandbox saw of this machine, besides its system folders.
	Mounts []string `json:"mounts,omitempty"`
	// Missing lists the run's packages that are absent here, or at another version.
	Missing []harnessrules.Package `json:"missing,omitempty"`
	// Advice says how to install them. Unlike the other texts, it is safe to print.
	Advice string `json:"advice,omitempty"`
	// Output is the end of what the command printed, if the replay is not the same.
	Output string `json:"output,omitempty"`
}

// What a replay compares.
const (
	ComparedScores = "scores"
	ComparedFiles  = "files"
)

// Replay runs the recorded command in a fresh sandbox, with every request answered from the record.
//
// An error means that there is no finding, as when a program or an image is missing.
func (r *Recording) Replay(ctx context.Context, engine *sandbox.Engine, o ReplayOptions) (
	*ReplayResult, error) {
	if err := r.CheckReplayable(); err != nil {
		return nil, err
	}
	result, first, err := r.replayOnce(ctx, engine, o)
	if err != nil || !result.Same || len(first.replacedBy) == 0 {
		return result, err
	}
	// A value that only looks random, such as the digest of another question, comes out the same again.
	again, second, err := r.replayOnce(ctx, engine, o)
	if err != nil || !again.Same {
		return again, err
	}
	for _, change := range first.repeated(second) {
		result.differ("a request has %s where the record has %s, and that is not random: a second run had it too",
			change.Now, change.Recorded)
	}
	if result.Same {
		result.note("the command ran twice, to see that the random values are random")
	}
	return result, nil
}

// CheckReplayable says why a run cannot be replayed on any machine.
func (r *Recording) CheckReplayable() error {
	const sample = "; --sample can still check its model"
	if err := r.checkValid(); err != nil {
		return err
	}
	switch {
	case r.inputs == nil:
		return errors.New("this run froze no inputs: it has no command of its own, or an earlier hoplog " +
			"recorded it" + sample)
	case r.command.Workload != "":
		return errors.New("this run played --steps, which are not kept, since they may hold passwords" + sample)
	case r.exit == nil || r.exit.Stopped:
		return errors.New("this run's command did not end by itself, so it has no result to compare" + sample)
	}
	return r.inputs.Check()
}

func (r *Recording) replayOnce(ctx context.Context, engine *sandbox.Engine, o ReplayOptions) (
	*ReplayResult, *nearMatcher, error) {
	private, err := os.MkdirTemp("", "hoplog-replay-")
	if err != nil {
		return nil, nil, err
	}
	defer removeRestored(private)
	result := &ReplayResult{Counts: Counts{Same: true}}
	p, err := r.newPlayback()
	if err != nil {
		return nil, nil, err
	}
	rerun, err := r.restore(ctx, engine, private, o, result)
	if err != nil {
		return nil, nil, err
	}
	rerun.Proxy.Playback = p
	if p.programs != nil {
		rerun.Exec = p.exec
	}
	output := new(outputTail)
	rerun.Stdout = output
	rerun.Stderr = output
	ended, err := rerun.Run(ctx, engine)
	if errors.Is(err, agent.ErrTimeout) {
		return nil, nil, fmt.Errorf("the command was still running after %s: raise --timeout", o.Timeout)
	}
	if err := errors.Join(err, p.err); err != nil {
		return nil, nil, err
	}
	result.Status = ended.Status
	err = errors.Join(p.compareResults(rerun.Restored, ended, result), p.compareRequests(result))
	if !result.Same {
		result.Output = output.String()
		r.noteUnfrozen(o, result)
	}
	return result, p.near, err
}

func (result *ReplayResult) differ(format string, args ...any) {
	result.Same = false
	result.Differences = listed(result.Differences, fmt.Sprintf(format, args...))
}

func (result *ReplayResult) note(format string, args ...any) {
	result.Notes = listed(result.Notes, fmt.Sprintf(format, args...))
}

// listed adds a line to a list that has room for it. The last line of a full list says so.
func listed(lines []string, line string) []string {
	const maxLines, maxLine = 3 * maxListed, 1000
	switch {
	case len(lines) < maxLines:
		return append(lines, fmt.Sprintf("%.*s", maxLine, line))
	case len(lines) == maxLines:
		return append(lines, "and more")
	}
	return lines
}

// An outputTail keeps the end of what is written to it.
type outputTail struct {
	mu   sync.Mutex
	tail []byte
}

func (t *outputTail) Write(p []byte) (int, error) {
	const kept = 2000
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tail = append(t.tail, p[max(len(p)-kept, 0):]...)
	t.tail = t.tail[max(len(t.tail)-kept, 0):]
	return len(p), nil
}

func (t *outputTail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string([]rune(string(t.tail)))
}
