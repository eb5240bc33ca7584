package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/verifier/rules/policy"
)

// A Tool runs in the broker's process, once the gate has allowed the call. It gets its
// arguments as JSON. Its result, or the text of its error, is recorded and goes to the party.
type Tool func(ctx context.Context, args []byte) (result any, err error)

func toolError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"error": message})
}

func (x *exchange) callTool(name string) {
	x.writeError = toolError
	tool, ok := x.config.Tools[name]
	if !ok {
		x.refuse(http.StatusNotFound, "this run has no tool %.200q", name)
		return
	}
	posted, ok := x.request(policy.RouteMCP, x.r.URL)
	if !ok {
		return
	}
	args := jsontext.Value(posted.Body)
	call, err := policy.ToolCall(name, args)
	if err != nil || args.Kind() != '{' {
		x.refuse(http.StatusBadRequest, "the arguments of %s are not one JSON object with distinct keys", name)
		return
	}
	pass, err := x.config.Gate.Decide(x.ctx, x.party, call)
	if err != nil {
		x.stop(err)
		return
	}
	status := http.StatusOK
	result, err := tool(x.ctx, args)
	if err != nil {
		status, result = http.StatusUnprocessableEntity, map[string]string{"error": err.Error()}
	}
	body, err := json.Marshal(result, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		x.fail(pass, err)
		return
	}
	x.deliverWhole(pass, status, http.Header{"Content-Type": {"application/json"}}, x.config.Keys.Bytes(body))
}

const maxArtifactName = 255

func (x *exchange) keepArtifact(name string) {
	size := x.r.ContentLength
	switch {
	case name == "" || len(name) > maxArtifactName:
		x.refuse(http.StatusBadRequest, "an artifact's name has 1 to %d bytes", maxArtifactName)
	case size < 0:
		x.refuse(http.StatusLengthRequired, "the artifact %q has no Content-Length", name)
	case size > MaxArtifacts || !x.chargeArtifact(size):
		x.refuse(http.StatusRequestEntityTooLarge, "with the artifact %q, %v", name, limitError(MaxArtifacts))
	default:
		// The prefix keeps a party from passing its file off as one that the recorder made.
		keys := x.config.Keys
		sum, err := x.recordArtifact("sent/"+keys.String(name), keys.Reader(x.r.Body))
		if errors.Is(err, io.ErrUnexpectedEOF) {
			x.refuse(http.StatusBadRequest, "the artifact %q is incomplete", name)
		} else if err != nil {
			x.stop(err)
		} else {
			writeJSON(x.w, http.StatusCreated, map[string]any{"sha256": sum})
		}
	}
}

// chargeArtifact takes an artifact's size from the quota, if it fits. One that does not costs nothing.
func (x *exchange) chargeArtifact(size int64) bool {
	cost := max(size, 4096)
	if x.artifactBytes.Add(cost) > MaxArtifacts {
		x.artifactBytes.Add(-cost)
		return false
	}
	return true
}
