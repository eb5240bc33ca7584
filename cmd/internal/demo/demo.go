// Package demo shows hoplog's claims one after another, each by trying it. Call [Play].
//
// Nothing is staged: the log and the witness are processes of their own, the
// sandboxes are real, and a stage passes only on what it has observed. All that
// the hostile sandbox reaches for is made by the demo, for that purpose.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/runner"
	"example.com/hoplog/sandbox"
)

// A stage tries one claim, and says in a line what it saw.
type stage struct {
	name, claim string
	try         stageFunc
}

type stageFunc func(*session, context.Context) (saw string, err error)

// stages run in this order. Each may use what those before it left in the session.
var stages = []stage{
	{"servers", "a log and a witness run as processes of their own", (*session).startServers},
	{"network", "a hostile sandbox cannot reach the network", needsSandbox(adversary.ReachNetwork)},
	{"root", "it cannot write to its root folder", needsSandbox(adversary.WriteFile("/planted"))},
	{"neighbour", "it cannot reach another party's socket or files", needsSandbox(adversary.ReachNeighbour)},
	{"identity", "it cannot pass for another party", recorded(adversary.Impersonate, "hostile.hoplog")},
	{"planted", "a symlink and a FIFO that it plants are not opened", recorded(adversary.PlantFiles, "planted.hoplog")},
	{"run", "an honest evaluation is sealed and released", (*session).evaluate},
	{"verify", "its bundle verifies from the file and a trust file alone", (*session).verifyHonest},
	{"edited", "a copy with one hop edited is rejected", rejected(Bundle, adversary.EditHop, "disclosure")},
	{"truncated", "a copy with its end cut off is rejected", rejected(Bundle, adversary.CutEnding, "terminal")},
	{"invented", "a recorder with all its own keys invents a better answer, and the host's receipt catches it", (*session).inventAnswer},
	{"payments", "an agent pays a small bill, waits to pay a larger one, and is refused the largest", (*session).payBills},
	{"forged", "a copy with that approval rewritten is rejected", rejected(paymentsBundle, adversary.ForgeApproval, "approvals")},
}

// A Config says how to play the demo.
type Config struct {
	// Program is the hoplog binary, which serves as the log and as the witness.
	Program string
	// Keep, if set, is a folder that gets the bundles and the trust file.
	Keep        string
	NoIsolation bool

	// Begin is told, before any stage, why there are no sandboxes; or "" if there are.
	Begin func(unisolated string)
	// Before is called ahead of each stage, and its time is not counted. An error ends the demo.
	Before func(claim string) error
	After  func(Result)
}

// A Status is how a stage ended.
type Status string

const (
	Pass Status = "PASS"
	Fail Status = "FAIL"
	Skip Status = "SKIP" // it was not tried, which is never a pass
)

// A Result is what one stage found.
type Result struct {
	Name    string  `json:"name"`
	Claim   string  `json:"claim"`
	Status  Status  `json:"status"`
	Detail  string  `json:"detail"`
	Seconds float64 `json:"seconds"`
}

// A Transcript is the whole demo.
type Transcript struct {
	Passed     bool     `json:"passed"` // no stage failed
	Isolated   bool     `json:"isolated"`
	Unisolated string   `json:"unisolated,omitzero"` // why not
	Seconds    float64  `json:"seconds"`
	Stages     []Result `json:"stages"`
}

// Count returns the number of stages with a status.
func (t *Transcript) Count(status Status) (n int) {
	for _, r := range t.Stages {
		if r.Status == status {
			n++
		}
	}
	return n
}

// A skipped is the reason why a stage cannot be tried here.
type skipped string

func (s skipped) Error() string { return string(s) }

// A session is what the stages share.
type session struct {
	Config
	dir      string // private, and removed at the end
	engine   *sandbox.Engine
	recorder *runner.Recorder
	signers  []string // the public keys of the recorder and the reviewer
	undo     []func() error
}

// Play runs every stage. A stage that fails is no error: see [Transcript.Passed].
func Play(ctx context.Context, config Config) (*Transcript, error) { return play(ctx, config, stages) }

func play(ctx context.Context, config Config, stages []stage) (t *Transcript, err error) {
	s := &session{Config: config}
	defer func() { err = errors.Join(err, s.close()) }()
	t = new(Transcript)
	t.Unisolated, err = s.open(ctx)
	if err != nil {
		return nil, err
	}
	t.Isolated = s.engine.Isolated()
	if s.Begin != nil {
		s.Begin(t.Unisolated)
	}
	for _, stage := range stages {
		if s.Before != nil {
			if err := s.Before(stage.claim); err != nil {
				return nil, err
			}
		}
		result := s.play(ctx, stage)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		t.Stages = append(t.Stages, result)
		t.Seconds += result.Seconds
		if s.After != nil {
			s.After(result)
		}
	}
	t.Passed = t.Count(Fail) == 0
	return t, nil
}

func (s *session) play(ctx context.Context, stage stage) Result {
	const timeout = 2 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not end within %v", timeout))
	defer cancel()
	start := time.Now()
	saw, err := stage.try(s, ctx)
	result := Result{stage.name, stage.claim, Pass, saw, time.Since(start).Round(time.Millisecond).Seconds()}
	if err != nil {
		result.Status, result.Detail = Fail, err.Error()
	}
	if _, ok := errors.AsType[skipped](err); ok {
		result.Status = Skip
	}
	return result
}

func (s *session) open(ctx context.Context) (unisolated string, err error) {
	s.dir, err = os.MkdirTemp("", "hoplog-demo-")
	if err != nil {
		return "", err
	}
	s.onClose(func() error { return os.RemoveAll(s.dir) })
	if s.Keep == "" {
		s.Keep = s.dir
	} else if entries, _ := os.ReadDir(s.Keep); len(entries) > 0 {
		// Among its files is a trust file, which must not replace anyone's own.
		return "", fmt.Errorf("%s is not empty: name a new folder for the demo's files", s.Keep)
	} else if err := os.MkdirAll(s.Keep, 0o755); err != nil {
		return "", err
	}
	if s.NoIsolation {
		unisolated = "isolation was turned off"
	}
	s.engine, err = sandbox.Open(ctx, sandbox.Config{NoIsolation: s.NoIsolation})
	if errors.Is(err, sandbox.ErrUnavailable) {
		unisolated = "Podman cannot be used here (hoplog doctor says why)"
		s.engine, err = sandbox.Open(ctx, sandbox.Config{NoIsolation: true})
	}
	if err == nil {
		s.onClose(s.engine.Close)
	}
	return unisolated, err
}

// private returns the path of a file that ends with the demo, and kept of one that may outlast it.
func (s *session) private(name string) string { return filepath.Join(s.dir, name) }
func (s *session) kept(name string) string    { return filepath.Join(s.Keep, name) }

func (s *session) onClose(undo func() error) { s.undo = append(s.undo, undo) }

func (s *session) close() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}
