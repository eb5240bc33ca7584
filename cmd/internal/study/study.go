// Package study records a measurement of hoplog itself as a run. Fill in a
// [Study] and call [Study.Record]; [Roles], [Bypass], [Timing] and [Leak]
// return the studies that hoplog ships.
//
// The design is frozen before anything is observed, each observation is a hop,
// and the verifier recomputes the figures.
package study

import (
	"context"
	"errors"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// A Study is a design and the work that carries it out.
type Study struct {
	Design studyrules.Design
	// Observe adds exactly the observations that the design plans. An unwelcome
	// one is added like any other; an error means that the study could not be made.
	Observe func(context.Context, *Notebook) error
}

// Options say where a study's results go.
type Options struct {
	Out      string                // for the bundle; see [runner.Job]
	Progress func(done, total int) // may be nil
}

// A Result is a study's run and what it found.
type Result struct {
	Outcome *runner.Outcome    // nil if no run was opened
	Figures studyrules.Figures // nil unless every observation was made
	Raw     Raw
}

// Record carries the study out. Figures that do not bear out its claim are
// sealed like any others: ask [studyrules.Figures.Fault].
func (s *Study) Record(ctx context.Context, rec *runner.Recorder, options Options) (*Result, error) {
	result := &Result{Raw: Raw{Design: s.Design}}
	tally, err := studyrules.NewTally(s.Design)
	if err != nil {
		return result, err
	}
	job := runner.Job{
		Subject: "study " + s.Design.Study, Rules: studyrules.Name1, Out: options.Out,
		Frozen: []journal.Content{journal.JSON(studyrules.ContentDesign, s.Design)},
	}
	result.Outcome, err = rec.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		result.Raw.Run = run.Run()
		n := &Notebook{Recorder: rec, run: run, tally: tally, raw: &result.Raw, progress: options.Progress}
		if err := errors.Join(s.Observe(ctx, n), n.invalid); err != nil {
			return err
		}
		result.Figures, err = tally.Figures()
		if err != nil {
			return err
		}
		return n.write(journal.JSON(studyrules.KindFigures, result.Figures))
	})
	return result, err
}

// A Notebook takes a study's observations. It is safe for concurrent use.
type Notebook struct {
	// Recorder is the study's own, for runs that it makes in order to observe them.
	Recorder *runner.Recorder

	run      *runner.Run
	progress func(done, total int)

	mu      sync.Mutex
	tally   *studyrules.Tally
	raw     *Raw
	invalid error // the tally refused an observation, so the study must not be sealed
}

// Add records one observation, of the type that the design's method takes.
func (n *Notebook) Add(observation any) error {
	// What a study observes may be hostile, and need not be UTF-8.
	data, err := json.Marshal(observation, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.tally.Add(data); err != nil {
		n.invalid = errors.New("an observation was refused")
		return err
	}
	n.raw.Observations = append(n.raw.Observations, data)
	if n.progress != nil {
		n.progress(len(n.raw.Observations), n.raw.Design.Observations)
	}
	return n.write(journal.Bytes(studyrules.KindObservation, data))
}

// Cite records which run the next observations are of.
func (n *Notebook) Cite(run record.RunID) error {
	return n.write(journal.JSON(studyrules.KindSource, run))
}

func (n *Notebook) write(content journal.Content) error {
	_, err := n.run.Add(journal.Hop{From: "study", To: "recorder", Kind: content.Name(), Content: []journal.Content{content}})
	return err
}
