package transcript

import (
	"bytes"
	"cmp"
	"fmt"
)

// An MCPMessage is a request, a notification or a response of MCP.
type MCPMessage struct {
	// ID is the message's id as JSON, and empty for a notification.
	ID string
	// Method is empty for a response.
	Method string
	// Params is a JSON object, which is empty if the message has none.
	Params []byte
	// Call is set for tools/call.
	Call *Call
	// Retry says that a request comes again, with the input that the server asked for.
	Retry bool
	// State is the requestState of a retry, or of a result that needs input.
	State string

	// Result is set for a response. It is Failed for an error of either kind.
	Result *Part
	// NeedsInput says that the result is not final: the server wants Asks
	// answered, and the request sent again.
	NeedsInput bool
	Asks       []MCPAsk
	// Tools is set for the result of tools/list.
	Tools []MCPTool
}

// An MCPAsk is a request from the server inside a result, such as one for sampling.
type MCPAsk struct {
	Key, Method string
	Params      []byte
}

// An MCPTool is a tool as a server lists it.
type MCPTool struct {
	Name string
	// Definition is the same for each spelling of the same JSON.
	Definition []byte
}

// ReadMCP reads one message, a batch, or a stream of server-sent events, in
// any revision up to 2026-07-28. After an error nothing is known of the body.
func ReadMCP(body []byte) ([]MCPMessage, error) {
	documents := [][]byte{body}
	if !isJSON(body) {
		documents = nil
		for event := range Events(body) {
			if err := checkEvent(event); err != nil {
				return nil, fmt.Errorf("the MCP message cannot be read: %w", err)
			}
			if data := bytes.TrimSpace(EventData(event)); len(data) > 0 {
				documents = append(documents, data)
			}
		}
	}
	var messages []MCPMessage
	for _, data := range documents {
		root, err := parse(data)
		if err == nil {
			for _, n := range root.oneOrMore() {
				messages = append(messages, readMCPMessage(n))
			}
			err = root.doc.err
		}
		if err != nil {
			return nil, fmt.Errorf("the MCP message cannot be read: %w", err)
		}
	}
	return messages, nil
}

func readMCPMessage(n *node) MCPMessage {
	params, result, fault := n.get("params"), n.get("result"), n.get("error")
	m := MCPMessage{
		ID:     string(canonical(n.get("id").json())),
		Method: n.get("method").exact(),
		Params: arguments(string(params.json())),
		Retry:  params.get("inputResponses") != nil || params.get("requestState") != nil,
		State:  cmp.Or(params.get("requestState"), result.get("requestState")).text(),
	}
	if isResponse := result != nil || fault != nil; isResponse == (m.Method != "") {
		n.failf("it is not exactly one of a request and a response")
	}
	switch {
	case m.Method == "tools/call":
		m.Call = &Call{ID: m.ID, Name: params.get("name").exact(), Type: m.Method}
		m.Call.Args = arguments(params.get("arguments").exact())
	case fault != nil:
		text := cmp.Or(fault.get("message"), fault).text()
		m.Result = &Part{Kind: KindResult, CallID: m.ID, Text: text, Failed: true}
	case result != nil:
		text := resultText(result.get("content"))
		if text == "" {
			text = cmp.Or(result.get("structuredContent"), result).text()
		}
		m.Result = &Part{Kind: KindResult, CallID: m.ID, Text: text, Failed: result.get("isError").isTrue()}
	}
	asks := result.get("inputRequests")
	if asks != nil && !asks.is('{') {
		n.failf("its inputRequests is not an object")
	}
	m.NeedsInput = asks != nil || result.get("resultType").text() == "input_required"
	for _, ask := range asks.members() {
		m.Asks = append(m.Asks, MCPAsk{ask.key, ask.get("method").exact(), arguments(ask.get("params").exact())})
	}
	for _, tool := range result.get("tools").oneOrMore() {
		m.Tools = append(m.Tools, MCPTool{tool.get("name").text(), canonical(tool.json())})
	}
	return m
}
