package endpointrules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// An Alerts recomputes a review from its hops. It does not check the gate's
// decisions or anybody's signature: the replay of an agent's run does that.
type Alerts struct {
	Review
	// Lost says why the alerts could not be recomputed.
	Lost error

	l         *replay.Ledger
	set       Set
	approvers int
	engine    *Engine
	scored    bool // the events have ended
	claimed   int
	due       []*Isolation // not yet requested
	requested map[uint64]*Isolation
	unread    bool // the policy or a request is withheld, so nothing can be called left out
}

// newAlerts starts from the freeze hop.
func newAlerts(l *replay.Ledger, freeze *record.Hop) *Alerts {
	r := &Alerts{l: l, requested: map[uint64]*Isolation{}}
	err := freeze.Decode(ContentSet, &r.set)
	if err == nil {
		r.engine, err = newEngine(&r.set, l.Version)
		if err != nil {
			err = fmt.Errorf("the frozen rules are malformed: %w", err)
		}
	}
	r.follows(err)
	// A malformed policy is for the replay of the gate to find.
	if data, err := freeze.Content(agentrules.ContentPolicy); err != nil {
		r.approvers = 1
		r.unread = true
		l.Holds(replay.Approvals, err)
	} else if p, err := policy.Thaw(data); err == nil {
		r.approvers = len(p.Approvers)
	}
	return r
}

// follows reports whether the alerts can still be recomputed after err.
func (r *Alerts) follows(err error) bool {
	if err != nil {
		r.l.Holds(replay.Results, err)
		r.Lost = cmp.Or(r.Lost, err)
	}
	return r.Lost == nil
}

// Step takes each hop after the freeze.
func (r *Alerts) Step(hop *record.Hop) {
	b := &hop.Body
	if b.Kind != KindEvent && b.Kind != record.KindStart {
		r.score()
	}
	switch b.Kind {
	case KindEvent, KindAlert:
		if b.Decision != "" || b.Ref != 0 || r.contents(b) != 1 || b.Kind == KindEvent && r.scored {
			r.l.Holds(replay.Lifecycle, fmt.Errorf("hop %d (%s) has no place there in a review", hop.Leaf.Seq, b.Kind))
		} else if b.Kind == KindEvent {
			r.event(hop)
		} else {
			r.alert(hop)
		}
	case agentrules.KindRequest:
		r.request(hop)
	case agentrules.KindSettle, agentrules.KindResult:
		if i := r.requested[b.Ref]; i != nil {
			r.outcome(i, hop)
		}
	case agentrules.KindNote:
		r.note(hop)
	}
}

// contents counts a hop's content, without the hidden values that an event may have.
func (r *Alerts) contents(b *record.Body) int {
	count := 0
	for _, c := range b.Content {
		if r.l.Version < replay.V2 || b.Kind != KindEvent || !agentrules.IsHiddenValue(c) {
			count++
		}
	}
	return count
}

func (r *Alerts) event(hop *record.Hop) {
	r.Events++
	s := Sighting{hop.Leaf.Seq, new(Event)}
	if r.follows(hop.Decode(KindEvent, s.Event)) {
		if err := r.engine.Add(s); err != nil {
			r.follows(fmt.Errorf("hop %d: %w", s.Hop, err))
		}
	}
}

func (r *Alerts) score() {
	if !r.scored && r.Lost == nil {
		r.Alerts = r.engine.Alerts()
		r.Isolations, r.due = Isolations(r.Alerts, r.set.Isolate, r.approvers)
	}
	r.scored = true
}

func (r *Alerts) alert(hop *record.Hop) {
	place := r.claimed
	r.claimed++
	var claim Claim
	switch err := hop.Decode(KindAlert, &claim); {
	case err != nil:
		r.l.Holds(replay.Results, err)
	case r.Lost != nil:
	case place >= len(r.Alerts):
		r.l.Holds(replay.Results, fmt.Errorf("hop %d records an alert about %.64q that the rules do not raise", hop.Leaf.Seq, claim.User))
	case !reflect.DeepEqual(claim, r.Alerts[place].Claim()):
		r.l.Holds(replay.Results, fmt.Errorf("hop %d is not the alert that the rules raise there: %s", hop.Leaf.Seq, r.Alerts[place]))
	}
}

// String names the alert on one line, with the source's text quoted.
func (a *Alert) String() string {
	return fmt.Sprintf("%s for %.64q on %.64q, from hop %d", a.Severity, a.User, a.Host, a.Events[0].Hop)
}

// request lets a review look a link up, and ask for an isolation that is due. It may do nothing else.
func (r *Alerts) request(hop *record.Hop) {
	seq := hop.Leaf.Seq
	request, err := agentrules.ReadRequest(hop)
	if err != nil {
		r.unread = true
		r.l.Holds(replay.Approvals, err)
		return
	}
	var tool string
	if actions, _ := agentrules.Actions(r.l.Version, request); len(actions) == 1 && actions[0].Type == policy.TypeTool {
		tool = actions[0].Tool
	}
	switch {
	case tool == ToolSearch || tool == ToolFetch:
	case tool != ToolIsolate:
		r.l.Holds(replay.Approvals, fmt.Errorf("hop %d requests something that a review does not do", seq))
	case hop.Body.Decision != string(policy.Ask):
		r.l.Holds(replay.Approvals, fmt.Errorf("hop %d decides an isolation without asking an analyst", seq))
	case r.Lost == nil:
		at := slices.IndexFunc(r.due, func(i *Isolation) bool {
			expected, err := i.Request()
			return err == nil && bytes.Equal(expected.Body, request.Body)
		})
		if at < 0 {
			r.l.Holds(replay.Approvals, fmt.Errorf("hop %d asks for an isolation that no alert calls for in those words", seq))
			return
		}
		r.requested[seq] = r.due[at]
		r.due[at].Status = Waiting
		r.due = slices.Delete(r.due, at, at+1)
	}
}

func (r *Alerts) outcome(i *Isolation, hop *record.Hop) {
	switch b := &hop.Body; {
	case b.Kind == agentrules.KindResult:
		reply, err := hop.Content(agentrules.ContentReply)
		if err == nil && string(reply) != Simulated {
			err = fmt.Errorf("hop %d does not say that the isolation was simulated", hop.Leaf.Seq)
		}
		if err != nil {
			r.l.Holds(replay.Results, err)
		} else if i.Status == Approved {
			i.Status = Isolated
		}
	case b.Decision == string(policy.Allow):
		i.Status = Approved
	default:
		var ruling agentrules.Ruling
		hop.Decode(agentrules.ContentRuling, &ruling) // only for people
		i.Status, i.Why = Refused, ruling.Reason
	}
}

// note gathers what is only shown, so a note that cannot be read is passed over.
func (r *Alerts) note(hop *record.Hop) {
	var link Link
	var advice Advice
	if hop.Decode(ContentLink, &link) == nil {
		r.Links = append(r.Links, link)
	}
	if hop.Decode(ContentAdvice, &advice) == nil {
		advice.Odd = slices.DeleteFunc(advice.Odd, func(o Oddity) bool { return o.Event.Event == nil })
		r.Advice = &advice
	}
}

// Sealed checks that the review left nothing out.
func (r *Alerts) Sealed() {
	r.score()
	if r.Lost != nil {
		if _, withheld := errors.AsType[*record.WithheldError](r.Lost); withheld && r.approvers > 0 {
			r.l.Holds(replay.Approvals, r.Lost)
		}
		return
	}
	if r.claimed < len(r.Alerts) {
		r.l.Holds(replay.Results, fmt.Errorf("the review records %d of the %d alerts that the rules raise; the last is %s",
			r.claimed, len(r.Alerts), r.Alerts[len(r.Alerts)-1]))
	}
	if len(r.due) > 0 && !r.unread {
		r.l.Holds(replay.Approvals, fmt.Errorf("the review names an approver, and never asked about %.64q", r.due[0].User))
	}
}
