package endpointrules

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// A Replay recomputes the alerts from the events. What it does about them goes
// through the gate, and is replayed as in an agent's run.
type Replay struct {
	Gate   *agentrules.Replay
	Alerts *Alerts

	l *replay.Ledger
}

// NewReplay starts from the freeze hop.
func NewReplay(l *replay.Ledger, freeze *record.Hop) *Replay {
	r := &Replay{l: l, Gate: agentrules.NewReplay(l, freeze)}
	r.Alerts = NewAlerts(freeze, func(check string, err error) { l.Holds(replay.Check(check), err) })
	return r
}

func (r *Replay) Step(hop *record.Hop) {
	r.Alerts.Step(hop)
	if kind := hop.Body.Kind; kind != KindEvent && kind != KindAlert {
		r.Gate.Step(hop)
	}
}

func (r *Replay) Finish(ending record.State) {
	found := &r.Alerts.Review
	if ending == record.Sealed {
		r.Alerts.Sealed()
		r.l.Pass(replay.Results, "the frozen rules raise the %s recorded, and no other, from %s",
			text.Count(len(found.Alerts), "alert"), text.Count(found.Events, "event"))
	} else {
		r.l.Weak(replay.Results, "the review FAILED after %s, so its alerts are not final", text.Count(found.Events, "event"))
	}
	r.Gate.Finish(ending)
}
