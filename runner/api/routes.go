package api

import (
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules"
)

// OpenAPI is the description of the routes, which the server offers at /v1/openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI string

// The limits of a request's body, in bytes. A file in it takes four bytes for every three.
const (
	// MaxPack bounds a pack file. A larger one stays with an outside red, who sends commitments.
	MaxPack = 32 << 20
	// MaxYAMLPack is lower, since YAML takes hundreds of times its size to read.
	MaxYAMLPack = 1 << 20
	// MaxBody is the most that any route takes.
	MaxBody     = MaxPack/3*4 + 2<<20
	maxSettings = 4 << 20 // of a body with a party's files
	maxSmall    = 1 << 20
)

// Each role of each run has its own share of the server, so that one party's
// flood takes nothing from another. A request takes its weight from that share.
const (
	share = 128
	light = 1
	heavy = 48 // it holds a whole upload in memory, or a bundle on disk
)

type route struct {
	method, path string // with no method, it takes any
	op           Operation
	weight       int64
	// serve returns what to send as JSON, or nil if it has answered.
	serve func(*call) (any, error)
}

var routes = []route{
	{"POST", "/v1/runs", OpCreate, light, (*call).create},
	{"GET", "/v1/runs", OpList, light, (*call).list},
	{"GET", "/v1/runs/{run}", OpStatus, light, (*call).status},
	{"GET", "/v1/runs/{run}/events", OpEvents, light, (*call).events},
	{"PUT", "/v1/runs/{run}/defence", OpSubmitDefence, heavy, (*call).submitDefence},
	{"PUT", "/v1/runs/{run}/pack", OpCommitPack, heavy, (*call).commitPack},
	{"POST", "/v1/runs/{run}/freeze", OpFreeze, light, (*call).freeze},
	{"POST", "/v1/runs/{run}/start", OpStart, light, (*call).start},
	{"", "/v1/runs/{run}/red/{route...}", OpConnectRed, light, (*call).connectRed},
	{"GET", "/v1/runs/{run}/blue", OpConnectBlue, light, (*call).connectBlue},
	{"POST", "/v1/runs/{run}/receipts", OpCountersign, heavy, (*call).countersign},
	{"POST", "/v1/runs/{run}/seal", OpSeal, light, (*call).seal},
	{"POST", "/v1/runs/{run}/fail", OpFail, light, (*call).fail},
	{"GET", "/v1/runs/{run}/evidence", OpReview, heavy, (*call).export},
	{"POST", "/v1/runs/{run}/release", OpRelease, light, (*call).release},
	{"GET", "/v1/runs/{run}/results", OpResults, light, (*call).results},
	{"GET", "/v1/runs/{run}/bundles/public", OpExportPublic, heavy, (*call).export},
	{"GET", "/v1/runs/{run}/bundles/red", OpExportRed, heavy, (*call).export},
	{"GET", "/v1/runs/{run}/bundles/blue", OpExportBlue, heavy, (*call).export},
	{"GET", "/v1/runs/{run}/tokens", OpListTokens, light, (*call).listTokens},
	{"POST", "/v1/runs/{run}/tokens", OpIssueToken, light, (*call).issueToken},
	{"DELETE", "/v1/runs/{run}/tokens/{token}", OpRevokeToken, light, (*call).revokeToken},
}

func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range routes {
		mux.HandleFunc(route.method+" "+route.path, func(w http.ResponseWriter, r *http.Request) {
			(&call{Server: s, op: route.op, w: w, req: r}).answer(route)
		})
		if route.method != "" {
			methods[route.path] = append(methods[route.path], route.method)
		}
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			writeError(w, refuse(http.StatusMethodNotAllowed, CodeBadRequest,
				"this route takes %s", strings.Join(allowed, " or ")))
		})
	}
	mux.HandleFunc("GET /v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		fmt.Fprint(w, OpenAPI)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, refuse(http.StatusNotFound, CodeNotFound,
			"there is no such route: /v1/openapi.yaml lists them"))
	})
	return mux
}

// A call is one request.
type call struct {
	*Server
	op    Operation
	w     http.ResponseWriter
	req   *http.Request
	grant *grant // nil if the server never issued the token
	run   *run   // nil if the route names none, or one that does not exist
}

func (c *call) answer(route route) {
	reply, err := c.perform(route)
	if err == nil {
		if reply != nil {
			writeJSON(c.w, http.StatusOK, reply)
		}
		return
	}
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		// The cause can name files, or quote any party.
		c.config.Logger.Error("a request failed", "operation", c.op, "run", c.req.PathValue("run"), "cause", err)
		refusal = refuse(http.StatusServiceUnavailable, CodeUnavailable,
			"%s did not complete, because the log, its witnesses or the disk failed; "+
				"the server's own output has the cause. "+
				"Nothing is lost: check the run's status, and go on from there", c.op)
	}
	switch refusal.Code {
	case rules.Unauthenticated, rules.OtherRun, rules.WrongRole, rules.WrongState:
		c.recordDenial(refusal.Code)
	}
	writeError(c.w, refusal)
}

func (c *call) perform(route route) (any, error) {
	if err := c.authorize(); err != nil {
		return nil, err
	}
	if c.grant.run != nil {
		slots := c.grant.run.shares[c.grant.Role]
		if !slots.TryAcquire(route.weight) {
			return nil, refuse(http.StatusTooManyRequests, CodeBusy,
				"%s has too many requests under way: wait for one to end", c.grant.Role)
		}
		defer slots.Release(route.weight)
	}
	return route.serve(c)
}

// authorize asks who, then where, then what, then when. A caller learns the
// answer to none of these before it has passed the one before.
func (c *call) authorize() error {
	id := c.req.PathValue("run")
	c.run = c.find(id)
	if err := c.authenticate(); err != nil {
		return err
	}
	role, p := c.grant.Role, permission(c.op)
	switch {
	case id != "" && role != Host && c.grant.run != c.run:
		return refuse(http.StatusForbidden, rules.OtherRun, "this token is for run %s, and no other", c.grant.run.id)
	case !p.admits(role):
		return refuse(http.StatusForbidden, rules.WrongRole,
			"%s is for %s, and this token is for %s", c.op, either(p.Roles), role)
	case id == "":
		return nil
	case c.run == nil:
		return refuse(http.StatusNotFound, CodeNotFound, "this server has no such run: give the whole id")
	}
	return c.checkState()
}

func (c *call) checkState() error {
	if p, state := permission(c.op), c.run.currentState(); !p.holdsIn(state) {
		return refuse(http.StatusConflict, rules.WrongState,
			"%s needs a run that is %s, and this one is %s", c.op, either(p.States), state)
	}
	return nil
}

// step changes the run, one caller at a time. The token and the state may have
// changed while the body was read, so it asks again.
func (c *call) step(do func() error) (any, error) {
	c.run.steps.Lock()
	defer c.run.steps.Unlock()
	if err := c.authorize(); err != nil {
		return nil, err
	}
	if err := do(); err != nil {
		return nil, err
	}
	return c.status()
}

func either[T ~string](words []T) string {
	text := string(words[0])
	for _, word := range words[1:] {
		text += " or " + string(word)
	}
	return text
}

func (c *call) decode(v any, limit int64) error {
	var err error = &http.MaxBytesError{}
	if c.req.ContentLength <= limit {
		err = json.UnmarshalRead(http.MaxBytesReader(c.w, c.req.Body, limit), v, json.RejectUnknownMembers(true))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return refuse(http.StatusRequestEntityTooLarge, CodeTooLarge,
			"the body of %s has at most %d bytes", c.op, limit)
	} else if err != nil {
		return badRequest(fmt.Errorf("the body is not the JSON that /v1/openapi.yaml describes: %w", err))
	}
	return nil
}

// badRequest tells a caller what is wrong with its own input.
func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return refuse(http.StatusBadRequest, CodeBadRequest, "%s", text.Short(err.Error(), 1000))
}

// OverLimit lets whatever stands before the server refuse, with 413 or 429, as the API would.
func OverLimit(w http.ResponseWriter, reason string, status int) {
	code := CodeBusy
	if status == http.StatusRequestEntityTooLarge {
		code = CodeTooLarge
	}
	writeError(w, &Error{status, code, reason})
}

func writeError(w http.ResponseWriter, e *Error) {
	switch e.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, e.Status, e)
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.MarshalWrite(w, v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
