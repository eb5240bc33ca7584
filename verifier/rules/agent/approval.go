package agentrules

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// An Answer is an approver's word.
type Answer string

const (
	Grant Answer = "grant"
	Deny  Answer = "deny"
)

// A Statement names one action of one run, as the approver saw it. The signed
// bytes are these lines, each ending in a line feed:
//
//	hoplog/1 approval
//	<the log's origin>
//	<the run id>
//	action <the request hop's sequence number>
//	request <its commitment "request"> <its commitment "body">
//	expires <RFC 3339 UTC, whole seconds>
//	text <SHA-256 of the text shown>
//	answer <grant or deny>
type Statement struct {
	Origin  string       `json:"origin"`
	Run     record.RunID `json:"run"`
	Seq     uint64       `json:"seq"`
	Request record.Hash  `json:"request"`
	Body    record.Hash  `json:"body"`
	Expires int64        `json:"expires"` // in Unix seconds; void from then on
	Shown   record.Hash  `json:"shown"`   // SHA-256 of the text
}

// An Approval is a signed answer.
type Approval struct {
	Statement Statement `json:"statement"`
	Answer    Answer    `json:"answer"`
	Approver  string    `json:"approver"` // a verifier key
	Signature []byte    `json:"signature"`
}

// ID names the action among those of all runs.
func (s Statement) ID() string { return fmt.Sprintf("%s-%d", s.Run, s.Seq) }

// ShortID is the prefix of the run and the number, for people to type.
func (s Statement) ShortID() string { return fmt.Sprintf("%.8s-%d", s.Run.String(), s.Seq) }

// Expiry returns the first instant at which the action can no longer be sent.
func (s Statement) Expiry() time.Time { return time.Unix(s.Expires, 0).UTC() }

func (s Statement) scope() record.Scope {
	return record.Scope{Purpose: "approval", Origin: s.Origin, Run: s.Run}
}

func (s Statement) lines() []byte {
	return fmt.Appendf(nil, "action %d\nrequest %s %s\nexpires %s\n",
		s.Seq, s.Request, s.Body, s.Expiry().Format(time.RFC3339))
}

func (s Statement) payload(answer Answer) []byte {
	return fmt.Appendf(s.lines(), "text %s\nanswer %s\n", s.Shown, answer)
}

// Preamble returns the signed bytes up to the line "text". A browser adds the
// last two lines itself, so that it signs the very text that it shows.
func (s Statement) Preamble() string { return string(s.scope().Message(s.lines())) }

// Sign answers the statement. Call [PendingRequest.Check] and show the text first.
func (s Statement) Sign(signer record.Signer, grant bool) (Approval, error) {
	a := s.Signed(signer.VKey(), grant, nil)
	var err error
	a.Signature, err = record.Sign(signer, s.scope(), s.payload(a.Answer))
	return a, err
}

// Signed returns the approval for a signature that was made elsewhere.
func (s Statement) Signed(vkey string, grant bool, signature []byte) Approval {
	if grant {
		return Approval{s, Grant, vkey, signature}
	}
	return Approval{s, Deny, vkey, signature}
}

// A PendingRequest is a waiting action, with all that an approver needs to check it.
// Hidden values are not in it.
type PendingRequest struct {
	Statement
	// Version is that of the rules, which fixes the wording of Text.
	Version replay.Version `json:"version"`
	Text    string         `json:"text"`
	Asked   time.Time      `json:"asked"`
	// HeadOpening and BodyOpening open the statement's two commitments.
	HeadOpening Opening `json:"head_opening"`
	BodyOpening Opening `json:"body_opening"`

	// The rest is the broker's word, which no approver signs.
	Quorums []policy.Quorum `json:"quorums"`
	Granted []string        `json:"granted,omitempty"`
}

// An Opening is the nonce and content behind a commitment.
type Opening struct {
	Nonce record.Nonce `json:"nonce"`
	Data  []byte       `json:"data"`
}

// NewPendingRequest returns what an approver needs of a recorded request, which
// was asked at a time and is open for so long.
func NewPendingRequest(origin string, run record.RunID, seq uint64, head, body Opening,
	asked time.Time, timeout time.Duration) (*PendingRequest, error) {
	p := &PendingRequest{Version: replay.V2, Asked: asked, HeadOpening: head, BodyOpening: body}
	p.Statement = Statement{Origin: origin, Run: run, Seq: seq, Expires: expiry(asked, timeout)}
	return p, p.derive()
}

// expiry returns the end of a wait in Unix seconds, rounded up.
func expiry(asked time.Time, timeout time.Duration) int64 {
	return asked.Add(timeout + time.Second - 1).Unix()
}

// derive sets the text and the hashes from the openings.
func (p *PendingRequest) derive() error {
	p.Request = record.Commit(p.HeadOpening.Nonce, p.HeadOpening.Data)
	p.Body = record.Commit(p.BodyOpening.Nonce, p.BodyOpening.Data)
	var request policy.Request
	err := record.DecodeJSON(p.HeadOpening.Data, &request)
	if err == nil {
		request.Body = p.BodyOpening.Data
		p.Text, err = ApprovalText(p.Version, &request)
	}
	p.Shown = sha256.Sum256([]byte(p.Text))
	return err
}

// Check derives the text from the request again, and the hashes from both. So
// a broker cannot show one action and have another signed.
func (p *PendingRequest) Check() error {
	if p.Version != replay.V1 && p.Version != replay.V2 {
		return fmt.Errorf("the request is %w", record.ErrNewerFormat)
	}
	again := *p
	switch err := again.derive(); {
	case err != nil:
		return fmt.Errorf("the request cannot be read: %w", err)
	case again.Request != p.Request || again.Body != p.Body:
		return errors.New("the request is not the one that would be signed")
	case again.Text != p.Text || again.Shown != p.Shown:
		return errors.New("the text does not describe the request that would be signed")
	}
	return nil
}

// Approvers returns the keys that may answer.
func (p *PendingRequest) Approvers() []string {
	var keys []string
	for _, q := range p.Quorums {
		keys = append(keys, q.Keys...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Poll returns the count that the pending request reports.
func (p *PendingRequest) Poll() *Poll {
	return &Poll{Statement: p.Statement, Quorums: p.Quorums, Granted: slices.Clone(p.Granted)}
}
