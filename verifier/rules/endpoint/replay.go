package endpointrules

import (
	"fmt"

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
	return &Replay{l: l, Gate: agentrules.NewReplay(l, freeze), Alerts: newAlerts(l, freeze)}
}

func (r *Replay) Step(hop *record.Hop) {
	r.Alerts.Step(hop)
	switch hop.Body.Kind {
	case KindEvent:
		r.Gate.Secrets.Count(r.l, hop)
	case KindAlert:
	default:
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
	r.l.Claim = replay.Claim{Tested: text.Count(found.Events, "endpoint event") + ", under frozen rules"}
	if ending == record.Sealed && r.Alerts.Lost == nil {
		figures := Figures{Events: found.Events, Alerts: len(found.Alerts)}
		for _, alert := range found.Alerts {
			if alert.Severity == High {
				figures.High++
			}
		}
		r.l.Claim.Figures = figures
		r.l.Claim.Result = fmt.Sprintf("%s, %d of them HIGH", text.Count(figures.Alerts, "alert"), figures.High)
	}
}

// Figures are what a review's claim states.
type Figures struct {
	Events uint64 `json:"events"`
	Alerts int    `json:"alerts"`
	High   int    `json:"high"`
}
