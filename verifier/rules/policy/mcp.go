package policy

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/transcript"
)

const callTool = "tools/call"

// housekeeping lists the MCP requests that neither act nor fetch content.
var housekeeping = []string{
	"initialize", "server/discover", "ping", "logging/setLevel",
	"tools/list", "prompts/list", "resources/list", "resources/templates/list",
}

// families lists how the names of MCP's other methods start.
var families = []string{
	"tools/", "resources/", "prompts/", "completion/", "sampling/", "elicitation/", "roots/", "tasks/",
	"logging/", "subscriptions/", "notifications/",
}

func isHousekeeping(method string) bool {
	// A message with no method answers the server's own request.
	return method == "" || strings.HasPrefix(method, "notifications/") || slices.Contains(housekeeping, method)
}

func (a Action) mcpActions() ([]*Action, error) {
	r := a.request
	if len(r.Body) == 0 && (r.Method == "GET" || r.Method == "DELETE") {
		a.Type = TypeMCP
		a.Housekeeping = true
		a.Args = []byte("{}")
		return []*Action{&a}, nil
	}
	if !validJSON(r.Body) || Compressed(r.Header) {
		return nil, errNotJSON
	}
	if err := crowded(r.Body, maxTokens); err != nil {
		return nil, err
	}
	actions, err := a.messages(func(string) bool { return true })
	if err == nil && actions == nil {
		return nil, errors.New("the batch is empty")
	}
	return actions, err
}

// isMCPOverHTTP reports whether JSON with this method, in a web request, is an MCP message.
func (a *Action) isMCPOverHTTP(method string) bool {
	if a.v1 {
		return method == callTool
	}
	for _, name := range []string{"Mcp-Session-Id", "Mcp-Protocol-Version", "Mcp-Method"} {
		if HeaderValues(a.request.Header, name) != nil {
			return true
		}
	}
	lower := text.Lower(method)
	return slices.Contains(housekeeping, method) ||
		slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(lower, family) })
}

// messages returns an action for each JSON-RPC message in the body whose method counts.
func (a Action) messages(counts func(method string) bool) ([]*Action, error) {
	var actions []*Action
	d := jsontext.NewDecoder(bytes.NewBuffer(a.request.Body))
	if d.PeekKind() == '[' {
		d.ReadToken()
	}
	for d.PeekKind() != ']' {
		message, err := d.ReadValue()
		if err != nil {
			break
		}
		m, recased := members(message, "method", "params")
		// With the key in two letter cases, a server might take either method.
		ambiguous := recased != nil && !a.v1 && slices.ContainsFunc(strings.Split(Words(message), "\n"), counts)
		if !counts(unquote(m["method"])) && !ambiguous {
			continue
		}
		action := a
		if err := errors.Join(recased, action.readMessage(message, m)); err != nil {
			return nil, err
		}
		actions = append(actions, &action)
		if len(actions) > maxBatch {
			return nil, fmt.Errorf("a batch has at most %d messages", maxBatch)
		}
	}
	return actions, nil
}

func (a *Action) readMessage(message jsontext.Value, m map[string]jsontext.Value) error {
	a.Type = TypeMCP
	a.Method = unquote(m["method"])
	a.Args = orEmpty(m["params"])
	if message.Kind() != '{' || m["method"] != nil && a.Method == "" || strings.Contains(a.Method, markerPrefix) {
		return errors.New("the body is not a JSON-RPC message")
	}
	if !a.v1 {
		again, _ := members(a.Args, "inputResponses", "requestState")
		a.Retry = len(again) > 0
		for _, method := range HeaderValues(a.request.Header, "Mcp-Method") {
			if method != a.Method {
				return errors.New("the Mcp-Method header names another method than the body")
			}
		}
	}
	if a.Method != callTool {
		a.Housekeeping = isHousekeeping(a.Method)
		return nil
	}
	params, recased := members(m["params"], "name", "arguments")
	a.Type = TypeTool
	a.Tool = unquote(params["name"])
	a.Args = orEmpty(params["arguments"])
	switch {
	case !plainName(a.Tool):
		return errors.New("the call does not plainly name a tool")
	case jsontext.Value(a.Args).Kind() != '{':
		return errors.New("a tool's arguments are a JSON object")
	}
	return recased
}

// inputActions returns an action for each thing that an MCP server asks of the client.
func (a Action) inputActions() ([]*Action, error) {
	if err := crowded(a.request.Body, maxTokens); err != nil {
		return nil, err
	}
	messages, err := transcript.ReadMCP(a.request.Body)
	if err != nil {
		return nil, err
	}
	var asks []transcript.MCPAsk
	for _, m := range messages {
		asks = append(asks, transcript.MCPAsk{Method: m.Method, Params: m.Params})
		asks = append(asks, m.Asks...)
		if slices.ContainsFunc(m.Asks, func(ask transcript.MCPAsk) bool { return ask.Method == "" }) {
			return nil, errors.New("the server asks for input, and names no method")
		}
	}
	if len(asks) == 0 || len(asks) > maxBatch {
		return nil, fmt.Errorf("a server asks for 1 to %d things at once", maxBatch)
	}
	var actions []*Action
	for _, ask := range asks {
		// The result that carries the requests needs an action only if it carries none.
		if ask.Method == "" && len(asks) > len(messages) {
			continue
		}
		action := a
		action.Type = TypeMCP
		action.Method = ask.Method
		action.Args = orEmpty(ask.Params)
		action.Housekeeping = isHousekeeping(ask.Method)
		actions = append(actions, &action)
	}
	return actions, nil
}

// Fingerprint returns a hash of a call's arguments that is the same however
// they are spaced or ordered, and for a retry of the call. It is zero if they are not JSON.
func (a *Action) Fingerprint() record.Hash {
	var args map[string]jsontext.Value
	if json.Unmarshal(a.Args, &args) != nil {
		return record.Hash{}
	}
	if a.Type == TypeMCP {
		delete(args, "inputResponses")
		delete(args, "requestState")
		delete(args, "_meta")
	}
	data, err := json.Marshal(args)
	canonical := jsontext.Value(data)
	if err != nil || canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return record.Hash{}
	}
	return sha256.Sum256(canonical)
}

// orEmpty copies v, because a decoder's values last only until its next read.
func orEmpty(v jsontext.Value) []byte {
	if len(v) == 0 || v.Kind() == 'n' {
		return []byte("{}")
	}
	return bytes.Clone(v)
}
