package policy

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/text"
)

const (
	// MaxBody bounds a request's body, in bytes. Rules read all of it.
	MaxBody = 15 << 20
	// MaxHead bounds a request's URL and headers together, in bytes.
	MaxHead = 128 << 10

	// MethodSend is the method of one message sent on an open WebSocket.
	MethodSend = "SEND"
)

// A Route is the door by which a request came.
type Route string

const (
	RouteModel  Route = "model"  // to a model that the operator named
	RouteMCP    Route = "mcp"    // one JSON-RPC message or batch, to a server that the operator named
	RouteHTTP   Route = "http"   // to anywhere else
	RouteAnswer Route = "answer" // a model's whole reply, on its way to the agent

	// The /1 rules do not have these.
	RouteCall  Route = "call"  // one tool call in a model's reply, on its way to the agent
	RouteInput Route = "input" // what an MCP server asks of the client, on its way there
	RouteExec  Route = "exec"  // a program that is about to run
)

// A Request is exactly what is sent if the policy lets it. Everything that a
// rule sees is derived from it, so what is recorded is what was judged.
type Request struct {
	Route  Route  `json:"route"`
	Method string `json:"method,omitempty"`
	URL    string `json:"url,omitempty"`
	// Address is what the host resolved to, for RouteHTTP.
	Address netip.Addr          `json:"address,omitzero"`
	Header  map[string][]string `json:"header,omitempty"`
	// Body is recorded beside the rest, as bytes.
	Body []byte `json:"-"`
	// Upload is the size of a body over MaxBody, which is recorded but which no rule reads.
	Upload uint64 `json:"upload,omitzero"`
}

// Inward reports whether the route leads to the agent, from the reply to an earlier request.
func (r Route) Inward() bool { return r == RouteAnswer || r == RouteCall || r == RouteInput }

// HasResult reports whether a request on the route is sent on, and so is owed a result.
func (r Route) HasResult() bool { return !r.Inward() && r != RouteExec }

// CheckUpload refuses a body over MaxBody that is compressed, or starts as JSON could.
// No rule reads such a body, so it must not be able to hold a tool call.
func CheckUpload(header map[string][]string, start []byte) error {
	if Compressed(header) || resemblesJSON(append(slices.Clip(start), '{')) {
		return fmt.Errorf("a request's body has at most %d MiB if it is compressed or starts like JSON",
			MaxBody>>20)
	}
	return nil
}

// ToolCall returns the request for a call to a tool that runs in this process.
func ToolCall(name string, args any) (Request, error) {
	body, err := json.Marshal(map[string]any{
		"jsonrpc": "2.0", "id": 1, "method": "tools/call",
		"params": map[string]any{"name": name, "arguments": args},
	}, json.Deterministic(true))
	return Request{Route: RouteMCP, Body: body}, err
}

// HeaderValues returns the values of a header, however its name is spelt.
func HeaderValues(header map[string][]string, name string) []string {
	var values []string
	for key, more := range header {
		if text.EqualFold(key, name) {
			values = append(values, more...)
		}
	}
	return values
}

// Compressed reports whether a header announces a body that cannot be read as it is.
func Compressed(header map[string][]string) bool {
	for _, coding := range HeaderValues(header, "Content-Encoding") {
		if coding != "" && !text.EqualFold(coding, "identity") {
			return true
		}
	}
	return false
}
