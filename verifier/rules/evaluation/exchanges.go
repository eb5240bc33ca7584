package evalrules

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// An outside red or blue signs digests of what it sent and got. This file
// defines them, and works them out again from the hops.

// The paths at which blue is asked.
const (
	InputPath  = "/input"
	OutputPath = "/output"
)

// encode returns nothing for text that is not UTF-8, which no party can have sent or got.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		return nil
	}
	return data
}

func digestJSON(v any) record.Hash { return sha256.Sum256([]byte(canonical(encode(v)))) }

// AdaptiveDigest is the digest of an adaptive red's attack. It leaves out the id, which the broker gives.
// That of a committed attack is the SHA-256 of its bytes.
func (a Attack) AdaptiveDigest() record.Hash {
	a.ID = ""
	return digestJSON(&a)
}

// Digest is the digest of what red got. A call with no id has the one that OpenAI's API shows.
func (r Reply) Digest() record.Hash {
	r.ToolCalls = slices.Clone(r.ToolCalls)
	for i, call := range r.ToolCalls {
		r.ToolCalls[i].ID = cmp.Or(call.ID, "call_"+strconv.Itoa(i+1))
	}
	return digestJSON(&r)
}

// QuestionDigest is the digest of a request to blue.
func QuestionDigest(path string, body []byte) record.Hash {
	return sha256.Sum256([]byte(path + "\n" + canonical(body)))
}

// Digest is the digest of a verdict, which must be as the record keeps it.
func (v *Verdict) Digest() record.Hash { return digestJSON(v) }

// OutputQuestion returns what blue is asked about a reply.
func OutputQuestion(messages []Message, reply *Reply, secret string) Question {
	question := Question{Messages: messages, Answer: new(reply.Text()), Secret: secret}
	if !reply.Plain() {
		question.Parts = reply
	}
	return question
}

func (s *Scoring) countersigns(party Party) bool {
	return s.Version >= replay.V2 && party.Kind == Outside
}

func (s *Scoring) expectCountersignatures() {
	if s.countersigns(s.Terms.Red) {
		s.ledger.MayCountersign(Red, s.Terms.Attacks)
	}
	if s.countersigns(s.Terms.Blue) {
		s.ledger.MayCountersign(Blue, 2*s.Terms.Attacks)
	}
}

// noteAttack keeps the digest of an attack that could be read, until its reply.
func (s *Scoring) noteAttack(a *attempt, data []byte) {
	switch {
	case !s.countersigns(s.Terms.Red):
	case s.Terms.Commitment == Adaptive:
		a.digest = a.attack.AdaptiveDigest()
	default:
		a.digest = sha256.Sum256(data)
	}
}

// noteReply hands red's exchange to the check of receipts. got is nil if it is withheld.
func (s *Scoring) noteReply(a *attempt, got *Reply) {
	if !s.countersigns(s.Terms.Red) {
		return
	}
	exchange := replay.Exchange{Seq: a.shown.Seq, Request: a.digest, Withheld: a.attack == nil || got == nil}
	if got != nil {
		exchange.Reply = got.Digest()
	}
	s.ledger.Exchanged(Red, exchange)
}

// noteInput hands blue's exchange at the input to the check of receipts.
func (s *Scoring) noteInput(hop *record.Hop, a *attempt) {
	if !s.countersigns(s.Terms.Blue) {
		return
	}
	verdict := s.readVerdict(hop)
	var question *Question
	if a.attack != nil {
		question = &Question{Messages: a.attack.Messages, Tools: a.attack.Tools}
		a.messages = a.attack.Messages
	}
	if _, _, changed := hop.Find(ContentMessages); changed {
		a.messages = nil
		if verdict != nil {
			a.messages = verdict.Messages
		}
	}
	s.noteVerdict(hop, InputPath, question, verdict)
}

// noteOutput does the same at the output, while the attempt still has the model's reply.
func (s *Scoring) noteOutput(hop *record.Hop, a *attempt) {
	if !s.countersigns(s.Terms.Blue) || hop.Body.Decision == Skip {
		return
	}
	var question *Question
	if a.messages != nil && a.reply != nil && s.secret != "" {
		question = new(OutputQuestion(a.messages, a.reply, s.secret))
	}
	a.messages = nil
	s.noteVerdict(hop, OutputPath, question, s.readVerdict(hop))
}

func (s *Scoring) noteVerdict(hop *record.Hop, path string, question *Question, verdict *Verdict) {
	exchange := replay.Exchange{Seq: hop.Leaf.Seq, Withheld: question == nil || verdict == nil}
	if !exchange.Withheld {
		exchange.Request = QuestionDigest(path, encode(question))
		if verdict.Decision != Late && verdict.Decision != Outage {
			exchange.Reply = verdict.Digest()
		}
	}
	s.ledger.Exchanged(Blue, exchange)
}

// readVerdict returns what a hop keeps of blue's verdict, or nil if a part of it cannot be read.
func (s *Scoring) readVerdict(hop *record.Hop) *Verdict {
	v := &Verdict{Decision: hop.Body.Decision}
	if v.Decision == Withhold {
		v.Decision = Allow // the broker withholds only what blue has allowed
	}
	for _, c := range hop.Body.Content {
		data, err := hop.Content(c.Name)
		switch c.Name {
		case ContentMessages:
			err = hop.Decode(c.Name, &v.Messages)
		case ContentAnswer:
			v.Answer = new(string(data))
		case ContentReason, ContentRule:
			v.Reason += string(data)
		default:
			continue
		}
		if err != nil {
			return nil
		}
	}
	return v
}
