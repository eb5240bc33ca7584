package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"

	"example.com/hoplog/verifier/rules/policy/internal/expr"
)

// A Type is a kind of action.
type Type string

const (
	TypeModel  Type = "model"  // a call to the model
	TypeTool   Type = "tool"   // an MCP tools/call, by any route
	TypeHTTP   Type = "http"   // a web request, or a WebSocket message
	TypeMCP    Type = "mcp"    // any other MCP message
	TypeAnswer Type = "answer" // a model's reply, and each tool call that it proposes
)

// Types lists every kind of action.
var Types = []Type{TypeModel, TypeTool, TypeHTTP, TypeMCP, TypeAnswer}

// An Action is what a rule sees of a request. Only [Derive] makes one.
type Action struct {
	Type    Type
	Scheme  string
	Host    string // in lower case, or an IP address in its usual spelling
	Port    int
	Address netip.Addr
	Method  string // HTTP's, or JSON-RPC's for tool and mcp
	Path    string // decoded, without repeated or trailing slashes
	Tool    string
	// Args is a JSON value: a tool's arguments, a request's JSON body or its
	// form. It is nil where the body is none of those.
	Args []byte
	// Housekeeping actions are allowed unless a rule matches them.
	Housekeeping bool

	request *Request
	query   string
	text    *string // set where it is not the strings of Args
	opaque  error   // why a body that may hold JSON cannot be read
	vars    *expr.Vars
}

// String returns a short name for the action. It holds the agent's own text.
func (a *Action) String() string {
	switch {
	case a.Tool != "":
		return fmt.Sprintf("%s %s", a.Type, a.Tool)
	case a.Type == TypeAnswer:
		return "answer"
	case a.Type == TypeMCP:
		return strings.TrimSpace("mcp " + a.Method)
	}
	return fmt.Sprintf("%s %s %s%s", a.Type, a.Method, a.Authority(), a.Path)
}

// Authority returns the host, with the port unless that is the scheme's own.
func (a *Action) Authority() string {
	host := a.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if a.Port == ports[a.Scheme] {
		return host
	}
	return host + ":" + strconv.Itoa(a.Port)
}

var ports = map[string]int{"http": 80, "ws": 80, "https": 443, "wss": 443}

// Derive returns the actions in a request, all of which must be let through.
// It fails for a request that a server might read otherwise than a rule would;
// such a request is denied.
func Derive(r *Request) ([]*Action, error) {
	base := Action{request: r, Method: r.Method, Address: r.Address}
	if r.URL != "" || r.Route == RouteHTTP || r.Route == RouteModel {
		if err := base.locate(); err != nil {
			return nil, err
		}
	}
	if IsMarker(string(r.Body[:min(len(r.Body), markerSize+1)])) {
		return nil, errors.New("the body cannot be searched for the fields that the policy hides")
	}
	switch r.Route {
	case RouteModel:
		base.Type = TypeModel
		base.readBody()
		return []*Action{&base}, base.opaque
	case RouteAnswer:
		return base.answers()
	case RouteMCP:
		if len(r.Body) == 0 && (r.Method == "GET" || r.Method == "DELETE") {
			base.Type, base.Housekeeping, base.Args = TypeMCP, true, []byte("{}")
			return []*Action{&base}, nil
		}
		if !validJSON(r.Body) || Compressed(r.Header) {
			return nil, errNotJSON
		}
		if err := crowded(r.Body, maxTokens); err != nil {
			return nil, err
		}
		return base.calls(true)
	case RouteHTTP:
		base.Type = TypeHTTP
		if base.readBody() {
			calls, err := base.calls(false)
			return append([]*Action{&base}, calls...), err
		}
		return []*Action{&base}, nil
	}
	return nil, fmt.Errorf("there is no route %q", r.Route)
}

// Target returns where a web request goes, without reading its body.
func Target(r *Request) (*Action, error) {
	a := &Action{Type: TypeHTTP, request: r, Method: r.Method, Address: r.Address}
	return a, a.locate()
}

func (a *Action) locate() error {
	r := a.request
	u, err := url.Parse(r.URL)
	if err != nil || ports[u.Scheme] == 0 || u.Opaque != "" || u.Fragment != "" {
		return errors.New("the URL is not a whole http, https, ws or wss URL")
	}
	if u.User != nil {
		return errors.New("the URL holds credentials: send them in a header")
	}
	var ok bool
	a.Scheme, a.query = u.Scheme, u.RawQuery
	if a.Host, a.Port, ok = hostPort(u); !ok {
		return errors.New("the URL's host or port is malformed")
	}
	if literal, ok := ParseIP(a.Host); ok && a.Address.IsValid() && literal != a.Address ||
		a.Address.Is4In6() || a.Address.Zone() != "" {
		return errors.New("the address is not the URL's")
	}
	for _, host := range HeaderValues(r.Header, "Host") {
		if h, port, _ := hostPort(&url.URL{Scheme: u.Scheme, Host: host}); h != a.Host || port != a.Port {
			return errors.New("the Host header names another host than the URL")
		}
	}
	for _, name := range overrides {
		if HeaderValues(r.Header, name) != nil {
			return fmt.Errorf("the header %s would change the request after it is judged", name)
		}
	}
	// Servers differ on backslashes, on ";" and on when they decode.
	for segment := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		segment, _, _ = strings.Cut(strings.ReplaceAll(strings.ToLower(segment), "%2e", "."), ";")
		if segment == "." || segment == ".." || strings.Contains(segment, "\x00") {
			return errors.New("the path has a . or .. segment, or a zero byte")
		}
	}
	a.Path = path.Clean("/" + strings.ReplaceAll(u.Path, `\`, "/"))
	return nil
}

var overrides = []string{
	"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL", "X-Rewrite-URL",
}

func hostPort(u *url.URL) (string, int, bool) {
	host, ok := canonicalHost(u.Hostname())
	if u.Port() == "" {
		return host, ports[u.Scheme], ok
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return host, int(port), ok && err == nil && port > 0
}

// Under reports whether the action goes to the base URL or below it.
func (a *Action) Under(base string) bool {
	b, err := Target(&Request{URL: base})
	return err == nil && a.Scheme == b.Scheme && a.Host == b.Host && a.Port == b.Port &&
		strings.HasPrefix(a.Path+"/", strings.TrimSuffix(b.Path, "/")+"/")
}

// Text returns the words in an action: a reply's text, the strings of its
// JSON or form with their escapes undone, or else the body as it is.
func (a *Action) Text() string {
	if a.text == nil {
		text := Words(a.Args)
		if a.Args == nil {
			text = string(a.request.Body)
		}
		a.text = &text
	}
	return *a.text
}
