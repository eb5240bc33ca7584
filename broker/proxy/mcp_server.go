package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/verifier/rules/policy"
)

// MCPPrefix is where a door serves an MCP server, followed by its name.
const MCPPrefix = "/mcp/"

// An MCPServer speaks streamable HTTP at a URL that the operator named.
type MCPServer struct {
	Name, URL string

	target *url.URL
	key    string
}

var mcpName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

// ParseMCPServer reads NAME=URL, and takes the server's bearer token, if it has one,
// from the variable NAME_MCP_TOKEN. Errors do not repeat the URL, which may hold a key.
func ParseMCPServer(spec string) (MCPServer, error) {
	name, address, _ := strings.Cut(spec, "=")
	target, err := url.Parse(address)
	if !mcpName.MatchString(name) || err != nil || target.Scheme != "http" && target.Scheme != "https" ||
		target.Hostname() == "" {
		return MCPServer{}, errors.New("--mcp takes a lower-case NAME=URL, such as docs=https://example.com/mcp")
	}
	s := MCPServer{Name: name, URL: target.String(), target: target}
	s.key = strings.TrimSpace(os.Getenv(s.variable()))
	switch {
	case target.User != nil || target.RawQuery+target.Fragment != "":
		return MCPServer{}, fmt.Errorf("an MCP server's URL is recorded, so it may hold no password or query: "+
			"put the token in %s", s.variable())
	case strings.ContainsFunc(s.key, unicode.IsControl):
		return MCPServer{}, fmt.Errorf("%s holds a line break or the like, which no header can carry",
			s.variable())
	}
	return s, nil
}

func (s MCPServer) variable() string {
	return strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_")) + "_MCP_TOKEN"
}

// Key returns the server's token, for [Config].Keys. It may be empty.
func (s MCPServer) Key() string { return s.key }

// String keeps the token out of anything that is printed.
func (s MCPServer) String() string { return s.Name + "=" + s.URL }

// WriteMCPError answers with a JSON-RPC error that belongs to no request.
func WriteMCPError(w http.ResponseWriter, status int, message string) {
	const serverError = -32000
	writeJSON(w, status, map[string]any{
		"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": serverError, "message": message},
	})
}

// callMCP relays one HTTP request to a named server. The client's MCP session is its own affair.
func (x *exchange) callMCP(name string) {
	x.writeError = WriteMCPError
	at := slices.IndexFunc(x.config.MCP, func(s MCPServer) bool { return s.Name == name })
	if at < 0 {
		x.refuse(http.StatusNotFound, "there is no MCP server named %.50q: a gateway takes --mcp NAME=URL", name)
		return
	}
	if !slices.Contains([]string{http.MethodPost, http.MethodGet, http.MethodDelete}, x.r.Method) {
		x.refuse(http.StatusMethodNotAllowed, "an MCP server takes POST, GET and DELETE, and not %.20q",
			x.r.Method)
		return
	}
	server := x.config.MCP[at]
	request, ok := x.request(policy.RouteMCP, server.target)
	if !ok {
		return
	}
	for _, field := range append(model.KeyHeaders(), "Range") {
		delete(request.Header, field)
	}
	pass, err := x.config.Gate.Decide(x.ctx, x.party, request)
	if err != nil {
		x.stopWeb(request.Body, err)
		return
	}
	reply, err := x.sendMCP(server, request)
	if err != nil {
		x.fail(pass, fmt.Errorf("no reply from the MCP server %s: %w", name, err))
		return
	}
	defer reply.Body.Close()
	if isEncoded(reply) {
		x.fail(pass, fmt.Errorf("the reply of %s is encoded as %.40q, which was not asked for", name,
			encoding(reply)))
		return
	}
	header := x.replyHeader(reply)
	header.Del("Location") // a client that followed it would take its token round the gate
	x.deliverMCP(pass, request.Body, reply.StatusCode, header, x.replyBody(reply))
}

func (x *exchange) sendMCP(server MCPServer, request policy.Request) (*http.Response, error) {
	out, err := outgoing(x.ctx, request)
	if err != nil {
		return nil, err
	}
	if server.key != "" {
		out.Header.Set("Authorization", "Bearer "+server.key)
	}
	return x.models.transport.RoundTrip(out)
}
