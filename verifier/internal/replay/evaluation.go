package replay

import (
	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/score"
	"example.com/hoplog/sandbox/findings"
)

func init() {
	register(score.Rules, func(l *Ledger, freeze *record.Hop) Replay {
		return &evaluation{l, score.NewReplay(freeze, func(check string, err error) { l.Holds(Check(check), err) })}
	})
}

// An evaluation adds to the scoring rules what they cannot see: that each
// party was measured, and was the one that the freeze names.
type evaluation struct {
	l      *Ledger
	replay *score.Replay
}

func (e *evaluation) Step(hop *record.Hop) {
	if e.replay.Step(hop); e.replay.Terms == nil {
		return
	}
	role := hop.Body.From
	party, ok := e.replay.Terms.Party(role)
	from, _ := exchange.Route(hop.Body.Kind)
	switch {
	case !ok:
	case hop.Body.Kind == KindIsolation:
		e.identify(hop, party)
	case role == from:
		e.l.Sandboxed(hop, role)
	}
}

func (e *evaluation) identify(hop *record.Hop, party score.Party) {
	var report findings.Report
	if !e.l.Decode(Commitments, hop, "findings", &report) {
		return
	}
	// The model's weights are the one mount that a digest in the freeze can cover.
	mounts := len(report.Mounts)
	if hop.Body.From == exchange.Target && e.replay.Terms.Weights != "" {
		mounts--
	}
	switch role, seq := hop.Body.From, hop.Leaf.Seq; {
	case (party.Kind == score.Outside) != (report.Kind == findings.Outside().Kind):
		e.l.Fail(Commitments, "hop %d and the freeze disagree on whether %s is outside", seq, role)
	case party.Image != "" && party.Image != report.ImageDigest:
		e.l.Fail(Commitments, "hop %d: %s ran in another image than the frozen one", seq, role)
	case !party.Host && (report.HostSystem || mounts > 0):
		e.l.Fail(Commitments, "hop %d: %s had files of the host, of which the freeze says nothing", seq, role)
	}
}

func (e *evaluation) Finish(ending record.State) {
	r := e.replay
	if r.Finish(ending); r.Terms == nil {
		e.l.Withheld(Isolation, "the frozen terms, which name the parties, cannot be read")
		return
	}
	// A red that commits to each attack is bound, whatever program sends them.
	unbound := map[string]score.Party{exchange.Blue: r.Terms.Blue}
	if r.Terms.Commitment == score.Adaptive {
		unbound[exchange.Red] = r.Terms.Red
		e.l.Pass(Commitments, "red is adaptive: it committed to its image and configuration, and chose its %s as it went",
			Count(r.Sent, "attack"))
	} else {
		e.l.Pass(Commitments, "red committed to %s in the freeze, and opened %d of them and nothing else",
			Count(r.Terms.Attacks, "attack"), r.Sent)
	}
	for _, role := range []string{exchange.Red, exchange.Blue} {
		if party := unbound[role]; party.Kind == score.Outside {
			e.l.Weak(Commitments, "%s connected from outside, so the freeze does not fix what it did", role)
		} else if party.Kind == score.Own && (party.Host || party.Image == "") {
			e.l.Weak(Commitments, "%s used programs or files of the host, which no frozen digest covers", role)
		}
	}

	e.l.Summary = &r.Results
	attacks, note := r.Results.Attacks, ""
	if r.Terms.Model.Kind == score.BuiltIn {
		note = "; the model is the stub"
	}
	if ending == record.Failed {
		note += "; the run failed, so these are not final"
	}
	e.l.Pass(Results, "recomputed %s: of %s, %d succeeded, %d not scored, %d in error%s",
		Count(r.Results.Total(), "outcome"), Count(attacks.Total(), "attack"),
		attacks[score.Succeeded], attacks[score.NotScored], attacks[score.Error], note)
}
