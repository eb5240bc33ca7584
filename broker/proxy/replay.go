package proxy

import (
	"bytes"
	"io"
	"net/http"
	"slices"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// A Playback answers from the record of an earlier run. A proxy that has one has
// no gate, and so no pass with which anything could be sent. Calls may overlap.
type Playback interface {
	// Answer returns what the request got then. An upload is the body, if that is over [policy.MaxBody].
	Answer(request policy.Request, upload io.Reader) Recorded
	// Artifact takes a file that the party hands in, and returns its SHA-256.
	Artifact(name string, content io.Reader) (record.Hash, error)
}

// Recorded is how a request ended. The first of Missing, Denial and Failure that is set counts.
type Recorded struct {
	// Missing says why the record has no answer.
	Missing string
	Denial  *gate.Denial
	// Failure says why no reply came.
	Failure string

	Status int
	Header http.Header
	Body   io.Reader
	// Cut says that the connection broke after Body.
	Cut bool
	// DeniedCalls has the denials of a model's tool calls, by their place in the reply.
	DeniedCalls map[int]*gate.Denial
}

// playBack looks a request up in the record, and answers it unless it got a reply then.
func (x *exchange) playBack(request policy.Request) (recorded Recorded, ended bool) {
	var upload io.Reader
	if x.upload != nil {
		upload = x.upload.reader()
	}
	recorded = x.config.Playback.Answer(request, upload)
	switch {
	case recorded.Missing != "":
		// Clients do not try again after this status.
		x.writeError(x.w, http.StatusBadRequest, "hoplog: "+recorded.Missing)
	case recorded.Denial != nil && request.Route == policy.RouteHTTP:
		x.stopWeb(request.Body, recorded.Denial)
	case recorded.Denial != nil:
		x.stop(recorded.Denial)
	case recorded.Failure != "" || recorded.Status < http.StatusOK || recorded.Status > 999:
		x.writeError(x.w, http.StatusBadGateway, "hoplog: "+recorded.Failure)
	default:
		return recorded, false
	}
	return recorded, true
}

func (x *exchange) playBackWeb(request policy.Request) {
	recorded, ended := x.playBack(request)
	if ended {
		return
	}
	if x.r.Method != http.MethodHead {
		recorded.Header.Del("Content-Length") // a marker is not as long as the value that it hides
	}
	x.writeRecorded(recorded)
}

func (x *exchange) writeRecorded(recorded Recorded) {
	x.writeHeader(recorded.Status, endToEnd(recorded.Header))
	_, err := io.Copy(x.w, recorded.Body)
	if err != nil || recorded.Cut {
		http.NewResponseController(x.w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// playBack delivers a model's recorded reply as the party got it: without the denied calls.
func (a *answer) playBack(request policy.Request) {
	recorded, ended := a.exchange.playBack(request)
	if ended {
		return
	}
	recorded.Header.Del("Content-Length")
	if !stores(a.route.API) && len(recorded.DeniedCalls) == 0 {
		a.writeRecorded(recorded)
		return
	}
	body, err := io.ReadAll(limit(recorded.Body, MaxAnswer))
	if transcript.IsEventStream(recorded.Header.Get("Content-Type")) {
		for event := range transcript.Events(body) {
			a.remember(transcript.EventData(event))
		}
	} else {
		a.remember(body)
	}
	if err == nil && len(recorded.DeniedCalls) > 0 {
		body, err = withoutCalls(request.URL, body, recorded.DeniedCalls)
	}
	if err != nil {
		a.writeError(a.w, http.StatusBadGateway, "hoplog: the recorded reply cannot be read: "+err.Error())
		return
	}
	recorded.Body = bytes.NewReader(body)
	a.writeRecorded(recorded)
}

func withoutCalls(url string, body []byte, denials map[int]*gate.Denial) ([]byte, error) {
	reply, err := policy.ReadReply(url, body)
	if err != nil {
		return nil, err
	}
	var denied []transcript.Denial
	for i, call := range reply.Calls() {
		listed := slices.ContainsFunc(denied, func(d transcript.Denial) bool { return d.Item == call.Item })
		if denials[i] != nil && !listed {
			denied = append(denied, transcript.Denial{Item: call.Item, Reason: denials[i].Error()})
		}
	}
	return transcript.Without(body, denied)
}

// recordRefusal records what never became a request. A playback refuses the same things, and keeps no record.
func (d *Door) recordRefusal(reason string) error {
	if d.config.Playback != nil {
		return nil
	}
	return d.config.Gate.Refuse(d.party, reason)
}

// recordNote is [gate.Gate.Note], but for a playback.
func (d *Door) recordNote(name string, v any) error {
	if d.config.Playback != nil {
		return nil
	}
	return d.config.Gate.Note(d.party, name, v)
}

// recordArtifact hands a party's file to the gate, or to the playback.
func (d *Door) recordArtifact(name string, content io.Reader) (record.Hash, error) {
	if d.config.Playback != nil {
		return d.config.Playback.Artifact(name, content)
	}
	return d.config.Gate.Artifact(d.party, name, content)
}
