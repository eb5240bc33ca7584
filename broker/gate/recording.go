package gate

import (
	"errors"
	"slices"
	"strings"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// maxSearched bounds the copy of a stream that is kept to search for hidden
// values and for advice. Delivery never waits for it.
const maxSearched = 8 << 20

// A recording turns a reply or a file into content.
type recording struct {
	gate     *Gate
	name     string
	response agentrules.Response
	stream   *journal.Stream
	holding  bool   // whether writes go to held
	held     []byte // what has not gone to stream
}

func (g *Gate) newRecording(name string, status int, header map[string][]string) *recording {
	valid := make(map[string][]string, len(header))
	for key, values := range header {
		key = validText(key)
		for _, value := range values {
			valid[key] = append(valid[key], strings.ToValidUTF8(value, "\ufffd"))
		}
	}
	return &recording{
		gate: g, name: name, response: agentrules.Response{Status: status, Header: valid},
		stream: g.journal.NewStream(name), holding: g.config.Policy.HidesContent() || g.adviser != nil,
	}
}

// Write records bytes.
func (r *recording) Write(b []byte) (int, error) {
	if r.holding && len(r.held)+len(b) <= maxSearched {
		if size := len(r.held) + len(b); size > max(cap(r.held), record.MinBlob) {
			// Growing by steps would leave five times this much garbage.
			r.held = slices.Grow(r.held, maxSearched-len(r.held))
		}
		r.held = append(r.held, b...)
		r.advise(len(b))
		return len(b), nil
	}
	if r.holding {
		r.stream.Write(r.held) // an error stays with the stream
		r.holding, r.held, r.response.Unsearched = false, nil, r.gate.config.Policy.HidesContent()
	}
	return r.stream.Write(b)
}

// advise scores the last n bytes held, with enough before them to catch a
// phrase that two writes share. It cannot wait for the end of a stream: the
// agent may act on the start.
func (r *recording) advise(n int) {
	if r.gate.adviser != nil && r.name == agentrules.ContentReply {
		fresh := r.held[max(len(r.held)-n-256, 0):]
		r.gate.adviser.Read(fresh[:min(len(fresh), maxSearched)])
	}
}

// body returns what was written, hidden whole if any of it is hidden.
func (r *recording) body(k *secretStore) (journal.Content, error) {
	g := r.gate
	defer r.stream.Discard()
	if !g.config.Policy.Exposes(r.response.Header, r.held, g.secrets.echoes) {
		r.stream.Write(r.held)
		return r.stream.Finish()
	}
	content, err := g.journal.Hide(record.HiddenPrefix+r.name, r.held)
	if err == nil {
		k.whole = &content
	}
	return content, err
}

// finish returns a reply's response and body, and gives k what they hide.
func (r *recording) finish(k *secretStore) ([]journal.Content, error) {
	r.advise(len(r.held))
	body, err := r.body(k)
	r.response.Header = r.gate.config.Policy.HideHeader(r.response.Header, k.commit)
	return []journal.Content{journal.JSON(agentrules.ContentResponse, r.response), body}, errors.Join(err, k.err)
}

// discreet returns text that is fit to record. An error from net/http, for
// one, quotes a URL with whatever its query holds.
func (g *Gate) discreet(text string) string {
	if g.exposes(text) {
		return leftOut
	}
	return validText(text)
}

const leftOut = "(left out: it holds a hidden value)"

func (g *Gate) exposes(text string) bool {
	return g.secrets.echoes([]byte(text)) || g.config.Policy.Exposes(nil, []byte(text), g.secrets.echoes)
}
