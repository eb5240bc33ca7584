package replay

import (
	"example.com/hoplog/log/record"
	endpoint "example.com/hoplog/runner/endpoint/rules"
)

func init() {
	register(endpoint.Name, func(l *Ledger, freeze *record.Hop) Replay {
		return &review{l, newAgent(l, freeze), endpoint.NewReplay(freeze, func(check string, err error) { l.Holds(Check(check), err) })}
	})
}

// A review recomputes the alerts from the events. What it does about them goes
// through the gate, and is replayed as in an agent's run.
type review struct {
	l      *Ledger
	gate   *agent
	alerts *endpoint.Replay
}

func (r *review) Step(hop *record.Hop) {
	r.alerts.Step(hop)
	if kind := hop.Body.Kind; kind != endpoint.KindEvent && kind != endpoint.KindAlert {
		r.gate.Step(hop)
	}
}

func (r *review) Finish(ending record.State) {
	found := &r.alerts.Review
	if ending == record.Sealed {
		r.alerts.Sealed()
		r.l.Pass(Results, "the frozen rules raise the %s recorded, and no other, from %s",
			Count(len(found.Alerts), "alert"), Count(found.Events, "event"))
	} else {
		r.l.Weak(Results, "the review FAILED after %s, so its alerts are not final", Count(found.Events, "event"))
	}
	r.gate.Finish(ending)
	r.l.Summary = found
}
