// Package report gathers what a person wants to know of a bundle of any kind,
// for the command line and the console alike. Call [Read].
//
// Everything in a report but its verdict is the bundle's own claim, and much of
// it is an attacker's text: check Verdict, and escape what you show.
package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/lifecycle"
	"example.com/hoplog/runner/score"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/trust"
)

// Unverified is the verdict on a bundle that was read with no pin to check it against.
const Unverified verifier.Verdict = "UNVERIFIED"

// Options say how to check a bundle and what to gather. The zero value checks nothing.
type Options struct {
	Trust *trust.Policy
	// IfPinned leaves a bundle from a log that Trust does not name Unverified,
	// where it would be INVALID. It suits a trust file that nobody chose.
	IfPinned      bool
	AllowWithheld bool

	// Cases gathers an evaluation's cases with their text, which takes memory in
	// proportion. Without it, reading takes little however long the run.
	Cases bool
	// FirstCases, if set, leaves out the cases after so many.
	FirstCases int
	// Case, if set in place of Cases, sees each case as it gets its outcome.
	Case func(score.Case)
	// Hop, if set, sees each hop in order. Copy what you keep, as [NewStep] does.
	Hop func(*record.Hop)
}

// A Report describes one bundle.
type Report struct {
	Verdict verifier.Verdict `json:"verdict"`
	Why     string           `json:"why,omitzero"` // of any verdict but VALID

	Run     string       `json:"run"`
	Subject string       `json:"subject"`
	State   record.State `json:"state"`
	Reason  string       `json:"reason,omitzero"` // why a FAILED run failed
	Rules   string       `json:"rules"`
	Hops    uint64       `json:"hops"`
	Opened  time.Time    `json:"opened,omitzero"` // by the recorder's clock
	Ended   time.Time    `json:"ended,omitzero"`
	Solo    bool         `json:"solo"` // one person played every role

	// These are set for an evaluation.
	Terms   *score.Terms   `json:"terms,omitzero"`
	Results *score.Results `json:"counts,omitzero"`
	Denials int            `json:"denials,omitzero"`
	Cases   []score.Case   `json:"results"` // in red's order

	Verification *verifier.Report `json:"-"` // nil if Unverified
	Summary      Summary          `json:"-"` // nil unless the run's rules registered one
	// Details is the Summary, if that has a JSON form.
	Details json.Marshaler `json:"summary,omitzero"`
}

// A Summary is another kind of run's account of itself.
type Summary interface {
	// Step sees the freeze hop and each one after it. They may be anything at all.
	Step(*record.Hop)
	// Print writes a few lines for a terminal, with hostile text escaped.
	Print(io.Writer)
}

var summaries = map[string]func() Summary{}

// Register adds the summary of runs under these rules. Call it from an init function.
func Register(rules string, start func() Summary) { summaries[rules] = start }

// Read verifies a bundle and describes it, in one pass. A bad verdict is no error.
func Read(path string, options Options) (*Report, error) {
	g := &gatherer{options: options}
	reader, err := bundle.Open(path)
	_, malformed := errors.AsType[*bundle.FormatError](err)
	switch {
	case err == nil:
		defer reader.Close()
	case !malformed || options.Trust == nil:
		return nil, err
	}

	if options.Trust == nil {
		g.Verdict, g.Why = Unverified, "no trust file pins its log"
	} else if !malformed && options.IfPinned && !pins(options.Trust, reader.Checkpoint) {
		g.Verdict, g.Why = Unverified, "it is from a log that the trust file does not pin"
	}
	if g.Verdict == Unverified {
		err = g.readUnverified(reader)
	} else {
		err = g.verify(path)
	}
	if err != nil {
		return nil, err
	}
	if g.replay != nil && g.replay.Terms != nil {
		g.Terms, g.Results, g.Denials = g.replay.Terms, &g.replay.Results, g.replay.Denials
	}
	slices.SortStableFunc(g.Cases, func(a, b score.Case) int { return a.Index - b.Index })
	return &g.Report, nil
}

func pins(policy *trust.Policy, checkpoint []byte) bool {
	origin, _, _ := bytes.Cut(checkpoint, []byte("\n"))
	return slices.ContainsFunc(policy.Logs, func(l trust.Log) bool { return record.KeyName(l.VKey) == string(origin) })
}

type gatherer struct {
	Report
	options Options
	replay  *score.Replay
}

func (g *gatherer) verify(path string) (err error) {
	o := g.options
	g.Verification, err = verifier.VerifyFile(path, verifier.Options{Trust: o.Trust, AllowWithheld: o.AllowWithheld, Visit: g.visit})
	if err == nil {
		g.Verdict, g.Why = g.Verification.Verdict, g.Verification.Why()
	}
	return err
}

func (g *gatherer) readUnverified(reader *bundle.Reader) error {
	for {
		entry, err := reader.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return fmt.Errorf("after %d hops: %w", g.Hops, err)
		}
		g.visit(&entry.Hop)
	}
}

func (g *gatherer) visit(hop *record.Hop) {
	g.Hops++
	// The verifier is the judge of a hop out of place. Here it leaves the state as it was.
	before := g.State
	g.State, _ = lifecycle.Next(before, hop)
	switch moved := g.State != before; {
	case moved && g.State == record.Created:
		var setting lifecycle.Setting
		hop.Decode(lifecycle.ContentSetting, &setting)
		g.Run, g.Subject, g.Opened, g.Solo = hop.Leaf.Run.String(), hop.Leaf.Subject, hop.Body.Time, setting.Solo
	case moved && g.State == record.Frozen:
		g.freeze(hop)
	case moved && hop.Leaf.Class == record.ClassTerminal:
		reason, _ := hop.Content(lifecycle.ContentReason)
		g.Ended, g.Reason = hop.Body.Time, string(reason)
	case g.replay != nil:
		g.replay.Step(hop)
	}
	if g.Summary != nil {
		g.Summary.Step(hop)
	}
	if g.options.Hop != nil {
		g.options.Hop(hop)
	}
}

func (g *gatherer) freeze(hop *record.Hop) {
	rules, _ := hop.Content(lifecycle.ContentRules)
	g.Rules = string(rules)
	if start := summaries[g.Rules]; start != nil {
		g.Summary = start()
		g.Details, _ = g.Summary.(json.Marshaler)
	}
	if g.Rules == score.Rules {
		g.replay = score.NewReplay(hop, func(string, error) {})
		if g.replay.Case = g.options.Case; g.options.Cases {
			g.replay.Case = func(c score.Case) {
				if first := g.options.FirstCases; first == 0 || c.Index < first {
					g.Cases = append(g.Cases, c)
				}
			}
		}
	}
}
