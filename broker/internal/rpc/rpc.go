// Package rpc reads as much of JSON-RPC as a relay needs, and writes its
// errors. Call [Split] on a line or a body.
package rpc

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/gate"
)

// The codes of the errors that a relay itself gives.
const (
	CodeParse    = -32700
	CodeInvalid  = -32600
	CodeInternal = -32603
	// CodeDenied lies outside the range that JSON-RPC and MCP reserve.
	CodeDenied = 403
)

// A Message is a request, a notification or a response.
type Message struct {
	Raw     jsontext.Value `json:"-"` // on one line
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
}

// Reading is lenient, so that an ambiguous message reaches the gate, which
// records it and denies it.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Split returns the one message in data, or the members of a batch.
func Split(data []byte) (messages []Message, batch bool, err error) {
	values := []jsontext.Value{data}
	batch = values[0].Kind() == '['
	if batch {
		values = nil
		if err := json.Unmarshal(data, &values, lenient); err != nil {
			return nil, false, err
		}
	}
	for _, value := range values {
		m := Message{Raw: bytes.Clone(bytes.TrimSpace(value))}
		if err := json.Unmarshal(m.Raw, &m, lenient); err != nil {
			return nil, false, err
		}
		if m.Method == "" && m.ID == nil {
			return nil, false, errors.New("neither a method nor an id")
		}
		// Some servers end a line at a carriage return too. They would see
		// several messages where the gate saw one.
		if bytes.ContainsAny(m.Raw, "\r\n") {
			if err := m.Raw.Compact(); err != nil {
				return nil, false, err
			}
		}
		messages = append(messages, m)
	}
	if len(messages) == 0 {
		return nil, false, errors.New("an empty batch")
	}
	return messages, batch, nil
}

// IsRequest reports whether the message expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether the message answers a request.
func (m Message) IsResponse() bool { return m.Method == "" }

// Param returns one of the message's named parameters, or nil.
func (m Message) Param(name string) jsontext.Value { return Member(m.Params, name) }

// Member returns the value at a path of names in nested objects, or nil.
func Member(value jsontext.Value, path ...string) jsontext.Value {
	for _, name := range path {
		var members map[string]jsontext.Value
		json.Unmarshal(value, &members, lenient) // what is no object has none
		value = members[name]
	}
	return value
}

// Key returns the same text for every spelling of an id.
func Key(id jsontext.Value) string {
	id = id.Clone()
	id.Format(jsontext.CanonicalizeRawFloats(true), jsontext.PreserveRawStrings(false))
	return string(id)
}

// Error returns an error response. The id may be nil.
func Error(id jsontext.Value, code int, message string) []byte {
	type failure struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	// An id that came from Split is valid JSON, so this cannot fail.
	data, _ := json.Marshal(struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   failure        `json:"error"`
	}{"2.0", id, failure{code, message}}, lenient)
	return data
}

// Join returns the response to a batch.
func Join(responses [][]byte) []byte {
	return append(append([]byte{'['}, bytes.Join(responses, []byte{','})...), ']')
}

// Denied returns the response to a body that the gate denied. It returns nil
// if err is no denial, or if the body holds no JSON-RPC request.
func Denied(body []byte, err error) []byte {
	denial, ok := errors.AsType[*gate.Denial](err)
	if !ok {
		return nil
	}
	messages, batch, _ := Split(body)
	var responses [][]byte
	for _, m := range messages {
		if m.Version == "2.0" && m.IsRequest() {
			responses = append(responses, Error(m.ID, CodeDenied, denial.Error()))
		}
	}
	switch {
	case len(responses) == 0:
		return nil
	case batch:
		return Join(responses)
	}
	return responses[0]
}
