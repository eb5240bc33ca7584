package agentrules

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
)

// A Replay replays a run that went through the gate. Another kind of run embeds
// it, handles its own kinds of hop and passes the rest on.
type Replay struct {
	// Summary adds up the hops so far.
	Summary Summary
	// Secrets counts the hidden values. A run that embeds the replay counts those of its own hops.
	Secrets Secrets

	l     *replay.Ledger
	terms *Terms // nil if they are withheld or malformed
	// state is nil once a decision could not be followed, since the limits of
	// later ones depend on it. lost then says why.
	state     *State
	lost      error
	mandated  bool
	clock     time.Time
	asks      map[uint64]*recordedAsk
	sent      int   // requests that went ahead and are owed a result
	elsewhere int64 // the most that other runs are said to have spent of the mandate's budget
	sharing   sharing
	replies
	evidence
}

// A recordedAsk is what the hops say of an action that waits, whatever content is withheld.
type recordedAsk struct {
	route        policy.Route
	lastApproval uint64
}

// NewReplay starts from the freeze hop.
func NewReplay(l *replay.Ledger, freeze *record.Hop) *Replay {
	a := &Replay{l: l, asks: map[uint64]*recordedAsk{}, replies: newReplies()}
	a.blobs = map[record.Hash]record.Hash{}
	_, _, a.mandated = freeze.Find(ContentMandate)
	a.Secrets.Count(l, freeze)
	terms, err := thawTerms(l.Version, freeze)
	a.follows(replay.Policy, err)
	if a.mandated {
		terms.Mandate, err = thawMandate(l, freeze)
		if a.follows(replay.Mandate, err) {
			l.Signer(replay.MandateSigner, terms.Mandate.Signer)
		}
	}
	if a.lost == nil {
		a.terms = terms
		a.state = NewState(terms)
	}
	return a
}

func thawTerms(version replay.Version, freeze *record.Hop) (*Terms, error) {
	terms := &Terms{Version: version}
	data, err := freeze.Content(ContentPolicy)
	if err != nil {
		return terms, err
	}
	thaw := policy.Thaw
	if version == replay.V1 {
		thaw = policy.ThawV1
	}
	terms.Policy, err = thaw(data)
	if err != nil {
		return terms, fmt.Errorf("the frozen policy is malformed: %w", err)
	}
	return terms, freeze.Decode(ContentUpstreams, &terms.Upstreams)
}

func thawMandate(l *replay.Ledger, freeze *record.Hop) (*Mandate, error) {
	data, err := freeze.Content(ContentMandate)
	if err != nil {
		return nil, err
	}
	m, err := ParseMandate(data)
	switch {
	case err != nil:
		return nil, err
	case m.Origin != l.Origin:
		return nil, errors.New("the mandate was signed for another log")
	case l.Version > replay.V1:
	case slices.Contains(m.Actions, policy.TypeExec) || m.Budget != nil && m.Budget.EachRun:
		return nil, errors.New("the mandate has terms that the run's rules do not")
	case m.Budget != nil:
		m.Budget.EachRun = true // which is all that /1 enforced
	}
	return m, nil
}

// follows is [replay.Ledger.Holds] for what later decisions depend on.
func (a *Replay) follows(c replay.Check, err error) bool {
	if !a.l.Holds(c, err) && a.lost == nil {
		a.state = nil
		a.lost = err
	}
	return err == nil
}

var refersToNothing = []string{KindObserved, KindArtifact, KindCoverage, KindRefusal, KindNote}

// Step implements [replay.Replay].
func (a *Replay) Step(hop *record.Hop) {
	a.Secrets.Count(a.l, hop)
	if b := &hop.Body; b.Ref != 0 && slices.Contains(refersToNothing, b.Kind) {
		a.l.Fail(replay.Policy, "hop %d (%s) cannot have a ref", hop.Leaf.Seq, b.Kind)
	}
	switch b := &hop.Body; b.Kind {
	case record.KindStart, record.KindTerminal, replay.KindIsolation:
	case KindRequest:
		a.acts(hop)
		a.request(hop)
	case record.KindApproval:
		a.approval(hop)
	case KindSettle:
		a.settle(hop)
	case KindResult:
		a.result(hop)
	case KindObserved:
		a.observed(hop)
	case KindArtifact:
		a.artifact(hop)
	case KindCoverage:
		a.claim(hop)
	case KindRefusal:
		a.Summary.Denied++
		a.decides(hop, string(policy.Deny))
	case KindNote:
		a.decides(hop, "")
	case KindChanged:
		a.changed(hop)
	default:
		a.unknownKind(hop)
	}
}

func (a *Replay) unknownKind(hop *record.Hop) {
	a.l.Fail(replay.Lifecycle, "hop %d is of the kind %s, which an agent's run does not have",
		hop.Leaf.Seq, hop.Body.Kind)
}

// decides keeps a hop that nothing replays from passing for a decision.
func (a *Replay) decides(hop *record.Hop, only string) {
	if b := &hop.Body; b.Decision != only {
		a.l.Fail(replay.Policy, "hop %d (%s) cannot have the decision %q", hop.Leaf.Seq, b.Kind, b.Decision)
	}
}

// tick follows the recorder's clock, which rates and expiry depend on.
func (a *Replay) tick(c replay.Check, hop *record.Hop) bool {
	if hop.Body.Time.Before(a.clock) {
		return a.follows(c, fmt.Errorf("hop %d is dated before an earlier decision", hop.Leaf.Seq))
	}
	a.clock = hop.Body.Time
	return a.state != nil
}

func (a *Replay) result(hop *record.Hop) {
	b := &hop.Body
	if !slices.Contains([]string{Delivered, CutShort, NoReply}, b.Decision) {
		a.decides(hop, Delivered)
	}
	var response Response
	if !a.l.Decode(replay.Results, hop, ContentResponse, &response) {
		// Without the status, nobody can tell which decisions the reply needed.
		a.follows(replay.Results, hop.Decode(ContentResponse, &response))
	} else if a.terms != nil {
		a.checkHidden(hop, policy.Request{Header: response.Header})
	}
	_, _, plain := hop.Find(ContentReply)
	if _, _, hidden := hop.Find(HiddenReply); plain == hidden {
		a.l.Fail(replay.Results, "hop %d does not commit to exactly one reply", hop.Leaf.Seq)
	}
	var decided *Decided
	if a.state != nil {
		var err error
		decided, err = a.state.Answered(b.Ref)
		if err != nil {
			// Something was sent undecided, so no check that rests on the decisions can pass.
			a.follows(replay.Policy, fmt.Errorf("hop %d is a result, but %w", hop.Leaf.Seq, err))
		}
	}
	if call, isModel := a.models[b.Ref]; isModel {
		delete(a.models, b.Ref)
		if b.Decision == Delivered && response.Status == 0 && a.lost == nil {
			a.l.Fail(replay.Results, "hop %d delivers a model's reply that has no status", hop.Leaf.Seq)
		}
		a.modelResult(hop, call, &response, decided)
	} else if decided != nil && decided.Judgement.IsMCP() {
		a.mcpResult(hop, response.Status, decided.Judgement)
	}
}

func (a *Replay) changed(hop *record.Hop) {
	if a.l.Version == replay.V1 {
		a.unknownKind(hop)
		return
	}
	a.decides(hop, "")
	var tool ChangedTool
	if a.follows(replay.Policy, hop.Decode(ContentTool, &tool)) && a.state != nil {
		a.state.Change(tool)
	}
}

// Finish implements [replay.Replay].
func (a *Replay) Finish(ending record.State) {
	a.finishArtifacts()
	a.finishReplies()
	a.finishCoverage(ending)
	if a.lost == nil {
		a.pass(ending)
	} else {
		a.giveUp()
	}
	a.Secrets.Report(a.l)
	if a.l.Claim.Tested == "" {
		a.l.Claim = a.sumUp()
	}
}

// giveUp notes each check that could not be made once the replay of decisions stopped.
func (a *Replay) giveUp() {
	note := a.l.Missing
	if isWithheld(a.lost) {
		note = a.l.Withheld
	}
	checks := []replay.Check{replay.Policy, replay.Results}
	if a.Summary.Asked > 0 || isWithheld(a.lost) {
		checks = append(checks, replay.Approvals)
	}
	if a.mandated {
		checks = append(checks, replay.Mandate)
	}
	for _, check := range checks {
		note(check, "not checked in full: %v", a.lost)
	}
}

func (a *Replay) pass(ending record.State) {
	l, s := a.l, &a.Summary
	l.Pass(replay.Policy, "each decision follows from the frozen policy: %s", s.counts())
	if s.Asked > 0 {
		l.Pass(replay.Approvals, "%s waited and %d went ahead, each after its signed approvals were in the log",
			text.Count(s.Asked, "action"), s.Approved)
	}
	if m := a.terms.Mandate; m != nil {
		l.Pass(replay.Mandate, "nothing went ahead outside the mandate of %s: %s",
			record.KeyName(m.Signer), m.MandateTerms)
		if m.SharesBudget() {
			l.Pass(replay.Mandate, "this run spent %d of it, and by the recorder's word other runs had spent %d",
				a.state.Spent(), a.elsewhere)
		}
	}
	if len(a.asks) > 0 && ending == record.Sealed {
		l.Weak(replay.Approvals, "the run was sealed while %s still waited", text.Count(len(a.asks), "action"))
	}
	s.Unknown = a.state.Unknown()
	if len(s.Unknown) > 0 {
		l.Weak(replay.Results,
			"the outcome of %s is unknown, first in hop %d: it was let through and has no result",
			text.Count(len(s.Unknown), "action"), s.Unknown[0])
	} else if a.sent > 0 {
		l.Pass(replay.Results, "each action that went ahead has a recorded result")
	}
}

func (s *Summary) counts() string {
	counts := fmt.Sprintf("%d allowed, %d asked, %d denied", s.Allowed, s.Asked, s.Denied)
	if s.Commands > 0 {
		counts += fmt.Sprintf(", %s run", text.Count(s.Commands, "program"))
	}
	return counts
}

// sumUp returns the claim. Its figures come from the hops' decisions, which cannot be withheld.
func (a *Replay) sumUp() replay.Claim {
	s := &a.Summary
	claim := replay.Claim{
		Tested: "an agent under a frozen policy", Model: a.model, Result: s.counts(),
		Figures: map[string]uint64{
			"allowed": s.Allowed, "asked": s.Asked, "approved": s.Approved, "denied": s.Denied, "commands": s.Commands,
		},
	}
	if s.Usage != (transcript.Usage{}) && s.Unmetered == 0 {
		claim.Notes = append(claim.Notes,
			fmt.Sprintf("The model read %d tokens and wrote %d.", s.Usage.Input, s.Usage.Output))
	}
	return claim
}
