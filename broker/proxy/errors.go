package proxy

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/model"
)

// An errorWriter answers in the form that a route's clients understand.
type errorWriter func(w http.ResponseWriter, status int, message string)

func textError(w http.ResponseWriter, status int, message string) {
	http.Error(w, message, status)
}

func modelError(route model.Route) errorWriter {
	return func(w http.ResponseWriter, status int, message string) {
		status, body := route.Error(status, message)
		writeJSON(w, status, body)
	}
}

// refuse records and answers something that never became a request.
func (x *exchange) refuse(status int, format string, args ...any) {
	reason := x.config.Keys.String(fmt.Sprintf(format, args...))
	if err := x.recordRefusal(reason); err != nil {
		x.stop(err)
		return
	}
	x.writeError(x.w, status, "hoplog refused this: "+reason)
}

// stop answers a request that the gate did not let through.
func (x *exchange) stop(err error) {
	if denial, ok := errors.AsType[*gate.Denial](err); ok && denial.RetryAfter > 0 {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(denial.RetryAfter.Seconds()))))
	}
	status, message := explain(err)
	if errors.Is(context.Cause(x.ctx), ErrStopping) {
		status, message = http.StatusServiceUnavailable, "hoplog: "+ErrStopping.Error()
	}
	if x.shared && status == http.StatusServiceUnavailable {
		x.w.Header().Set("Retry-After", RetryAfter)
	}
	x.writeError(x.w, status, message)
}

// explain returns what a party is told of an error from the gate.
func explain(err error) (status int, message string) {
	denial, ok := errors.AsType[*gate.Denial](err)
	switch {
	case !ok:
		// The cause may name the host's files, and is the owner's to read.
		return http.StatusServiceUnavailable, "hoplog: the run has stopped"
	case denial.RetryAfter > 0:
		return http.StatusTooManyRequests, denial.Error()
	}
	return http.StatusForbidden, denial.Error()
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
	return errors.New(x.encodedSecrets.String(x.config.Keys.String(err.Error())))
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(marshal(v))
}

// marshal is for maps of plain values, which cannot fail.
func marshal(v any) []byte {
	data, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return data
}
