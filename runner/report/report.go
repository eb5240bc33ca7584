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
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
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
	Case func(evalrules.Case)
	// Samples is how many of a harness's samples to gather.
	Samples int
	// Actions and Conversation gather those of a run through the gate, which also takes memory in proportion.
	Actions, Conversation bool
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
	Terms   *evalrules.Terms   `json:"terms,omitzero"`
	Results *evalrules.Results `json:"counts,omitzero"`
	Denials int                `json:"denials,omitzero"`
	Cases   []evalrules.Case   `json:"results"`           // in red's order
	Parties map[string]string  `json:"parties,omitempty"` // by role: the defence, or a party's command
	Pack    *evalrules.Pack    `json:"pack,omitzero"`
	Parts   []record.RunID     `json:"parts,omitzero"` // in order, if several bundles are shown as one

	// These are set for a harness's run. MoreSamples counts those that were not gathered.
	Scores      []harnessrules.Score  `json:"scores,omitzero"`
	Harness     *harnessrules.Summary `json:"-"`
	Samples     []Sample              `json:"samples,omitzero"`
	MoreSamples int                   `json:"-"`

	// Usage counts the tokens of the model, in an evaluation or an agent's run.
	Usage *transcript.Usage `json:"usage,omitzero"`
	// These are set for a run through the gate, if the options ask for them.
	Actions      []Action      `json:"actions,omitzero"`
	Conversation *Conversation `json:"transcript,omitzero"`

	Verification *verifier.Report `json:"-"` // nil if Unverified
	Summary      Summary          `json:"-"` // nil for a kind of run that has none
	// Details is the Summary, if that has a JSON form.
	Details json.Marshaler `json:"summary,omitzero"`

	scoring  *evalrules.Scoring
	heldBack heldBack
	command  string // a harness's
}

// A Summary is another kind of run's account of itself.
type Summary interface {
	// Print writes a few lines for a terminal, with hostile text escaped.
	Print(io.Writer)
}

// Read verifies a bundle and describes it, in one pass. A bad verdict is no error.
func Read(path string, options Options) (*Report, error) {
	reader, err := bundle.Open(path)
	_, malformed := errors.AsType[*bundle.FormatError](err)
	switch {
	case err == nil:
		defer reader.Close()
	case !malformed || options.Trust == nil:
		return nil, err
	}

	g := newGatherer(options, reader)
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
	g.sumUp()
	slices.SortStableFunc(g.Cases, func(a, b evalrules.Case) int { return a.Index - b.Index })
	return &g.Report, nil
}

func originOf(checkpoint []byte) string {
	origin, _, _ := bytes.Cut(checkpoint, []byte("\n"))
	return string(origin)
}

func pins(policy *trust.Policy, checkpoint []byte) bool {
	origin := originOf(checkpoint)
	return slices.ContainsFunc(policy.Logs, func(l trust.Log) bool { return record.KeyName(l.VKey) == origin })
}

type gatherer struct {
	Report
	options Options
	// recomputed comes from the one replay of the run: the verifier's, if there is a pin.
	recomputed   rules.Summary
	agent        agentSummary
	corpus       Corpus
	describer    rules.Describer
	actions      actionList
	conversation conversationReader
	task         harnessrules.Task // whose samples are coming
}

func newGatherer(options Options, reader *bundle.Reader) *gatherer {
	return &gatherer{
		options: options,
		actions: actionList{actions: []Action{}, byHop: map[uint64]int{}},
		conversation: conversationReader{
			content: contentOf(reader),
			history: history{shown: map[digest]int{}, withCalls: map[digest]bool{}},
			files:   fileReader{versions: map[string]fileVersion{}},
			pending: map[uint64]*exchange{},
		},
	}
}

func (g *gatherer) verify(path string) error {
	verification, err := verifier.VerifyFile(path, verifier.Options{
		Trust:         g.options.Trust,
		AllowWithheld: g.options.AllowWithheld,
		Visit:         g.visit,
		Observers:     g.observers(),
	})
	if err != nil {
		return err
	}
	g.Verification = verification
	g.Verdict = verification.Verdict
	g.Why = verification.Why()
	g.recomputed = verification.Summary
	return nil
}

// readUnverified replays a bundle that no pin covers, and drops what the replay finds wrong.
func (g *gatherer) readUnverified(reader *bundle.Reader) error {
	ledger := &replay.Ledger{OpenBlob: reader.Blob}
	var run *rules.Run
	for {
		entry, err := reader.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return fmt.Errorf("after %d hops: %w", g.Hops, err)
		}
		hop, before := &entry.Hop, g.State
		g.visit(hop)
		switch {
		case before == record.Created && g.State == record.Frozen:
			ledger.Origin, ledger.Run = originOf(reader.Checkpoint), hop.Leaf.Run
			// Unknown rules leave the run without a replay, and its hops can still be listed.
			run, _ = rules.Start(ledger, hop, g.observers())
		case run != nil && !record.Ended(before):
			run.Step(hop)
		}
		if run != nil {
			g.recomputed = run.Summary
		}
	}
}

func (g *gatherer) observers() rules.Observers {
	if !g.options.Cases {
		return rules.Observers{Case: g.options.Case}
	}
	return rules.Observers{Case: func(c evalrules.Case) {
		if first := g.options.FirstCases; first == 0 || c.Index < first {
			g.Cases = append(g.Cases, c)
		}
	}}
}

func (r *Report) setResults(terms *evalrules.Terms, results *evalrules.Results) {
	r.Terms, r.Results = terms, results
	r.Pack = terms.Pack
	r.Usage = &transcript.Usage{Input: results.Usage.InputTokens, Output: results.Usage.OutputTokens}
}

// sumUp chooses the summary that suits the kind of run.
func (g *gatherer) sumUp() {
	switch found := g.recomputed; {
	case found.Evaluation != nil && found.Evaluation.Terms != nil:
		g.scoring = found.Evaluation
		g.setResults(found.Evaluation.Terms, &found.Evaluation.Results)
		g.Denials = found.Evaluation.Denials
	case found.Corpus != nil:
		g.Summary = &g.corpus
	case found.Endpoint != nil:
		g.Summary = &Review{found.Endpoint}
	case found.Agent != nil:
		g.agent.Summary = found.Agent
		g.Summary = &g.agent
	}
	if g.recomputed.Harness != nil {
		g.Harness = g.recomputed.Harness
		g.command = g.agent.command
		g.Scores = append([]harnessrules.Score{}, g.Harness.Scores...)
	}
	g.Details, _ = g.Summary.(json.Marshaler)
	if g.recomputed.Agent == nil {
		return
	}
	g.Usage = &g.recomputed.Agent.Usage
	if g.options.Actions {
		g.Actions = g.actions.actions
	}
	if g.options.Conversation {
		found := g.conversation.Conversation
		found.Files = g.conversation.files.files
		found.IgnoredFiles = g.conversation.files.ignored
		g.Conversation = &found
	}
}

func usesGate(name string) bool {
	return slices.Contains([]string{"agent", "corpus", "endpoint", "harness"}, rules.Kind(name))
}

func (g *gatherer) visit(hop *record.Hop) {
	g.Hops++
	// The verifier is the judge of a hop out of place. Here it leaves the state as it was.
	before := g.State
	g.State, _ = record.NextState(before, hop)
	switch moved := g.State != before; {
	case moved && g.State == record.Created:
		g.Run, g.Subject = hop.Leaf.Run.String(), hop.Leaf.Subject
		g.Opened = hop.Body.Time
		// A setting that cannot be read never makes a run look better than it is.
		var setting record.Setting
		g.Solo = hop.Decode(record.ContentSetting, &setting) != nil || setting.Solo
	case moved && g.State == record.Frozen:
		name, _ := hop.Content(record.ContentRules)
		g.Rules = string(name)
		if rules.Kind(g.Rules) == "evaluation" {
			g.Parties = ReadParties(hop)
		}
	case moved && hop.Leaf.Class == record.ClassTerminal:
		reason, _ := hop.Content(record.ContentReason)
		g.Ended, g.Reason = hop.Body.Time, string(reason)
	}
	switch rules.Kind(g.Rules) {
	case "agent":
		g.agent.step(hop)
	case "harness":
		g.agent.step(hop)
		g.gatherSamples(hop)
	case "corpus":
		g.corpus.Step(hop)
	}
	// Describing a request means parsing it again, so it is done only where it is needed.
	wanted := (g.options.Actions || g.options.Conversation) && usesGate(g.Rules)
	if wanted || hop.Body.Kind == record.KindFreeze || mayHoldBack(hop) {
		about := g.describer.Describe(hop)
		g.heldBack.step(hop, about)
		if wanted && g.options.Actions {
			g.actions.step(hop, about)
		}
		if wanted && g.options.Conversation {
			g.conversation.step(hop, about)
		}
	}
	if g.options.Hop != nil {
		g.options.Hop(hop)
	}
}
