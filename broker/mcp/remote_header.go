package mcp

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"example.com/hoplog/broker/internal/rpc"
)

// namedBy says which parameter of a method goes into the Mcp-Name header.
var namedBy = map[string]string{"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}

// statelessVersion returns the revision that a message names, or "". From revision
// 2026-07-28 on there is no handshake, and every request names it.
func statelessVersion(m rpc.Message) string {
	return unquote(rpc.Member(m.Params, "_meta", "io.modelcontextprotocol/protocolVersion"))
}

func unquote(value jsontext.Value) string {
	var text string
	json.Unmarshal(value, &text) // what is no string gives none
	return text
}

// headerFor returns the header of the HTTP request that carries a message, or carries none.
func (r *Remote) headerFor(s session, m rpc.Message) http.Header {
	h := r.header.Clone()
	h.Set("Accept", "application/json, text/event-stream")
	if m.Raw != nil {
		h.Set("Content-Type", "application/json")
	}
	version := statelessVersion(m)
	if version == "" {
		if s.id != "" {
			h.Set(sessionHeader, s.id)
		}
		if s.version != "" {
			h.Set(versionHeader, s.version)
		}
		return h
	}
	h.Set(versionHeader, version)
	h.Set("Mcp-Method", m.Method)
	name := unquote(m.Param(namedBy[m.Method]))
	if namedBy[m.Method] != "" && name != "" {
		h.Set("Mcp-Name", headerValue(name))
	}
	if m.Method == "tools/call" {
		r.mu.Lock()
		params := r.params[name]
		r.mu.Unlock()
		arguments := m.Param("arguments")
		for _, p := range params {
			switch value := rpc.Member(arguments, p.path...); value.Kind() {
			case '"':
				h.Set(p.header, headerValue(unquote(value)))
			case '0', 't', 'f':
				h.Set(p.header, string(value))
			}
		}
	}
	return h
}

// headerValue encodes a text that would not come through a header unchanged.
func headerValue(text string) string {
	const before, after = "=?base64?", "?="
	unsafe := func(r rune) bool { return r < ' ' || r > '~' }
	if strings.ContainsFunc(text, unsafe) || text != strings.TrimSpace(text) ||
		strings.HasPrefix(text, before) && strings.HasSuffix(text, after) {
		return before + base64.StdEncoding.EncodeToString([]byte(text)) + after
	}
	return text
}

// A headerParam is an argument of a tool that its schema wants repeated in a header.
type headerParam struct {
	path   []string
	header string
}

// learnParams notes the header parameters of the tools in a response to tools/list.
func (r *Remote) learnParams(request rpc.Message, response []byte) {
	if request.Method != "tools/list" {
		return
	}
	var tools []struct {
		Name   string `json:"name"`
		Schema any    `json:"inputSchema"`
	}
	json.Unmarshal(rpc.Member(response, "result", "tools"), &tools) // an error lists none
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, tool := range tools {
		delete(r.params, tool.Name)
		if params := headerParams(tool.Schema, nil); params != nil {
			r.params[tool.Name] = params
		}
	}
}

// headerParams finds each x-mcp-header that is reached through properties alone.
func headerParams(schema any, path []string) []headerParam {
	const maxDepth = 32
	object, _ := schema.(map[string]any)
	var params []headerParam
	if name, _ := object["x-mcp-header"].(string); len(path) > 0 && httpguts.ValidHeaderFieldName(name) {
		params = append(params, headerParam{path, "Mcp-Param-" + name})
	}
	properties, _ := object["properties"].(map[string]any)
	for name, property := range properties {
		if len(path) < maxDepth {
			params = append(params, headerParams(property, append(slices.Clip(path), name))...)
		}
	}
	return params
}
