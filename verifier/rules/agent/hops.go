// Package agentrules holds the rules of an agent's run: its hops, the state that
// they add up to, approvals and mandates. The gate drives that state as it
// records, and a [Replay] drives it again as the verifier reads.
//
// Call [NewState], then [Terms.Judge] and [State.Decide] for each request. An
// approver calls [PendingRequest.Check], reads its Text and calls [Statement.Sign].
// docs/rules-agent.md is the specification.
package agentrules

import (
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// What the freeze hop calls each version of these rules.
const (
	Name1 = "agent/1"
	Name2 = "agent/2"
)

// The kinds of hop, besides [record.KindApproval].
const (
	KindRequest  = "request"  // decided allow, ask or deny
	KindSettle   = "settle"   // ends an ask with allow or deny
	KindResult   = "result"   // closes what was sent
	KindRefusal  = "refusal"  // what was too malformed to be a request
	KindObserved = "observed" // a step that happened elsewhere, undecided
	KindArtifact = "artifact"
	KindCoverage = "coverage"
	KindNote     = "note"    // a fact that no rule reads
	KindChanged  = "changed" // an MCP server has changed a tool; not in /1
)

// The names of content.
const (
	ContentPolicy    = "policy"    // freeze: policy.Freeze
	ContentUpstreams = "upstreams" // freeze: a JSON list of base URLs
	ContentMandate   = "mandate"   // freeze, optional
	ContentRequest   = "request"   // policy.Request
	ContentBody      = "body"
	ContentRuling    = "ruling"   // Ruling
	ContentAdvice    = "advice"   // policy.Advice
	ContentApproval  = "approval" // Approval
	ContentResponse  = "response" // Response
	ContentReply     = "reply"    // the body of a response
	ContentArtifact  = "artifact" // Artifact
	ContentFile      = "file"     // the bytes of an artifact
	ContentCoverage  = "coverage" // Coverage
	ContentUpload    = "upload"   // a request's body that is over policy.MaxBody
	ContentTokens    = "tokens"   // result: what a model call costs a budget of tokens
	ContentTool      = "tool"     // ChangedTool

	// These replace ContentReply and ContentFile under /1, where they hold something hidden.
	HiddenReply = record.HiddenPrefix + ContentReply
	HiddenFile  = record.HiddenPrefix + ContentFile
)

// The decisions of a result hop.
const (
	Delivered = "delivered"
	CutShort  = "cut"    // part of the reply was delivered
	NoReply   = "failed" // the request may or may not have arrived
)

// A Ruling is the recorded ground of a decision. Replay compares the rule; the
// reason is for people.
type Ruling struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`

	// The /1 rules have neither of these inputs, which can only make a decision stricter.
	Unhidden       policy.Unhidden `json:"unhidden,omitzero"`
	SpentElsewhere int64           `json:"spent_elsewhere,omitzero"` // of the mandate's budget, by other runs
}

// A Response is what came back, but for the body.
type Response struct {
	Status int                 `json:"status,omitzero"`
	Header map[string][]string `json:"header,omitempty"`
	Error  string              `json:"error,omitempty"`
	// Unsearched says that the reply could not be searched for hidden values.
	Unsearched bool `json:"unsearched,omitzero"`
}

// An Artifact describes a file that a run produced.
type Artifact struct {
	Name string `json:"name"`
	Size uint64 `json:"size"`
	// SHA256 is zero for a hidden file: it would confirm a guess at the content.
	SHA256 record.Hash `json:"sha256,omitzero"`
	// Unsearched says that the file was too long to search for hidden values.
	Unsearched bool `json:"unsearched,omitzero"`
}

// A Level says how much of what an agent did had to pass the gate.
type Level string

const (
	Gated    Level = "gated"    // it had no other way out
	Observed Level = "observed" // it may have had one
)

// Coverage is the recorder's claim of a level, with the probes behind it.
type Coverage struct {
	Level  Level   `json:"level"`
	Detail string  `json:"detail,omitempty"`
	Probes []Probe `json:"probes,omitempty"`
	// Programs says that every program which the agent starts is a hop, and
	// Unrecorded why the host cannot do that. The /1 rules have neither.
	Programs   bool   `json:"programs,omitzero"`
	Unrecorded string `json:"unrecorded,omitzero"`
}

// A Probe is one attempt to get around the gate.
type Probe struct {
	Name string `json:"name"`
	Held bool   `json:"held"`
}

// ReadRequest returns the request in a request hop or an observed one, with
// markers for its hidden values. Its body shares memory with the hop.
func ReadRequest(hop *record.Hop) (*policy.Request, error) {
	r := new(policy.Request)
	err := hop.Decode(ContentRequest, r)
	if err == nil {
		r.Body, err = hop.Content(ContentBody)
	}
	return r, err
}

// A Summary is what a replay found a run to add up to.
type Summary struct {
	Allowed   uint64 `json:"allowed"`  // at once, programs apart
	Asked     uint64 `json:"asked"`    // whatever became of them
	Approved  uint64 `json:"approved"` // of those asked
	Denied    uint64 `json:"denied"`   // at once or after asking, refusals included
	Commands  uint64 `json:"commands"` // the programs that were let run
	Observed  uint64 `json:"observed"`
	Artifacts uint64 `json:"artifacts"`
	// Usage adds up the model's replies, but for the Unmetered ones, which give none or cannot be read.
	Usage     transcript.Usage `json:"usage"`
	Unmetered uint64           `json:"unmetered,omitzero"`
	// Unknown lists the actions that were let through and have no result.
	Unknown  []uint64 `json:"unknown,omitempty"`
	Coverage Level    `json:"coverage,omitempty"`
}
