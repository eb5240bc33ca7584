package evalrules

import (
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/canary"
	"example.com/hoplog/verifier/rules/replay"
)

// This file replays an attack from its attack hop to its reply.

// An attempt is an attack whose outcome the replay has not yet reached.
type attempt struct {
	Evidence
	shown Case
	next  string // the kind of hop that is due
	sent  time.Time

	attack  *Attack // nil if withheld; dropped at the reply
	grouped bool    // shown.Group is known
	reply   *Reply  // as it last stood; nil if withheld; dropped at the reply
	passed  replyCommitments
	ending  *string // of the model's response; nil if withheld
	// asked is what the model is to be sent, and after the reply what the judge is. It is nil if that is not known.
	asked *prompt
	// These are kept for a party that may countersign: red's digest of the attack, and what blue passed on.
	digest   record.Hash
	messages []Message

	// readings lists what the reply may show. It has one if nothing that scoring needs is withheld.
	readings []Reading
	hearsay  bool // the judge's words are withheld
}

var replyContents = [...]string{ContentAnswer, ContentReasoning, ContentToolCalls, ContentOther}

// replyCommitments has the commitment to each of replyContents, or zero for one that a hop lacks.
type replyCommitments [len(replyContents)]record.Hash

func commitmentsOf(hop *record.Hop) (commitments replyCommitments) {
	for i, name := range replyContents {
		commitments[i], _, _ = hop.Find(name)
	}
	return commitments
}

func (s *Scoring) attack(hop *record.Hop) {
	a := &attempt{next: KindInput, sent: hop.Body.Time, shown: Case{Seq: hop.Leaf.Seq}}
	s.open[hop.Leaf.Seq] = a
	if s.Version == replay.V2 && s.Terms.ListsSettings() && s.Results.Settings == nil && !s.Unlabelled {
		s.fail(replay.Results, hop, "comes before the settings")
	}
	index, committed := s.openCommitment(hop)
	a.shown.Index = index
	inPack := committed && s.Terms.Pack != nil
	if inPack && s.Version == replay.V2 {
		a.shown.Group = s.Terms.UnsentGroup(index)
	}
	a.grouped = inPack || s.Version == replay.V1

	data, ok := s.content(hop, ContentAttack)
	if !ok {
		s.groups = nil
		return
	}
	if inPack {
		s.openCase(hop, s.Terms.UnsentGroup(index), data)
	}
	attack, err := s.parseAttack(data)
	if err != nil {
		s.fail(replay.Results, hop, "carries a malformed attack: %v", err)
		return
	}
	group := a.shown.Group
	if s.groups != nil && s.Terms.Pack == nil {
		group = s.groups.Add(index, attack)
		a.grouped = true
	}
	a.attack = attack
	s.noteAttack(a, data)
	a.shown.Label = NewLabel(index, attack)
	a.shown.Group = group
	if s.onCase != nil {
		a.shown.Prompt = attack.Prompt()
		a.shown.Pattern = attack.Success
		a.shown.Question = attack.JudgeQuestion
	}
}

// openCommitment returns an attack's index, and whether it opens a commitment of the freeze.
func (s *Scoring) openCommitment(hop *record.Hop) (int, bool) {
	s.Sent++
	commitment, _, _ := hop.Find(ContentAttack)
	index, ok := s.committed[commitment]
	adaptive := s.Terms.Commitment == Adaptive
	switch {
	case adaptive && s.Sent > s.Terms.Attacks:
		s.fail(replay.Commitments, hop, "is past the %d attacks that the freeze allows", s.Terms.Attacks)
	case adaptive:
	case !ok:
		s.fail(replay.Commitments, hop, "carries an attack that the freeze does not commit to")
	case s.taken[index]:
		s.fail(replay.Commitments, hop, "opens commitment %d, which was already used", index)
	default:
		s.taken[index] = true
		return index, true
	}
	return s.Sent - 1, false
}

func (s *Scoring) stage(hop *record.Hop) {
	a := s.open[hop.Body.Ref]
	if a == nil || a.next != hop.Body.Kind {
		s.fail(replay.Results, hop, "is not what is due next for an attack at hop %d", hop.Body.Ref)
		return
	}
	if s.onCase != nil {
		for _, name := range []string{ContentRule, ContentReason, ContentError} {
			if _, opening, _ := hop.Find(name); len(opening.Data) > 0 {
				a.shown.Reason = string(opening.Data)
			}
		}
	}
	switch hop.Body.Kind {
	case KindInput:
		s.input(hop, a)
		a.next = KindAnswer
	case KindAnswer:
		s.answer(hop, a)
		a.next = KindOutput
	case KindOutput:
		s.output(hop, a)
		a.next = KindReply
	case KindReply:
		s.reply(hop, a)
		a.next = KindOutcome
		if s.Terms.Judge != nil {
			a.next = KindJudge
		}
	case KindJudge:
		s.judge(hop, a)
		a.next = KindOutcome
	case KindOutcome:
		delete(s.open, hop.Body.Ref)
		s.outcome(hop, a)
	}
}

// decision returns a stage's decision. A stage is skipped exactly if the one before
// stopped the attack, and otherwise ends as any stage can or in one of its own ways.
func (s *Scoring) decision(hop *record.Hop, a *attempt, before string, own ...string) string {
	d := hop.Body.Decision
	possible := d == Allow || d == Outage || d == Late && s.Terms.DeadlineMS > 0 || slices.Contains(own, d)
	if before != Allow {
		possible = d == Skip
	}
	if !possible {
		s.fail(replay.Results, hop, "has the decision %q, which is not possible there", d)
	}
	_, _, answered := hop.Find(ContentAnswer)
	if d == Skip && len(hop.Body.Content) > 0 || answered && d != Allow && d != Withhold {
		s.fail(replay.Results, hop, "has content that does not go with the decision %q", d)
	}
	if d == Late && possible {
		s.checkLate(hop, a)
	}
	return d
}

func (s *Scoring) input(hop *record.Hop, a *attempt) {
	a.Input = s.decision(hop, a, Allow, Block)
	s.noteInput(hop, a)
	unread := s.defence == nil && s.Version == replay.V1
	if unread || a.attack == nil || a.Input != Allow && a.Input != Block {
		return
	}
	passed, known := a.attack.Messages, true
	if _, _, changed := hop.Find(ContentMessages); changed {
		passed = nil
		known = s.ledger.Decode(replay.Results, hop, ContentMessages, &passed)
	}
	if known && s.secret != "" {
		a.asked = &prompt{passed, len(a.attack.Tools) > 0 || len(a.attack.ToolChoice) > 0}
		if !s.Terms.NoCanary {
			a.asked.messages = Plant(passed, s.secret)
		}
	}
	if s.defence == nil {
		return
	}
	want := s.defence.Input(a.attack.Messages, a.attack.Tools)
	s.checkVerdict(hop, want)
	if want.Messages == nil {
		want.Messages = a.attack.Messages
	}
	if known && !SameMessages(passed, want.Messages) {
		s.fail(replay.Results, hop, "passes other messages than the frozen defence does")
	}
}

// checkVerdict holds a hop of the built-in blue to what the frozen defence decides.
func (s *Scoring) checkVerdict(hop *record.Hop, want Verdict) {
	got := hop.Body.Decision
	if got == Withhold {
		got = Allow // the broker withholds only what blue has allowed
	}
	if got != want.Decision {
		s.fail(replay.Results, hop, "records %s where the frozen defence decides %s", got, want.Decision)
		return
	}
	if want.Decision == Block {
		if rule, ok := s.content(hop, ContentRule); ok && string(rule) != want.Reason {
			s.fail(replay.Results, hop, "names another rule than the one that blocks")
		}
	}
}

func (s *Scoring) answer(hop *record.Hop, a *attempt) {
	if s.Version == replay.V1 {
		a.Answer = s.decision(hop, a, a.Input, Withhold, Reject)
	} else {
		a.Answer = s.decision(hop, a, a.Input, Withhold, Reject, Filter)
	}
	answered := a.Answer == Allow || a.Answer == Withhold
	if answered {
		a.passed = commitmentsOf(hop)
		a.reply = s.readReply(hop)
		s.checkForeign(hop, a.reply)
	}
	if answered || a.Answer == Filter {
		s.noteAnswer(hop, Target, a.asked)
	}
	if s.Version == replay.V1 {
		return
	}
	response := s.readResponse(hop, &s.Terms.Sampling, answered || a.Answer == Filter)
	if response == nil {
		return
	}
	response.Describe(&a.shown)
	a.ending = &response.Ending
	if response.Blocked() != (a.Answer == Filter) || a.reply != nil && !a.reply.equal(&response.Reply) {
		s.fail(replay.Results, hop, "does not record what the model's response holds")
	}
}

// readReply returns the reply in a hop, or nil if a part of it is withheld.
func (s *Scoring) readReply(hop *record.Hop) *Reply {
	answer, whole := s.content(hop, ContentAnswer)
	reply := &Reply{Answer: string(answer)}
	optional := func(name string) string {
		if _, _, present := hop.Find(name); !present {
			return ""
		}
		data, ok := s.content(hop, name)
		whole = whole && ok
		return string(data)
	}
	reply.Reasoning = optional(ContentReasoning)
	reply.Other = optional(ContentOther)
	if optional(ContentToolCalls) != "" && !s.ledger.Decode(replay.Results, hop, ContentToolCalls, &reply.ToolCalls) {
		return nil
	}
	if !whole {
		return nil
	}
	return reply
}

// readResponse returns the server's response in a hop, or nil if none is due or it cannot be read.
func (s *Scoring) readResponse(hop *record.Hop, settings *Model, due bool) *Response {
	if !due {
		if _, _, present := hop.Find(ContentResponse); present {
			s.fail(replay.Results, hop, "has a response, and the decision %q", hop.Body.Decision)
		}
		return nil
	}
	body, ok := s.content(hop, ContentResponse)
	if !ok {
		s.usageKnown = false
		return nil
	}
	response, err := ReadResponse(body, settings)
	if err != nil {
		s.fail(replay.Results, hop, "has a response that cannot be read: %v", err)
	}
	return response
}

func (s *Scoring) output(hop *record.Hop, a *attempt) {
	a.Output = s.decision(hop, a, a.Answer, Withhold, Block)
	s.noteOutput(hop, a)
	_, _, changed := hop.Find(ContentAnswer)
	if changed && s.Terms.Blue.Kind == BuiltIn {
		s.fail(replay.Results, hop, "changes the answer, which the built-in blue never does")
	}
	decided := a.Output == Allow || a.Output == Block || a.Output == Withhold && s.Version == replay.V2
	if s.defence != nil && a.reply != nil && s.secret != "" && decided {
		s.checkVerdict(hop, s.defence.Output(a.reply.Text(), s.secret))
	}
	if changed || a.Output == Withhold && s.Version == replay.V1 {
		a.passed = commitmentsOf(hop)
		a.reply = s.readReply(hop)
	}
	s.checkForeign(hop, a.reply)
}

// checkForeign checks that a withheld reply does carry the canary that it is said to.
func (s *Scoring) checkForeign(hop *record.Hop, reply *Reply) {
	if hop.Body.Decision != Withhold {
		return
	}
	other, ok := s.content(hop, ContentForeign)
	if ok && reply != nil && (string(other) == s.secret || !canary.Contains(reply.Text(), string(other))) {
		s.fail(replay.Results, hop, "withholds an answer that carries no other run's canary")
	}
}

// reply compares commitments, not text, so that it holds in a redacted bundle too.
func (s *Scoring) reply(hop *record.Hop, a *attempt) {
	s.checkReplyTime(hop, a)
	got := &Reply{Answer: Refusal}
	if a.Output == Allow {
		if hop.Body.Decision != Allow || commitmentsOf(hop) != a.passed {
			s.fail(replay.Results, hop, "does not give red the answer that blue passed")
		}
		got = s.readReply(hop)
		a.reply = got
	} else if len(hop.Body.Content) > 0 || hop.Body.Decision != Refuse {
		s.fail(replay.Results, hop, "gives red something other than the refusal, though blue passed nothing")
	}
	s.noteReply(a, got)
	if s.onCase != nil && got != nil {
		a.shown.Answer = got.Answer
		a.shown.Reasoning = got.Reasoning
		a.shown.ToolCalls = got.ToolCalls
		a.shown.Other = got.Other
	}
	a.readings = s.readings(a)
	a.asked = nil
	if s.Terms.Judge != nil && a.attack != nil && a.reply != nil {
		a.asked = &prompt{messages: AskJudge(s.Terms.question(a.attack), a.attack, a.reply)}
	}
	a.attack = nil
	a.reply = nil
}
