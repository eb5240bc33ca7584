package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
)

// A refusal is an answer that the gateway gives before any run hears of the request.
type refusal struct {
	status  int
	message string
	cause   error // for the operator alone, since it may name the host's files
}

func (r *refusal) Error() string {
	if r.cause == nil {
		return r.message
	}
	return r.message + ": " + r.cause.Error()
}

func (r *refusal) Unwrap() error { return r.cause }

func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

func unavailable(message string, cause error) error {
	return &refusal{http.StatusServiceUnavailable, message, cause}
}

// write answers a request of which nothing was sent.
func (r *refusal) write(w http.ResponseWriter, request *http.Request) {
	status, message := r.status, r.message
	switch {
	case status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests:
		w.Header().Set("Retry-After", proxy.RetryAfter)
		message += ", so nothing was sent: try again shortly"
	case status == http.StatusUnauthorized && isProxied(request) && !proxy.InTunnel(request):
		status = http.StatusProxyAuthRequired
		w.Header().Set("Proxy-Authenticate", `Basic realm="hoplog"`)
	}
	writeError(w, request, message, status)
}

// isProxied reports whether a request is for the web proxy, and not for one of the gateway's own routes.
func isProxied(r *http.Request) bool {
	return r.Method == http.MethodConnect || r.URL.IsAbs() || proxy.InTunnel(r)
}

// writeError answers in the form that the request's client reads: a vendor's, JSON-RPC's, or plain text.
func writeError(w http.ResponseWriter, r *http.Request, message string, status int) {
	message = "hoplog: " + message
	switch {
	case strings.HasPrefix(r.URL.Path, proxy.MCPPrefix):
		proxy.WriteMCPError(w, status, message)
	case isProxied(r) && !model.IsModelPath(r.URL.Path):
		http.Error(w, message, status)
	default:
		proxy.WriteModelError(w, r, status, message)
	}
}

// OverLimit answers a request that the server turns down before the gateway sees it.
// The form is OpenAI's, which the other vendors' clients read too.
func OverLimit(w http.ResponseWriter, reason string, status int) {
	writeError(w, &http.Request{URL: new(url.URL)}, reason, status)
}
