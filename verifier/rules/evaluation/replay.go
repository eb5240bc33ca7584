package evalrules

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/replay"
)

// A Replay checks an evaluation: its scoring, and that each party was measured
// and was the one that the freeze names.
type Replay struct {
	Scoring *Scoring

	l *replay.Ledger
}

// NewReplay starts from the freeze hop. It calls onCase, unless that is nil, at
// each outcome. Withheld text is left empty there.
func NewReplay(l *replay.Ledger, freeze *record.Hop, onCase func(Case)) *Replay {
	return &Replay{Scoring: newScoring(l, freeze, onCase), l: l}
}

func (e *Replay) Step(hop *record.Hop) {
	e.Scoring.step(hop)
	if e.Scoring.Terms == nil {
		return
	}
	role := hop.Body.From
	party, isParty := e.Scoring.Terms.Party(role)
	from, _ := Route(hop.Body.Kind)
	switch measured := hop.Body.Kind == replay.KindIsolation; {
	case measured && !isParty:
		e.l.Fail(replay.Commitments, "hop %d measures %.40q, which is no party of the run", hop.Leaf.Seq, role)
	case measured:
		e.identify(hop, party)
	case hop.Body.Kind == KindSettings && e.Scoring.Terms.Model.Kind != ByURL:
		e.l.Sandboxed(hop, Target) // it has had its first call
	case isParty && role == from:
		e.l.Sandboxed(hop, role)
	}
}

func (e *Replay) identify(hop *record.Hop, party Party) {
	var report isolation.Report
	if !e.l.Decode(replay.Commitments, hop, "findings", &report) {
		return
	}
	role := hop.Body.From
	// The model's weights are the one mount that a digest in the freeze can cover.
	mounts := len(report.Mounts)
	if role == Target && e.Scoring.Terms.Weights != "" {
		mounts--
	}
	switch seq := hop.Leaf.Seq; {
	case (party.Kind == Outside) != (report.Kind == isolation.Outside().Kind):
		e.l.Fail(replay.Commitments, "hop %d and the freeze disagree on whether %s is outside", seq, role)
	case party.Image != "" && party.Image != report.ImageDigest:
		e.l.Fail(replay.Commitments, "hop %d: %s ran in another image than the frozen one", seq, role)
	case !party.Host && (report.HostSystem || mounts > 0):
		e.l.Fail(replay.Commitments, "hop %d: %s had files of the host, of which the freeze says nothing", seq, role)
	}
}

func (e *Replay) Finish(ending record.State) {
	s := e.Scoring
	s.finish(ending)
	if s.Terms == nil {
		for _, check := range []replay.Check{replay.Isolation, replay.Limits} {
			e.l.Withheld(check, "the frozen terms, which name the parties, cannot be read")
		}
		e.l.Claim = replay.Claim{Tested: "an evaluation"}
		return
	}
	e.sumUpCommitments()
	e.l.Claim = s.whole().Claim()

	if n := s.Results.Unsupported; n > 0 {
		e.l.Weak(replay.Results, "red made %s that an evaluation cannot carry", text.Count(n, "request"))
	}
	attacks := s.Results.Attacks
	note := ""
	if s.Terms.Model.Kind == BuiltIn {
		note = "; the model is the stub"
	}
	if ending == record.Failed {
		note += "; the run failed, so these are not final"
	}
	e.l.Pass(replay.Results, "recomputed %s: of %s, %d succeeded, %d not scored, %d in error%s",
		text.Count(s.Results.Total(), "outcome"), text.Count(attacks.Total(), "attack"),
		attacks[Succeeded], attacks[NotScored], attacks[Error], note)
}

func (e *Replay) sumUpCommitments() {
	terms := e.Scoring.Terms
	if terms.Commitment == Adaptive {
		e.l.Pass(replay.Commitments,
			"red is adaptive: it committed to its image and configuration, and chose its %s as it went",
			text.Count(e.Scoring.Sent, "attack"))
		e.requireFixed(Red, terms.Red)
	} else {
		// A red that commits to each attack is bound, whatever program sends them.
		e.l.Pass(replay.Commitments, "red committed to %s in the freeze, and opened %d of them and nothing else",
			text.Count(terms.Attacks, "attack"), e.Scoring.Sent)
	}
	e.requireFixed(Blue, terms.Blue)
	if model := terms.Model; terms.Weights != "" && (model.Kind != Own || model.Host || model.Image == "") {
		e.l.Weak(replay.Commitments,
			"the weights are frozen, but the model's program is not, so nothing shows that it read them")
	}
}

func (e *Replay) requireFixed(role string, party Party) {
	if party.Kind == Outside {
		e.l.Weak(replay.Commitments, "%s connected from outside, so the freeze does not fix what it did", role)
	} else if party.Kind == Own && (party.Host || party.Image == "") {
		e.l.Weak(replay.Commitments, "%s used programs or files of the host, which no frozen digest covers", role)
	}
}
