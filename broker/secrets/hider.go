// Package secrets keeps secrets out of a run's record, and the broker's own
// credentials out of its traffic as well.
//
// A [Hider] changes only what is recorded. It finds a secret by the name in front
// of it, by a library of patterns, or by its value once that is known, and puts a
// marker in its place. Make one for each run, and call [Hider.NewHop] for each hop.
// docs/secrets.md says what is found and what is not.
//
// [Keys] are overwritten in what is delivered too.
package secrets

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

// A value past either limit is hidden all the same, but nothing keeps its opening.
const (
	// MaxInHop bounds the hidden values that one hop names.
	MaxInHop = 200
	// maxInRun bounds the values that a run stores, and recognises again.
	maxInRun = 4096
)

// A Hider hides the secrets of one run. It is safe for concurrent use.
type Hider struct {
	finder *finder
	policy *policy.Policy // nil if the run has none
	// salt commits to the values past maxInRun. It is never stored.
	salt record.Nonce

	mu     sync.Mutex
	values map[record.Hash]journal.Content // by the value's SHA-256
	count  int
}

// NewHider returns a hider that searches in every way.
func NewHider() *Hider {
	return &Hider{finder: newFinder(), salt: record.NewNonce(), values: map[record.Hash]journal.Content{}}
}

// NewGivenHider returns a hider that searches only for what [Hider.Give] names.
// It is for a run that plants false secrets, and must be able to read them.
func NewGivenHider() *Hider {
	h := NewHider()
	h.finder.givenOnly = true
	return h
}

// Follow makes the hider apply a policy's hidden block too. A value that stands in
// the public text, which the run freezes anyway, is never taken for a secret:
// the rules may need to read it. Call Follow before the hider is shared.
func (h *Hider) Follow(p *policy.Policy, public string) {
	h.policy = p
	h.finder.follow(p.Hidden, public)
}

// Count returns how many different values have been hidden.
func (h *Hider) Count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.count
}

// Summary returns the sentence with which a run that hid count values ends.
func Summary(count int) string {
	if count == 0 {
		return "Hidden as secrets: 0 values."
	}
	return fmt.Sprintf("Hidden as secrets: %s. The bundle holds only commitments; hoplog shred destroys the values.",
		text.Count(count, "value"))
}

// commit returns a value's commitment, and its content unless the run has stored its fill.
func (h *Hider) commit(digest record.Hash, value []byte) (record.Hash, *journal.Content) {
	h.mu.Lock()
	defer h.mu.Unlock()
	content, ok := h.values[digest]
	if !ok {
		h.count++
		if len(h.values) == maxInRun {
			return record.Commit(h.salt, value), nil
		}
		content = journal.Hidden(record.HiddenPrefix, value)
		h.values[digest] = content
	}
	return content.Hash(), &content
}

// A Hop hides the values of one hop. It is not safe for concurrent use.
type Hop struct {
	hider   *Hider
	named   map[record.Hash]bool // the commitments in content
	content []journal.Content
	markers int
}

// NewHop starts a hop.
func (h *Hider) NewHop() *Hop { return &Hop{hider: h} }

// Content returns the hidden values so far, which the hop must hold.
func (h *Hop) Content() []journal.Content { return h.content }

// Changed reports whether anything has been hidden.
func (h *Hop) Changed() bool { return h.markers > 0 }

func (h *Hop) commit(value []byte) record.Hash {
	h.markers++
	commitment, content := h.hider.commit(sha256.Sum256(value), value)
	if content != nil && !h.named[commitment] && len(h.content) < MaxInHop {
		if h.named == nil {
			h.named = map[record.Hash]bool{}
		}
		h.named[commitment] = true
		h.content = append(h.content, content.As(record.HiddenPrefix+strconv.Itoa(len(h.content)+1)))
	}
	return commitment
}

// Bytes returns a text, a JSON document or a stream of events with its secrets
// hidden. It leaves data unchanged, and returns it if there are none.
func (h *Hop) Bytes(data []byte) []byte {
	data = h.byPolicy(data)
	return h.replace(data, h.hider.finder.search(data))
}

// String is [Hop.Bytes] for a string.
func (h *Hop) String(s string) string {
	if hidden := h.Bytes([]byte(s)); string(hidden) != s {
		return string(hidden)
	}
	return s
}

// Whole hides all of a text, whatever it holds.
func (h *Hop) Whole(s string) string {
	if s == "" {
		return ""
	}
	return policy.NewMarker(h.commit([]byte(s)), "")
}

// Args returns a command line with its secrets hidden.
func (h *Hop) Args(args []string) []string {
	// Neither call can fail: any strings can be encoded, and hiding keeps JSON whole.
	data, _ := json.Marshal(args, jsontext.AllowInvalidUTF8(true))
	var hidden []string
	json.Unmarshal(h.Bytes(data), &hidden)
	return hidden
}

// JSON is [journal.JSON] with the secrets hidden.
func (h *Hop) JSON(name string, v any) journal.Content {
	data, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return journal.JSON(name, v) // which carries the error
	}
	return journal.Bytes(name, h.Bytes(data))
}

// replace puts a marker in place of each span. The spans are in order, and apart.
func (h *Hop) replace(data []byte, spans []span) []byte {
	if len(spans) == 0 {
		return data
	}
	const markerRoom = 80
	out := make([]byte, 0, len(data)+len(spans)*markerRoom)
	at := 0
	for _, s := range spans {
		out = append(out, data[at:s.start]...)
		if !s.continues {
			out = append(out, policy.NewMarker(h.commit([]byte(s.value)), s.quote)...)
		}
		at = s.end
	}
	return append(out, data[at:]...)
}

// avoidMarkers drops the spans that would cut into a marker.
func avoidMarkers(data []byte, spans []span) []span {
	if len(spans) == 0 || !bytes.Contains(data, []byte("hidden")) {
		return spans
	}
	markers := policy.FindMarkers(data)
	return slices.DeleteFunc(spans, func(s span) bool {
		next, _ := slices.BinarySearchFunc(markers, s.start+1, func(m []int, at int) int { return m[1] - at })
		return next < len(markers) && markers[next][0] < s.end
	})
}
