package rules

import evalrules "example.com/hoplog/verifier/rules/evaluation"

// Control1 is the rules of the server's own run, which holds the denials that no
// other run can take: those of a run that has ended, or that does not exist.
const Control1 = "control/1"

// Control is the receiver of a denial hop. Its sender is a role, or [Stranger].
const Control = evalrules.Control

// Stranger is a caller with no valid token of the run in question.
const Stranger = "stranger"

// The decisions of a denial hop.
const (
	Unauthenticated = "unauthenticated" // the token is missing, unknown, expired or revoked
	OtherRun        = "other_run"       // the token is of another run
	WrongRole       = "wrong_role"      // the role may never do this
	WrongState      = "wrong_state"     // the role may do this, but not now
	Overflow        = "overflow"        // from here on, this caller's denials are not recorded
)

// MaxDenials bounds the denials that one run records for one caller and one
// target. A single [Overflow] hop follows them.
const MaxDenials = 64

// ContentDenial names the one content of a denial hop: a [Denial].
const ContentDenial = "request"

// A Denial says what was refused. It holds nothing that the caller wrote.
type Denial struct {
	Operation string `json:"operation"`
	Run       string `json:"run,omitzero"`   // empty if there is no such run
	Token     string `json:"token,omitzero"` // the id of the token, if the server issued it
}
