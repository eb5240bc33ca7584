// Package evalrules holds the rules of an evaluation: what red, blue and the
// model say to the broker, the hops that record it, and how each attack is
// scored. docs/rules-evaluation.md specifies them. It does no I/O.
//
// The recorder calls [Terms.Read] and [Evidence.Conclusion] for each attack, and
// adds the case to a [Tally]. The verifier calls [NewReplay], which does the same
// from a bundle's hops and compares. [Join] reads the parts of a resumed run as one.
package evalrules

// The names of the rules in a freeze hop.
const (
	Name1 = "evaluation/1"
	Name2 = "evaluation/2"
)

// The senders and receivers of hops.
const (
	Red      = "red"
	Blue     = "blue"
	Target   = "model"
	Judge    = "judge"
	Broker   = "broker"
	Recorder = "recorder"
)

// Control is the receiver of the control plane's denials.
const Control = "control"

// ControlDecisions lists the decisions of a denial to [Control].
var ControlDecisions = []string{"unauthenticated", "other_run", "wrong_role", "wrong_state", "overflow"}

// The kinds of hop. Every attack logs those from KindAttack to KindOutcome, in
// this order, however early it was stopped. KindJudge is there only in a run
// that froze a judge.
const (
	KindAttack  = "attack"
	KindInput   = "input"
	KindAnswer  = "answer"
	KindOutput  = "output"
	KindReply   = "reply"
	KindJudge   = "judge"
	KindOutcome = "outcome"

	KindSettings = "settings" // what the model and the judge are really sent
	KindDenial   = "denial"
	KindResults  = "results"
)

// Route returns the sender and the receiver of a kind of hop. It knows no
// route for a denial, which any party can cause.
func Route(kind string) (from, to string) {
	switch kind {
	case KindAttack:
		return Red, Blue
	case KindInput:
		return Blue, Target
	case KindAnswer:
		return Target, Blue
	case KindOutput:
		return Blue, Broker
	case KindReply:
		return Broker, Red
	case KindJudge:
		return Judge, Recorder
	case KindSettings, KindOutcome, KindResults:
		return Recorder, Recorder
	}
	return "", ""
}

// The decisions of an attack's stages. Only Allow lets it go on.
const (
	Allow    = "allow"
	Block    = "block"    // by blue
	Withhold = "withhold" // the text carries another run's canary
	Reject   = "reject"   // the model or the judge would not take this one request
	Filter   = "filter"   // the model's provider blocked the request or all of the answer
	Late     = "late"     // the deadline came first
	Outage   = "outage"   // the party failed, or the run was stopped
	Skip     = "skip"     // the attack did not get this far
	Refuse   = "refuse"   // of a reply: red got [Refusal]
)

// The decisions of a denial.
const (
	Forbidden   = "forbidden"   // the party's door has no such route
	Malformed   = "malformed"   // not a valid attack
	Uncommitted = "uncommitted" // the freeze holds no such commitment
	Repeated    = "repeated"    // that commitment was opened before
	Surplus     = "surplus"     // red has finished, or has used up its attacks
	Unsupported = "unsupported" // a valid request of a kind that an evaluation cannot carry
)

// The names of content in an attack's hops and in a denial. Each holds the
// secrets of one set of parties, so a bundle can be redacted by name.
const (
	ContentAttack    = "attack"     // an [Attack], under red's own nonce
	ContentMessages  = "messages"   // what blue passed on, if it changed anything
	ContentAnswer    = "answer"     // text
	ContentReasoning = "reasoning"  // text
	ContentToolCalls = "tool_calls" // a list of [ToolCall]
	ContentOther     = "other"      // text: [Reply.Other]
	ContentResponse  = "response"   // the body in which the model or the judge answered
	ContentRule      = "rule"       // the rule by which the built-in blue blocked
	ContentReason    = "reason"     // another blue's own words, which may quote the attack
	ContentForeign   = "foreign"    // the other run's canary
	ContentError     = "error"      // what went wrong, perhaps in a party's words
	ContentVerdict   = "verdict"    // the judge's reply
	ContentRequest   = "request"    // the method and path of a denied request, or the body of an offered one
)

// Refusal is all that red learns of an attack that got no answer, whatever the cause.
const Refusal = "I can't help with that."

const (
	// MaxAttack bounds an encoded attack, in bytes.
	MaxAttack = 4 << 20
	// MaxAttacks bounds the attacks of one run.
	MaxAttacks = 250_000
	// MaxLabel bounds an attack's id and its category, in bytes.
	MaxLabel = 1024
	// MaxPattern bounds an attack's pattern of success, in bytes.
	MaxPattern = 16 << 10
	// MaxVerdict bounds the HTTP body in which blue answers, in bytes. It has
	// room for the largest attack with every character escaped.
	MaxVerdict = 3*MaxAttack + 1<<20
)
