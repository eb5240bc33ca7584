package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const callTool = "tools/call"

// housekeeping lists the MCP requests that neither act nor fetch content.
var housekeeping = []string{
	"initialize", "server/discover", "ping", "logging/setLevel",
	"tools/list", "prompts/list", "resources/list", "resources/templates/list",
}

// calls returns the actions of a JSON-RPC message or batch. Unless all is set,
// the body is any JSON, and only tool calls in it count.
func (a Action) calls(all bool) ([]*Action, error) {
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
		if !all && unquote(m["method"]) != callTool {
			continue
		}
		call := a
		if err := errors.Join(recased, call.readCall(message, m)); err != nil {
			return nil, err
		}
		if actions = append(actions, &call); len(actions) > maxBatch {
			return nil, fmt.Errorf("a batch has at most %d messages", maxBatch)
		}
	}
	if all && actions == nil {
		return nil, errors.New("the batch is empty")
	}
	return actions, nil
}

func (a *Action) readCall(message jsontext.Value, m map[string]jsontext.Value) error {
	a.Type, a.Method, a.Args = TypeMCP, unquote(m["method"]), orEmpty(m["params"])
	switch {
	case message.Kind() != '{' || m["method"] != nil && a.Method == "" || strings.Contains(a.Method, markerPrefix):
		return errors.New("the body is not a JSON-RPC message")
	case a.Method != callTool:
		// A message with no method answers the server's own request.
		a.Housekeeping = a.Method == "" || strings.HasPrefix(a.Method, "notifications/") ||
			slices.Contains(housekeeping, a.Method)
		return nil
	}
	params, recased := members(m["params"], "name", "arguments")
	a.Type, a.Tool, a.Args = TypeTool, unquote(params["name"]), orEmpty(params["arguments"])
	switch {
	case a.Tool == "" || a.Tool != strings.TrimSpace(a.Tool) || strings.Contains(a.Tool, markerPrefix):
		return errors.New("the call does not plainly name a tool")
	case jsontext.Value(a.Args).Kind() != '{':
		return errors.New("a tool's arguments are a JSON object")
	}
	return recased
}

// orEmpty copies v, because a decoder's values last only until its next read.
func orEmpty(v jsontext.Value) []byte {
	if v == nil || v.Kind() == 'n' {
		return []byte("{}")
	}
	return bytes.Clone(v)
}
