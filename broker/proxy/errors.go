package proxy

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/gate"
)

// stop answers a request that the gate did not let through.
func (x *exchange) stop(err error) {
	if denial, ok := errors.AsType[*gate.Denial](err); ok {
		x.writeError(x.w, http.StatusForbidden, denial.Error())
		return
	}
	// The cause may name the host's files, and is the owner's to read.
	x.writeError(x.w, http.StatusServiceUnavailable, "hoplog: the run has stopped")
}

// fail records and answers that an allowed request got no usable reply.
func (x *exchange) fail(pass *gate.Pass, cause error) {
	cause = x.scrubbed(cause)
	if err := pass.Fail(cause); err != nil {
		x.stop(err)
		return
	}
	x.writeError(x.w, http.StatusBadGateway, "hoplog: "+cause.Error())
}

// scrubbed is for errors, which may quote what an upstream sent.
func (x *exchange) scrubbed(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(x.config.Keys.String(err.Error()))
}

func textError(w http.ResponseWriter, status int, message string) {
	http.Error(w, message, status)
}

// modelError answers in a form that both OpenAI's and Anthropic's clients read.
func modelError(w http.ResponseWriter, status int, message string) {
	kind, code := "invalid_request_error", "invalid_request"
	switch {
	case status == http.StatusForbidden:
		// Clients take 401 and 403 for a bad key and give up, and retry 429
		// and 5xx. This is how OpenAI itself turns one prompt down.
		status, code = http.StatusBadRequest, "invalid_prompt"
	case status >= 500:
		kind, code = "api_error", "upstream_error"
	}
	writeJSON(w, status, map[string]any{
		"type":  "error",
		"error": map[string]any{"type": kind, "code": code, "message": message, "param": nil},
	})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.MarshalWrite(w, v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}
