package agentrules

import (
	"errors"
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// count adds a request to the summary, from its hop's body alone.
func (a *Replay) count(hop *record.Hop) {
	s, route := &a.Summary, policy.Route(hop.Body.To)
	switch policy.Decision(hop.Body.Decision) {
	case policy.Allow:
		if route != policy.RouteExec {
			s.Allowed++
		}
		a.wentAhead(route)
	case policy.Ask:
		s.Asked++
		a.asks[hop.Leaf.Seq] = &recordedAsk{route: route}
	case policy.Deny:
		s.Denied++
	default:
		a.decides(hop, string(policy.Deny))
	}
}

func (a *Replay) wentAhead(route policy.Route) {
	if route == policy.RouteExec {
		a.Summary.Commands++
	} else if route.HasResult() {
		a.sent++
	}
}

func (a *Replay) request(hop *record.Hop) {
	a.checkShared(hop)
	a.count(hop)
	r, err := ReadRequest(hop)
	if hop.Body.To == string(policy.RouteModel) && hop.Body.Decision != string(policy.Deny) {
		a.awaitModel(hop.Leaf.Seq, r)
	}
	if !a.follows(replay.Policy, err) || a.terms == nil {
		return
	}
	a.checkHidden(hop, *r)
	var ruling Ruling
	if !a.follows(replay.Policy, hop.Decode(ContentRuling, &ruling)) || !a.tick(replay.Policy, hop) {
		return
	}
	judgement, err := a.judge(hop, r, ruling)
	if !a.follows(replay.Policy, errors.Join(err, a.checkRoute(hop, r), a.checkUpload(hop, r))) {
		return
	}
	decided := a.charge(hop, a.state.Decide(judgement, hop.Body.Time), ruling)
	switch {
	case string(decided.Decision) != hop.Body.Decision || decided.Rule != ruling.Rule:
		a.contradict(hop, ruling, decided)
	case decided.Decision == policy.Allow:
		a.state.Sent(hop.Leaf.Seq, decided)
		a.underMandate(hop)
	case decided.Decision == policy.Ask:
		a.wait(hop, decided)
	}
}

// judge judges a request with the inputs that its hop records.
func (a *Replay) judge(hop *record.Hop, r *policy.Request, ruling Ruling) (Judgement, error) {
	seq := hop.Leaf.Seq
	var err error
	advise := func([]*policy.Action) (advice policy.Advice) {
		if a.terms.Policy.ReadsAdvice() {
			err = hop.Decode(ContentAdvice, &advice)
		}
		return advice
	}
	_, j := a.terms.Judge(r, advise)
	j.Ref = hop.Body.Ref
	j.SpentElsewhere = ruling.SpentElsewhere
	a.elsewhere = max(a.elsewhere, ruling.SpentElsewhere)
	tightened := ruling.Unhidden.Denied != "" || ruling.Unhidden.Rules != nil
	switch {
	case ruling.SpentElsewhere < 0 || ruling.SpentElsewhere > 0 && !a.terms.Mandate.SharesBudget():
		return j, fmt.Errorf("hop %d counts other runs against a budget that they do not share", seq)
	case tightened && (a.l.Version == replay.V1 || !hides(hop)):
		return j, fmt.Errorf("hop %d rests its decision on a hidden value, and hides none", seq)
	case a.l.Version == replay.V1:
		return j, err
	}
	j = a.terms.Tighten(j, ruling.Unhidden)
	if restored, ok := withDisclosed(hop, r); ok && disclosesAll(hop) {
		// A value comes back without its escapes, which alone can make the request malformed.
		_, real := a.terms.Judge(restored, advise)
		if real.policy.Decision.Stricter(j.policy.Decision) && real.policy.Rule != policy.ByMalformed {
			return j, fmt.Errorf("with its disclosed values, action %d gets %s by %q",
				seq, real.policy.Decision, real.policy.Rule)
		}
	}
	return j, err
}

func disclosesAll(hop *record.Hop) bool {
	return !slices.ContainsFunc(hop.Openings, func(o record.Opening) bool { return o.Form == record.Withheld })
}

// checkUpload makes sure that a body which no rule read is at least in the record.
func (a *Replay) checkUpload(hop *record.Hop, r *policy.Request) error {
	_, opening, recorded := hop.Find(ContentUpload)
	switch {
	case r.Upload == 0 && (!recorded || a.l.Version == replay.V1):
		return nil
	case a.l.Version == replay.V1 || !recorded || r.Upload <= policy.MaxBody:
	case opening.Form == record.Withheld || hides(hop) || opening.Size == r.Upload:
		return nil
	}
	return fmt.Errorf("hop %d does not hold an upload of the size that its request gives", hop.Leaf.Seq)
}

// contradict reports a recorded decision that the replay does not reach.
func (a *Replay) contradict(hop *record.Hop, ruling Ruling, decided Decided) {
	seq, recorded := hop.Leaf.Seq, policy.Decision(hop.Body.Decision)
	check := replay.Policy
	if decided.Rule == ByMandate {
		check = replay.Mandate
	} else if decided.Decision == policy.Ask && recorded == policy.Allow {
		a.l.Fail(replay.Approvals, "action %d needed an approval and went ahead without one", seq)
	}
	a.follows(check, fmt.Errorf("action %d is recorded as %s by %.64q, but replays as %s by %q: %s",
		seq, recorded, ruling.Rule, decided.Decision, decided.Rule, decided.Reason))
}

// underMandate holds a hop that lets an action go against the witnesses' dates.
func (a *Replay) underMandate(hop *record.Hop) {
	if m := a.terms.Mandate; m != nil {
		a.l.BeforeExpiry(replay.Mandate, hop, m.Expires, "the mandate")
	}
}

// wait derives what the approvers must sign, and opens their poll.
func (a *Replay) wait(hop *record.Hop, decided Decided) {
	opening := func(name string) Opening {
		_, o, _ := hop.Find(name)
		return Opening{Nonce: o.Nonce, Data: o.Data}
	}
	pending := PendingRequest{
		Version: a.l.Version, HeadOpening: opening(ContentRequest), BodyOpening: opening(ContentBody),
		Statement: Statement{
			Origin: a.l.Origin, Run: a.l.Run, Seq: hop.Leaf.Seq,
			Expires: expiry(hop.Body.Time, a.terms.Policy.ApprovalTimeout()),
		},
	}
	if a.follows(replay.Approvals, pending.derive()) {
		a.state.Wait(pending.Statement, decided)
	}
}

func (a *Replay) approval(hop *record.Hop) {
	b := &hop.Body
	ask := a.asks[b.Ref]
	if ask == nil {
		a.l.Fail(replay.Approvals, "hop %d, an approval of action %d: %v", hop.Leaf.Seq, b.Ref, errNotWaiting)
		return
	}
	var signed Approval
	if !a.follows(replay.Approvals, hop.Decode(ContentApproval, &signed)) || !a.tick(replay.Approvals, hop) {
		return
	}
	err := a.state.Approve(b.Ref, signed, b.Time)
	if err == nil && b.Decision != string(signed.Answer) {
		err = fmt.Errorf("it is recorded as %q, and signed as %s", b.Decision, signed.Answer)
	}
	if err != nil {
		a.l.Fail(replay.Approvals, "hop %d, an approval of action %d: %v", hop.Leaf.Seq, b.Ref, err)
		return
	}
	ask.lastApproval = hop.Leaf.Seq
	a.l.Signer(replay.Approver, signed.Approver)
	if signed.Answer == Grant {
		a.l.BeforeExpiry(replay.Approvals, hop, signed.Statement.Expiry(), "the approval")
	}
}

func (a *Replay) settle(hop *record.Hop) {
	b := &hop.Body
	ask, decision := a.asks[b.Ref], policy.Decision(b.Decision)
	delete(a.asks, b.Ref)
	check, err := replay.Approvals, error(nil)
	switch {
	case ask == nil:
		err = errNotWaiting
	case decision == policy.Deny:
		a.Summary.Denied++
		a.dropHeld(b.Ref)
		if a.tick(replay.Approvals, hop) {
			a.confirmEntry(hop, policy.Entry{Kind: policy.EntryRefund, Charges: a.state.Held(b.Ref)})
			err = a.state.Withdraw(b.Ref)
		}
	case decision == policy.Allow:
		a.Summary.Approved++
		a.wentAhead(ask.route)
		delete(a.heldText, b.Ref)
		if a.tick(replay.Approvals, hop) {
			check, err = a.release(hop, ask)
		}
	default:
		err = errors.New("its decision is neither allow nor deny")
	}
	var ruling Ruling
	if a.follows(replay.Approvals, hop.Decode(ContentRuling, &ruling)) && err == nil && a.l.Version > replay.V1 &&
		ruling.Rule != ByApproval && (ruling.Rule != ByMandate || !a.mandated || decision != policy.Deny) {
		err = fmt.Errorf("it names %.64q as its ground", ruling.Rule)
	}
	if err != nil {
		a.follows(check, fmt.Errorf("hop %d settles action %d as %s, but %w", hop.Leaf.Seq, b.Ref, b.Decision, err))
	}
}

// release lets an approved action go, or returns the check that it fails.
func (a *Replay) release(hop *record.Hop, ask *recordedAsk) (replay.Check, error) {
	b := &hop.Body
	rule, err := a.state.Release(b.Ref, b.Time)
	switch {
	case rule == ByMandate:
		return replay.Mandate, err
	case err != nil:
		return replay.Approvals, err
	case b.Awaited == nil || b.Awaited.Seq != ask.lastApproval:
		// The verifier has checked that a cited checkpoint holds the cited hop.
		return replay.Approvals, fmt.Errorf("it cites no checkpoint that holds the approval in hop %d",
			ask.lastApproval)
	}
	a.underMandate(hop)
	return replay.Approvals, nil
}
