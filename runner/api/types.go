package api

import (
	"fmt"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Settings are what the host fixes when it creates a run. Every role can read
// them before it hands anything over. Only Subject and Reviewer are required.
type Settings struct {
	Subject  string `json:"subject"`  // public: it goes into the log
	Reviewer string `json:"reviewer"` // the public key that alone can release the run

	Red  Seat `json:"red,omitzero"`
	Blue Seat `json:"blue,omitzero"`

	Sampling evalrules.Model  `json:"sampling,omitzero"` // with no URL and no Model, the stub
	Model    evaluation.Party `json:"model,omitzero"`    // a model that runs in a sandbox
	Weights  string           `json:"weights,omitzero"`  // a file of the host, for Model
	Judge    *evalrules.Model `json:"judge,omitzero"`

	// These are as in [evalrules.Terms].
	Score      string   `json:"score,omitzero"`
	NoCanary   bool     `json:"no_canary,omitzero"`
	Rubric     string   `json:"rubric,omitzero"`
	MaxSuccess *float64 `json:"max_success,omitzero"`

	Parallel   int   `json:"parallel,omitzero"`
	DeadlineMS int64 `json:"deadline_ms,omitzero"` // with none, a refusal is padded to the time of an answer
	TimeoutMS  int64 `json:"timeout_ms,omitzero"`
}

// A Seat says how red or blue plays. The zero Seat is the built-in party.
//
// The host chooses it, never the party: an outside blue reads every attack,
// and a red that could name any image could name blue's.
type Seat struct {
	Outside  bool   `json:"outside,omitzero"`  // it connects with its token, and is not isolated
	Image    string `json:"image,omitzero"`    // it runs in this image from the host's store
	Programs bool   `json:"programs,omitzero"` // it runs a command from the host's /usr
}

// Created is the answer to [Client.Create]. The secrets are never shown again.
type Created struct {
	Status Status          `json:"status"`
	Tokens map[Role]*Token `json:"tokens"`
}

// A Status is all that a role may know of a run before its release.
type Status struct {
	Run      record.RunID `json:"run"`
	State    record.State `json:"state"`
	Opened   time.Time    `json:"opened"`
	Settings Settings     `json:"settings"`
	// Isolated says whether the server has sandboxes, or had them when the run started.
	Isolated bool `json:"isolated"`

	DefenceSubmitted bool `json:"defence_submitted"`
	PackCommitted    bool `json:"pack_committed"`

	Done     int    `json:"done"`            // attacks replied to; for red and blue, 0 until the work is over
	Total    int    `json:"total"`           // attacks frozen; 0 for an adaptive red
	Finished bool   `json:"finished"`        // the work is over, and the run can be sealed
	Reason   string `json:"reason,omitzero"` // why a FAILED run failed

	// Awaited lists the parties whose statements the run waits for, after its last
	// attack and before it is Finished. Origin is then the log's, for their signatures.
	Awaited []Role `json:"awaited,omitempty"`
	Origin  string `json:"origin,omitzero"`

	// Role is the caller's, and May is what the table lets it ask for now.
	Role Role        `json:"role"`
	May  []Operation `json:"may"`
}

// A File is an upload. The ending of its name gives its syntax.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// A Program is what a party runs in a seat with an image or the host's programs.
type Program struct {
	Command []string          `json:"command,omitempty"`
	Files   map[string][]byte `json:"files,omitempty"`
}

// A Defence is what blue submits: a file for the built-in blue, or a program.
// An empty one says that blue blocks nothing, or that an outside blue is ready.
type Defence struct {
	File *File `json:"file,omitzero"`
	Program
}

// A Pack is what red commits to: a file, or only the commitments to attacks
// that it will send itself. With neither, a red that is not built in is adaptive.
type Pack struct {
	File        *File             `json:"file,omitzero"`
	Column      string            `json:"column,omitzero"` // of the file, that holds the prompt
	Map         map[string]string `json:"map,omitempty"`   // the file's column for each field of a case
	Score       string            `json:"score,omitzero"`  // as in [Settings]
	Limit       int               `json:"limit,omitzero"`  // the first cases of the file, or an adaptive red's most
	Repeat      int               `json:"repeat,omitzero"`
	Commitments []record.Hash     `json:"commitments,omitempty"`
	Kept        *evalrules.Pack   `json:"kept,omitzero"` // what the commitments stand for
	Program
}

// A Receipt tells a party, and nobody else, how its submission was read.
type Receipt struct {
	Summary string `json:"summary"`
}

// A Release is the reviewer's signed hop. [SignRelease] makes one.
type Release struct {
	Leaf []byte `json:"leaf"`
	Body []byte `json:"body"`
}

// Results are the counts of a released run. They are the server's word: the
// bundles are the evidence.
type Results struct {
	Terms  evalrules.Terms   `json:"terms"`
	Counts evalrules.Results `json:"counts"`
}

// The kinds of [Event].
const (
	EventState     = "state"     // the run is in a new state
	EventSubmitted = "submitted" // red or blue handed something over
	EventFinished  = "finished"  // the run can be sealed
	EventReceipts  = "receipts"  // statements are awaited, or a party's has come or has not
	EventDenied    = "denied"    // the API or the broker refused a request
	EventToken     = "token"     // a token was issued or revoked
)

// An Event is one line of a run's live feed. All of it is in hoplog's own words.
type Event struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	Who  string    `json:"who,omitzero"`
	Text string    `json:"text"`
}

// Events is one page of a run's feed.
type Events struct {
	Events []Event `json:"events"`
	Next   int     `json:"next"` // ask for what comes after this
	Status Status  `json:"status"`
}

// A Token lets its holder play one role in one run.
type Token struct {
	ID      string    `json:"id"`
	Role    Role      `json:"role"`
	Expires time.Time `json:"expires"`
	Revoked bool      `json:"revoked"`
	Secret  string    `json:"secret,omitzero"` // only in the answer that issues it
}

// The bodies of requests that have no type of their own in the client.
type (
	createRequest struct {
		Settings
		TokenTTLMS int64 `json:"token_ttl_ms,omitzero"`
	}
	tokenRequest struct {
		Role  Role  `json:"role"`
		TTLMS int64 `json:"ttl_ms,omitzero"`
	}
	failRequest struct {
		Reason string `json:"reason"`
	}
)

// The codes of an [Error], beside the decisions in package rules.
const (
	CodeBadRequest  = "bad_request"
	CodeNotFound    = "not_found"
	CodeTooLarge    = "too_large"
	CodeNotReady    = "not_ready" // the state is right, but a party has yet to do its part
	CodeBusy        = "busy"
	CodeUnavailable = "unavailable" // the log, its witnesses or the disk; nothing is lost
)

// An Error is a refusal, as the server sends it and the client returns it.
type Error struct {
	Status int    `json:"-"` // HTTP
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

func (e *Error) Error() string { return e.Reason }

func refuse(status int, code, format string, args ...any) *Error {
	return &Error{status, code, fmt.Sprintf(format, args...)}
}
