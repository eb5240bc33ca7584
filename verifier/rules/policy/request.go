package policy

import (
	"net/netip"
	"strings"

	"github.com/go-json-experiment/json"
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
		if strings.EqualFold(key, name) {
			values = append(values, more...)
		}
	}
	return values
}

// Compressed reports whether a header announces a body that cannot be read as it is.
func Compressed(header map[string][]string) bool {
	for _, coding := range HeaderValues(header, "Content-Encoding") {
		if coding != "" && !strings.EqualFold(coding, "identity") {
			return true
		}
	}
	return false
}
