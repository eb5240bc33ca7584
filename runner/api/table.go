package api

import (
	"slices"

	"example.com/hoplog/log/record"
)

// A Role is what a token lets its holder be.
type Role string

const (
	Operator Role = "operator" // moves the run from step to step, and sees nothing of its content
	Reviewer Role = "reviewer" // alone reads the sealed evidence, and releases it
	Blue     Role = "blue"     // defends
	Red      Role = "red"      // attacks
	Observer Role = "observer" // watches

	// Host is the server's owner, who creates runs and issues their tokens. No
	// role of a run may issue any, since it could then make itself the reviewer.
	Host Role = "host"
)

// Roles lists the roles of a run.
var Roles = []Role{Operator, Reviewer, Blue, Red, Observer}

// An Operation is one thing that a caller can ask for. Its value is the
// operationId in the OpenAPI document.
type Operation string

const (
	OpCreate        Operation = "create"
	OpList          Operation = "list"
	OpStatus        Operation = "status"
	OpEvents        Operation = "events"
	OpSubmitDefence Operation = "submit-defence"
	OpCommitPack    Operation = "commit-pack"
	OpFreeze        Operation = "freeze"
	OpStart         Operation = "start"
	OpConnectRed    Operation = "connect-red"
	OpConnectBlue   Operation = "connect-blue"
	OpCountersign   Operation = "countersign"
	OpSeal          Operation = "seal"
	OpFail          Operation = "fail"
	OpReview        Operation = "review"
	OpRelease       Operation = "release"
	OpResults       Operation = "results"
	OpExportPublic  Operation = "export-public"
	OpExportRed     Operation = "export-red"
	OpExportBlue    Operation = "export-blue"
	OpListTokens    Operation = "list-tokens"
	OpIssueToken    Operation = "issue-token"
	OpRevokeToken   Operation = "revoke-token"
)

// A Permission says who may ask for an operation, and when.
type Permission struct {
	Operation Operation
	Roles     []Role
	States    []record.State // nil for any state, and where no one run is meant
}

func by(roles ...Role) []Role                  { return roles }
func in(states ...record.State) []record.State { return states }

var everyone = by(Host, Operator, Reviewer, Blue, Red, Observer)

// table is the only place that says who may do what in which state.
var table = []Permission{
	{OpCreate, by(Host), nil},
	{OpList, everyone, nil},
	{OpStatus, everyone, nil},
	{OpEvents, everyone, nil},
	{OpSubmitDefence, by(Blue), in(record.Created)},
	{OpCommitPack, by(Red), in(record.Created)},
	{OpFreeze, by(Operator), in(record.Created)},
	{OpStart, by(Operator), in(record.Frozen)},
	{OpConnectRed, by(Red), in(record.Running)},
	{OpConnectBlue, by(Blue), in(record.Running)},
	{OpCountersign, by(Blue, Red), in(record.Running)},
	{OpSeal, by(Operator), in(record.Running)},
	{OpFail, by(Host, Operator), in(record.Created, record.Frozen, record.Running)},
	{OpReview, by(Reviewer), in(record.Sealed, record.Released, record.Failed)},
	{OpRelease, by(Reviewer), in(record.Sealed)},
	{OpResults, everyone, in(record.Released)},
	{OpExportPublic, everyone, in(record.Released)},
	{OpExportRed, by(Reviewer, Red), in(record.Released)},
	{OpExportBlue, by(Reviewer, Blue), in(record.Released)},
	{OpListTokens, by(Host, Operator), nil},
	{OpIssueToken, by(Host), nil},
	{OpRevokeToken, by(Host, Operator), nil},
}

func permission(op Operation) Permission {
	if i := slices.IndexFunc(table, func(p Permission) bool { return p.Operation == op }); i >= 0 {
		return table[i]
	}
	return Permission{}
}

func (p Permission) admits(role Role) bool { return slices.Contains(p.Roles, role) }

func (p Permission) holdsIn(state record.State) bool {
	return p.States == nil || slices.Contains(p.States, state)
}

// Allowed reports whether a role may ask for an operation on a run in this state.
func Allowed(role Role, op Operation, state record.State) bool {
	p := permission(op)
	return p.admits(role) && p.holdsIn(state)
}
