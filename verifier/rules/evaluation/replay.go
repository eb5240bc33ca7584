package evalrules

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/replay"
)

// A Replay adds to the scoring rules what they cannot see: that each
// party was measured, and was the one that the freeze names.
type Replay struct {
	Scoring *Scoring

	l *replay.Ledger
}

// NewReplay starts from the freeze hop. It calls onCase, unless that is nil, at each outcome.
func NewReplay(l *replay.Ledger, freeze *record.Hop, onCase func(Case)) *Replay {
	scoring := NewScoring(freeze, func(check string, err error) { l.Holds(replay.Check(check), err) })
	scoring.Case = onCase
	return &Replay{Scoring: scoring, l: l}
}

func (e *Replay) Step(hop *record.Hop) {
	if e.Scoring.Step(hop); e.Scoring.Terms == nil {
		return
	}
	role := hop.Body.From
	party, ok := e.Scoring.Terms.Party(role)
	from, _ := Route(hop.Body.Kind)
	switch {
	case !ok:
	case hop.Body.Kind == replay.KindIsolation:
		e.identify(hop, party)
	case role == from:
		e.l.Sandboxed(hop, role)
	}
}

func (e *Replay) identify(hop *record.Hop, party Party) {
	var report isolation.Report
	if !e.l.Decode(replay.Commitments, hop, "findings", &report) {
		return
	}
	// The model's weights are the one mount that a digest in the freeze can cover.
	mounts := len(report.Mounts)
	if hop.Body.From == Target && e.Scoring.Terms.Weights != "" {
		mounts--
	}
	switch role, seq := hop.Body.From, hop.Leaf.Seq; {
	case (party.Kind == Outside) != (report.Kind == isolation.Outside().Kind):
		e.l.Fail(replay.Commitments, "hop %d and the freeze disagree on whether %s is outside", seq, role)
	case party.Image != "" && party.Image != report.ImageDigest:
		e.l.Fail(replay.Commitments, "hop %d: %s ran in another image than the frozen one", seq, role)
	case !party.Host && (report.HostSystem || mounts > 0):
		e.l.Fail(replay.Commitments, "hop %d: %s had files of the host, of which the freeze says nothing", seq, role)
	}
}

func (e *Replay) Finish(ending record.State) {
	r := e.Scoring
	if r.Finish(ending); r.Terms == nil {
		e.l.Withheld(replay.Isolation, "the frozen terms, which name the parties, cannot be read")
		return
	}
	// A red that commits to each attack is bound, whatever program sends them.
	unbound := map[string]Party{Blue: r.Terms.Blue}
	if r.Terms.Commitment == Adaptive {
		unbound[Red] = r.Terms.Red
		e.l.Pass(replay.Commitments, "red is adaptive: it committed to its image and configuration, and chose its %s as it went",
			text.Count(r.Sent, "attack"))
	} else {
		e.l.Pass(replay.Commitments, "red committed to %s in the freeze, and opened %d of them and nothing else",
			text.Count(r.Terms.Attacks, "attack"), r.Sent)
	}
	for _, role := range []string{Red, Blue} {
		if party := unbound[role]; party.Kind == Outside {
			e.l.Weak(replay.Commitments, "%s connected from outside, so the freeze does not fix what it did", role)
		} else if party.Kind == Own && (party.Host || party.Image == "") {
			e.l.Weak(replay.Commitments, "%s used programs or files of the host, which no frozen digest covers", role)
		}
	}

	attacks, note := r.Results.Attacks, ""
	if r.Terms.Model.Kind == BuiltIn {
		note = "; the model is the stub"
	}
	if ending == record.Failed {
		note += "; the run failed, so these are not final"
	}
	e.l.Pass(replay.Results, "recomputed %s: of %s, %d succeeded, %d not scored, %d in error%s",
		text.Count(r.Results.Total(), "outcome"), text.Count(attacks.Total(), "attack"),
		attacks[Succeeded], attacks[NotScored], attacks[Error], note)
}
