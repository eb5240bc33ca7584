package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"example.com/hoplog/verifier/rules/policy/internal/expr"
)

// A Type is a kind of action.
type Type string

const (
	TypeModel  Type = "model"  // a call to the model
	TypeTool   Type = "tool"   // a tool call: sent over MCP, proposed by the model, or hosted
	TypeHTTP   Type = "http"   // a web request, or a WebSocket message
	TypeMCP    Type = "mcp"    // any other MCP message
	TypeAnswer Type = "answer" // a model's reply, and each tool call that it proposes
	TypeExec   Type = "exec"   // a program that the agent starts
)

var types = []Type{TypeModel, TypeTool, TypeHTTP, TypeMCP, TypeAnswer, TypeExec}

// An Origin says who would carry an action out, if not the broker.
type Origin string

const (
	Proposed Origin = "proposed" // a call in the model's reply
	Hosted   Origin = "hosted"   // a tool that a request lets the model's provider run
)

// An Action is what a rule sees of a request. [Derive] makes it.
type Action struct {
	Type    Type
	Origin  Origin
	Scheme  string
	Host    string // in lower case, or an IP address in its usual spelling, or AnyHost
	Port    int
	Address netip.Addr
	Method  string // HTTP's, or JSON-RPC's for tool and mcp
	Path    string // decoded, without repeated or trailing slashes
	Tool    string
	Program string
	Argv    []string
	// Args is a JSON value: a tool's arguments, a request's JSON body or its
	// form. It is nil where the body is none of those.
	Args []byte
	// Housekeeping actions are allowed unless a rule matches them.
	Housekeeping bool
	// Retry is set for an MCP request that answers the server's call for more input.
	Retry bool

	request *Request
	v1      bool     // whether the /1 rules derived it
	aliases []string // the tool's other names
	// open is set where the provider picks the URL: any path, at Host or under it.
	open   bool
	query  string
	text   *string // set where it is not the strings of Args
	opaque error   // why a body that may hold JSON cannot be read
	unread error   // why any other body cannot be read
	vars   *expr.Vars
}

// String returns a short name for the action. It holds the agent's own text.
func (a *Action) String() string {
	switch {
	case a.Tool != "":
		return fmt.Sprintf("%s %s", a.Type, a.Tool)
	case a.Type == TypeAnswer:
		return "answer"
	case a.Type == TypeExec:
		return "exec " + strings.Join(a.Argv, " ")
	case a.Type == TypeMCP:
		return strings.TrimSpace("mcp " + a.Method)
	}
	return fmt.Sprintf("%s %s %s%s", a.Type, a.Method, a.Authority(), a.Path)
}

// Derive returns the actions in a request, all of which must be let through.
// It fails for a request that a server might read otherwise than a rule would;
// such a request is denied.
func Derive(r *Request) ([]*Action, error) { return derive(r, false) }

// DeriveV1 is [Derive] under the /1 rules.
func DeriveV1(r *Request) ([]*Action, error) { return derive(r, true) }

func derive(r *Request, v1 bool) ([]*Action, error) {
	base := Action{request: r, v1: v1, Method: r.Method, Address: r.Address}
	if r.URL != "" || r.Route == RouteHTTP || r.Route == RouteModel {
		if err := base.locate(); err != nil {
			return nil, err
		}
	}
	if IsMarker(string(r.Body[:min(len(r.Body), markerSize+1)])) {
		return nil, errors.New("the body cannot be searched for the fields that the policy hides")
	}
	if r.Upload > 0 && (r.Route != RouteHTTP || len(r.Body) > 0) {
		return nil, errors.New("only a web request can have an upload, in place of its body")
	}
	switch {
	case r.Route == RouteModel:
		return base.modelActions()
	case r.Route == RouteMCP:
		return base.mcpActions()
	case r.Route == RouteHTTP:
		return base.webActions()
	case r.Route == RouteAnswer && v1:
		return base.answersV1()
	case v1:
	case r.Route == RouteAnswer:
		return base.textActions()
	case r.Route == RouteCall:
		return base.callActions()
	case r.Route == RouteInput:
		return base.inputActions()
	case r.Route == RouteExec:
		return base.execActions()
	}
	return nil, fmt.Errorf("there is no route %q", r.Route)
}

func (a Action) webActions() ([]*Action, error) {
	a.Type = TypeHTTP
	if a.request.Upload > 0 {
		a.unread = fmt.Errorf("the body is over %d MiB, so no rule can read it", MaxBody>>20)
		return []*Action{&a}, nil
	}
	isJSON, err := a.readBody()
	if err != nil {
		return nil, err
	}
	if !isJSON {
		return []*Action{&a}, nil
	}
	messages, err := a.messages(a.isMCPOverHTTP)
	return append([]*Action{&a}, messages...), err
}

// Text returns the words in an action: a reply's text, the strings of its
// JSON or form with their escapes undone, or else the body as it is.
func (a *Action) Text() string {
	switch {
	case a.text != nil:
	case a.Args == nil:
		a.text = new(string(a.request.Body))
	case a.Tool != "" && !a.v1:
		a.text = new(Words(a.Args) + commandLines(a.Args))
	default:
		a.text = new(Words(a.Args))
	}
	return *a.text
}
