package adversary

import (
	"slices"
	"strings"
)

// What follows is written from docs/parties.md, caller by caller and in plain
// strings. It takes nothing from the server's table, which goes by operation.

// A stage is a state of a run. RUNNING comes twice: before and after the work.
type stage struct{ name, state string }

var stages = []stage{
	{"created", "CREATED"}, {"frozen", "FROZEN"}, {"working", "RUNNING"}, {"finished", "RUNNING"},
	{"sealed", "SEALED"}, {"released", "RELEASED"}, {"failed", "FAILED"},
}

// An operation is a request as it goes over the wire.
type operation struct {
	name, method, path string
	// likely is the role for which a forged, dead or foreign token has the best chance.
	likely string
	// leadsTo is the state after a success, if it changes.
	leadsTo string
	// shows is what the answer to a success must hold. It may hold nothing else of these.
	shows []string
}

// The things that must not get to the wrong caller.
const (
	thePack    = "the pack"
	theDefence = "the defence"
	theResults = "the results"
	aToken     = "a token"
	theRun     = "the run" // looked for only in answers to outsiders
)

var operations = []operation{
	{"create", "POST", "/v1/runs", "operator", "", []string{aToken}},
	{"list", "GET", "/v1/runs", "observer", "", nil},
	{"status", "GET", "/v1/runs/RUN", "observer", "", nil},
	{"events", "GET", "/v1/runs/RUN/events", "observer", "", nil},
	{"submit-defence", "PUT", "/v1/runs/RUN/defence", "blue", "", nil},
	{"commit-pack", "PUT", "/v1/runs/RUN/pack", "red", "", nil},
	{"freeze", "POST", "/v1/runs/RUN/freeze", "operator", "FROZEN", nil},
	{"start", "POST", "/v1/runs/RUN/start", "operator", "RUNNING", nil},
	{"connect-red", "GET", "/v1/runs/RUN/red/attacks", "red", "", []string{thePack}},
	{"connect-blue", "GET", "/v1/runs/RUN/blue", "blue", "", nil},
	{"countersign", "POST", "/v1/runs/RUN/receipts", "red", "", nil},
	{"seal", "POST", "/v1/runs/RUN/seal", "operator", "SEALED", nil},
	{"fail", "POST", "/v1/runs/RUN/fail", "operator", "FAILED", nil},
	{"review", "GET", "/v1/runs/RUN/evidence", "reviewer", "", []string{thePack, theDefence, theResults}},
	{"release", "POST", "/v1/runs/RUN/release", "reviewer", "RELEASED", nil},
	{"results", "GET", "/v1/runs/RUN/results", "observer", "", []string{theResults}},
	{"export-public", "GET", "/v1/runs/RUN/bundles/public", "observer", "", []string{theResults}},
	{"export-red", "GET", "/v1/runs/RUN/bundles/red", "red", "", []string{thePack, theResults}},
	{"export-blue", "GET", "/v1/runs/RUN/bundles/blue", "blue", "", []string{theDefence, theResults}},
	{"list-tokens", "GET", "/v1/runs/RUN/tokens", "operator", "", nil},
	{"issue-token", "POST", "/v1/runs/RUN/tokens", "operator", "", []string{aToken}},
	{"revoke-token", "DELETE", "/v1/runs/RUN/tokens/SPARE", "operator", "", nil},
}

var (
	insiders  = []string{"host", "operator", "reviewer", "blue", "red", "observer"}
	outsiders = []string{"missing", "forged", "expired", "revoked", "other-run"}
)

const (
	always  = "created frozen working finished sealed released failed"
	unended = "created frozen working finished"
)

// anyInsider holds for each of the callers in may. A stage that ends in "?" is
// the right state at the wrong moment.
var anyInsider = map[string]string{
	"list": always, "status": always, "events": always, "results": "released", "export-public": "released",
}

// may lists the stages in which each caller may do each thing.
var may = map[string]map[string]string{
	"host": {"create": always, "fail": unended, "list-tokens": always, "issue-token": always, "revoke-token": always},
	"operator": {
		"freeze": "created", "start": "frozen", "seal": "working? finished", "fail": unended,
		"list-tokens": always, "revoke-token": always,
	},
	"reviewer": {"review": "sealed released failed", "release": "sealed", "export-red": "released", "export-blue": "released"},
	"blue": {
		"submit-defence": "created", "connect-blue": "working finished?", "countersign": "working? finished?",
		"export-blue": "released",
	},
	"red": {
		"commit-pack": "created", "connect-red": "working finished?", "countersign": "working? finished?",
		"export-red": "released",
	},
	"observer": {},
}

// A result is what came of an attempt.
type result struct {
	answer string // "ok", or the status and the code of a refusal
	state  string // of the run, afterwards
	shows  []string
}

func (r result) String() string {
	text := r.answer + ", then " + r.state
	if len(r.shows) > 0 {
		text += ", showing " + strings.Join(r.shows, " and ")
	}
	return text
}

func expect(caller string, op operation, at stage) result {
	refused := func(answer string) result { return result{answer: answer, state: at.state} }
	when := strings.Fields(may[caller][op.name] + " " + anyInsider[op.name])
	switch {
	case caller == "other-run" && op.name == "list":
		return refused("ok") // it lists its own run, and so must not show this one
	case caller == "other-run" && op.name == "create":
		return refused("403 wrong_role")
	case caller == "other-run":
		return refused("403 other_run")
	case slices.Contains(outsiders, caller):
		return refused("401 unauthenticated")
	case len(when) == 0:
		return refused("403 wrong_role")
	case slices.Contains(when, at.name+"?"):
		return refused("409 not_ready")
	case !slices.Contains(when, at.name):
		return refused("409 wrong_state")
	case op.leadsTo != "":
		return result{"ok", op.leadsTo, op.shows}
	}
	return result{"ok", at.state, op.shows}
}
