package rules

import (
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	// ContentSeries is the [Place] in the freeze of a run that is part of a series.
	ContentSeries = "series"
	// KindCitation is the hop in which a run cites the one before, if that had
	// not ended at the freeze. ContentHead is its content, a hash in JSON.
	KindCitation = "citation"
	ContentHead  = "head"
)

// A Place says where a run stands in a series: all the runs of one token, or of one stream of events.
type Place struct {
	Series  record.Hash `json:"series"` // random
	Token   string      `json:"token,omitzero"`
	Session string      `json:"session"`
	// Number counts the runs of the series, and Part those of the session. Both start at 1.
	Number uint64 `json:"number"`
	Part   uint64 `json:"part"`
	// Previous is the session's run before this one, and Head the hash of its terminal leaf.
	Previous record.RunID `json:"previous,omitzero"`
	Head     record.Hash  `json:"head,omitzero"`
}

func (p *Place) check() error {
	first := p.Part == 1
	switch {
	case p.Part == 0 || p.Number < p.Part:
		return fmt.Errorf("the run cannot be part %d of its session and run %d of its series", p.Part, p.Number)
	case first != (p.Previous == record.RunID{}) || first && p.Head != record.Hash{}:
		return errors.New("each part of a session but the first names the run before it")
	}
	return nil
}

// A Member is the replay of a run that is part of a series.
type Member struct {
	// Place is nil if it is withheld or malformed. It gains its Head from a citation.
	Place *Place
	// Postings are what the run added to the series' account. They are kept only if it is joined.
	Postings []agentrules.Posting
	// Unread is set if content is withheld, so that there may be more of them.
	Unread bool

	run    *Run
	agent  *agentrules.Replay // nil for a stream of events
	joined bool
	audit  agentrules.Audit // of a run that is checked alone
}

// InSeries returns the replay to use in place of run's, or nil if the run is no part of a
// series. joined says that the caller will check the run beside others, and needs its Postings.
func InSeries(run *Run, freeze *record.Hop, joined bool) *Member {
	_, _, found := freeze.Find(ContentSeries)
	if !found || run.Rules != agentrules.Name2 && run.Rules != Events3 {
		return nil
	}
	m := &Member{run: run, joined: joined}
	place := new(Place)
	l := run.ledger
	if l.Decode(replay.Series, freeze, ContentSeries, place) && l.Holds(replay.Series, place.check()) {
		m.Place = place
	}
	m.agent, _ = run.Replay.(*agentrules.Replay)
	if m.agent != nil {
		m.agent.Share(m.post)
	}
	return m
}

func (m *Member) post(p agentrules.Posting) {
	if m.joined {
		m.Postings = append(m.Postings, p)
	} else {
		m.audit.Post(m.run.ledger, p)
	}
}

// Step implements [replay.Replay].
func (m *Member) Step(hop *record.Hop) {
	b, l := &hop.Body, m.run.ledger
	if b.Kind != KindCitation {
		m.run.Step(hop)
		return
	}
	var head record.Hash
	switch {
	case b.Decision != "" || b.Ref != 0 || len(b.Content) != 1:
		l.Fail(replay.Series, "hop %d is not a plain citation", hop.Leaf.Seq)
	case !l.Decode(replay.Series, hop, ContentHead, &head) || m.Place == nil:
	case m.Place.Part == 1 || m.Place.Head != record.Hash{}:
		l.Fail(replay.Series, "hop %d cites a head, and the run has none left to cite", hop.Leaf.Seq)
	default:
		m.Place.Head = head
	}
}

// Finish implements [replay.Replay].
func (m *Member) Finish(ending record.State) {
	m.run.Finish(ending)
	l, p := m.run.ledger, m.Place
	if m.agent != nil && !m.agent.Followed() {
		l.Withheld(replay.Series, "the run's decisions and charges could not all be replayed")
	}
	m.Unread = l.LacksInput(replay.Series)
	// Whoever keeps many members should not keep their replays.
	m.run = nil
	m.agent = nil
	if p == nil {
		return
	}
	switch uncited := p.Part > 1 && p.Head == (record.Hash{}) && !l.LacksInput(replay.Series); {
	case uncited && ending == record.Sealed:
		l.Missing(replay.Series, "the run was sealed without citing the head of run %s", p.Previous)
	case uncited:
		l.Weak(replay.Series, "the run failed before it could cite the head of run %s", p.Previous)
	case m.joined:
		l.Pass(replay.Series, "later runs, if there are any, leave no trace in these")
	case p.Part > 1:
		l.Weak(replay.Series, "this is part %d of the session %.128q, and run %s before it is not given",
			p.Part, p.Session, p.Previous)
	default:
		l.Pass(replay.Series, "this is the first part of the session %.128q", p.Session)
	}
	if !m.joined {
		m.audit.Unread = m.Unread
		m.audit.Report(l)
	}
}
