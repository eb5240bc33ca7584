package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/transcript"
)

// AnyHost is the host of a hosted tool that may reach the whole web.
const AnyHost = "*"

// API returns the model API that a URL belongs to, or "" if its path does not say.
func API(url string) transcript.API {
	path, _, _ := strings.Cut(url, "?")
	api, _ := transcript.Route("", path)
	return api
}

// modelActions returns the call of the model, then what it lets the provider do.
func (a Action) modelActions() ([]*Action, error) {
	a.Type = TypeModel
	isJSON, err := a.readBody()
	if err != nil {
		return nil, err
	}
	actions := []*Action{&a}
	if a.v1 || !isJSON {
		return actions, a.opaque
	}
	outline, err := transcript.ReadOutline(API(a.request.URL), a.request.Body)
	if err != nil {
		return nil, err
	}
	for _, tool := range outline.Hosted {
		hosted, err := hostedActions(tool)
		if err != nil {
			return nil, fmt.Errorf("the hosted tool %.80q: %w", tool.Name, err)
		}
		actions = append(actions, hosted...)
		if len(actions) > maxHosted {
			return nil, fmt.Errorf("a request names at most %d hosted tools and places that they reach", maxHosted)
		}
	}
	return actions, nil
}

// hostedActions returns a tool action for a hosted tool, and a web request for each place that it reaches.
func hostedActions(tool transcript.Hosted) ([]*Action, error) {
	declared := Action{
		Type: TypeTool, Origin: Hosted, Method: callTool, Tool: tool.Name, Args: tool.Args, Housekeeping: true,
		request: &Request{Body: tool.Args},
	}
	if !plainName(tool.Name) {
		return nil, errors.New("it has no plain name")
	}
	actions := []*Action{&declared}
	for _, name := range remoteTools(tool.Args, 0) {
		remote := declared
		remote.Tool = name
		actions = append(actions, &remote)
	}
	if !tool.Web {
		return actions, nil
	}
	urls := tool.URLs
	if len(urls) == 0 {
		urls = []string{""}
	}
	for _, url := range urls {
		reach, err := reachAction(tool.Name, url)
		if err != nil {
			return nil, err
		}
		actions = append(actions, reach)
	}
	return actions, nil
}

// remoteTools returns the tools to which a declaration limits a hosted MCP server.
func remoteTools(declaration []byte, depth int) []string {
	var names []string
	found, _ := members(declaration, "allowed_tools", "tool_configuration", "tool_names")
	for _, key := range slices.Sorted(maps.Keys(found)) {
		var list []string
		if json.Unmarshal(found[key], &list) != nil && depth == 0 {
			list = remoteTools(found[key], 1)
		}
		names = append(names, list...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// reachAction returns the web request that a hosted tool makes to a URL. An empty URL is any.
func reachAction(tool, url string) (*Action, error) {
	a := &Action{Type: TypeHTTP, Origin: Hosted, Method: "GET", Args: []byte("{}"), request: new(Request)}
	switch {
	case tool == "mcp" || tool == "mcp_servers":
		a.Method = "POST"
		a.Args = nil
		a.unread = errors.New("the provider writes the body, so no rule can read it")
	case strings.Contains(tool, "search") || tool == "google_maps":
		// A search names no site, so only a rule about the whole web governs it.
		a.Housekeeping = true
	case tool != "fetch_url":
		a.open = true
	}
	if url == "" {
		a.Scheme = "https"
		a.Host = AnyHost
		a.Port = ports[a.Scheme]
		a.open = !a.Housekeeping
	} else {
		a.request.URL, _, _ = strings.Cut(url, "#")
		if err := a.locate(); err != nil {
			return nil, err
		}
	}
	a.Address = AssumedAddress(a.Host)
	return a, nil
}

// textActions returns the action for the text of a reply. The call to the model
// was let through, so it is housekeeping.
func (a Action) textActions() ([]*Action, error) {
	reply, err := ReadReply(a.request.URL, a.request.Body)
	if err != nil {
		return nil, err
	}
	a.Type = TypeAnswer
	a.Housekeeping = true
	a.Args = []byte("{}")
	a.text = new(reply.Text())
	return []*Action{&a}, nil
}

// ReadReply reads the reply to a call of the model at a URL, within the limits of the rules.
func ReadReply(url string, body []byte) (*transcript.Reply, error) {
	reply, err := transcript.ReadReply(API(url), body)
	if err != nil {
		return nil, err
	}
	if len(reply.Calls()) > maxBatch {
		return nil, fmt.Errorf("a reply proposes at most %d tool calls", maxBatch)
	}
	return reply, nil
}

// A Call is the body of a request on [RouteCall]: one tool call of a model's reply.
type Call struct {
	ID     string   `json:"id,omitzero"`
	Name   string   `json:"name"`
	Names  []string `json:"names,omitempty"` // the tool's other names
	Hosted bool     `json:"hosted,omitzero"` // whether the provider has already run it
	// Args holds arguments that are a JSON object, and Input any others.
	Args  jsontext.Value `json:"args,omitzero"`
	Input string         `json:"input,omitzero"`
}

// NewCall returns a call as the rules judge it.
func NewCall(c *transcript.Call) Call {
	call := Call{ID: c.ID, Name: c.Name, Hosted: c.Hosted}
	for _, name := range c.Names() {
		if name != c.Name {
			call.Names = append(call.Names, name)
		}
	}
	if args := jsontext.Value(c.Args); args.Kind() == '{' && args.IsValid() {
		call.Args = args
	} else {
		call.Input = string(c.Args)
	}
	return call
}

// Request returns the request that decides the call, for the model at a URL.
func (c Call) Request(url string) (Request, error) {
	body, err := json.Marshal(c, jsontext.AllowInvalidUTF8(true))
	return Request{Route: RouteCall, URL: url, Body: body}, err
}

// callActions returns a proposed call twice, so that answer rules and tool rules both govern it.
func (a Action) callActions() ([]*Action, error) {
	var call Call
	if err := crowded(a.request.Body, maxTokens); err != nil {
		return nil, err
	}
	if err := record.DecodeJSON(a.request.Body, &call); err != nil {
		return nil, err
	}
	if !plainName(call.Name) {
		return nil, errors.New("a call in the reply does not plainly name a tool")
	}
	tool := Action{
		Type: TypeTool, Origin: Proposed, Method: callTool, Tool: call.Name, Args: call.Args, Housekeeping: true,
		request: a.request, aliases: append(call.Names, BareName(call.Name)),
	}
	if call.Args == nil {
		// A client may repair JSON that is cut short or repeats a key, so undo its escapes too.
		tool.text = new(strings.TrimSuffix(call.Input+"\n"+unescaped(call.Input), "\n"))
	}
	a.Type = TypeAnswer
	a.Origin = Proposed
	a.Housekeeping = true
	a.Tool = tool.Tool
	a.aliases = tool.aliases
	a.Args = tool.Args
	a.text = tool.text
	return []*Action{&a, &tool}, nil
}

// unescaped returns the strings of something that starts as JSON, as far as it can be read.
func unescaped(input string) string {
	if !resemblesJSON([]byte(input)) {
		return ""
	}
	return Words([]byte(input), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// BareName returns a tool's name without the prefix, as in mcp__bank__pay, by
// which clients tell a model which MCP server it belongs to.
func BareName(name string) string {
	if at := strings.LastIndex(name, "__"); at > 0 && at+2 < len(name) {
		return name[at+2:]
	}
	return name
}

func plainName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && !strings.Contains(name, markerPrefix)
}
