package search

import (
	"bytes"
	"compress/gzip"
	"hash/maphash"
	"io"
	"math"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
)

const (
	// MaxText bounds the text that is indexed of one hop, and what is read of one blob or unpacked, in bytes.
	MaxText = 8 << 20
	// maxNesting bounds how often JSON is read inside a string of JSON, as a call's arguments are.
	maxNesting = 3
	// An event of largeEvent bytes may be a logged conversation. Of its strings, those
	// of longString bytes are indexed only once in a run.
	largeEvent, longString = 16 << 10, 64
	// maxSent bounds the strings that are remembered of one run's conversations.
	maxSent = 1 << 20
	// sniffSize is how much of a content tells whether it is text.
	sniffSize = 1024
)

var (
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

	eventStream = regexp.MustCompile(`^\s*(data|event|id|retry)?:`)
	// encodedFile matches the start of a picture or a file in base64.
	encodedFile = regexp.MustCompile(`^(data:[^,]*,)?[A-Za-z0-9+/_-]{900}`)
)

// An extractor turns the hops of one run, in order, into the text that a person would look for.
type extractor struct {
	dir       string
	describer rules.Describer
	seed      maphash.Seed
	// sent holds the strings of the turns of conversations, each of which says the earlier ones again.
	sent map[uint64]bool
	// asked holds the action of each request that waits for approval, for the hop that settles it.
	asked map[uint64]string

	text []byte
	// onceFrom is the size from which a string of the content at hand is left out if it was sent before.
	onceFrom int
}

func newExtractor(dir string) *extractor {
	return &extractor{dir: dir, seed: maphash.MakeSeed(), sent: map[uint64]bool{}, asked: map[uint64]string{}}
}

// pass takes a hop that the index has already, for what later hops need of it.
func (x *extractor) pass(hop *record.Hop) {
	kind := hop.Body.Kind
	isTurn := asksModel(hop) || isLargeEvent(hop)
	if isTurn || waits(hop) || kind == agentrules.KindSettle || kind == record.KindFreeze {
		x.extract(hop)
	}
}

// extract returns a hop's text, with one space for each stretch of white space.
func (x *extractor) extract(hop *record.Hop) string {
	x.text = x.text[:0]
	switch hop.Body.Kind {
	case record.KindOpen, record.KindTerminal, replay.KindIsolation:
		x.addText(x.describer.Describe(hop).Summary)
		return x.finish()
	case record.KindFreeze:
		x.describer.Describe(hop)
	case agentrules.KindRequest, agentrules.KindObserved:
		action := x.describer.Describe(hop).Summary
		x.addText(action)
		if waits(hop) {
			x.asked[hop.Leaf.Seq] = action
		}
	case agentrules.KindSettle:
		x.addText(x.asked[hop.Body.Ref])
		delete(x.asked, hop.Body.Ref)
	}
	conversation := asksModel(hop)
	for i, c := range hop.Body.Content {
		// A policy names every host, tool and decision, whether or not the run used it.
		if hop.Body.Kind != record.KindFreeze || c.Name != agentrules.ContentPolicy {
			x.onceFrom = math.MaxInt
			if conversation && c.Name == agentrules.ContentBody {
				x.onceFrom = 0
			} else if isLargeEvent(hop) {
				x.onceFrom = longString
			}
			x.addContent(x.read(c.Hash, hop.Openings[i]))
		}
	}
	return x.finish()
}

func (x *extractor) finish() string {
	text := bytes.TrimSuffix(x.text[:min(len(x.text), MaxText)], []byte(" "))
	return agentrules.ShortenMarkers(strings.ToValidUTF8(string(text), "\ufffd"))
}

func waits(hop *record.Hop) bool { return hop.Body.Decision == string(policy.Ask) }

func isLargeEvent(hop *record.Hop) bool {
	_, event, _ := hop.Find(rules.KindEvent)
	return event.Size >= largeEvent
}

func asksModel(hop *record.Hop) bool {
	if hop.Body.Kind != agentrules.KindRequest {
		return false
	}
	request, _ := replay.Peek[policy.Request](hop, agentrules.ContentRequest)
	return request.Route == policy.RouteModel
}

// read returns as much of a content as is at hand. A blob may have moved to an archive.
func (x *extractor) read(commitment record.Hash, opening record.Opening) []byte {
	data := opening.Data
	if opening.Form == record.Blob {
		blob, err := journal.OpenBlob(x.dir, commitment)
		if err != nil {
			return nil
		}
		defer blob.Close()
		data, _ = io.ReadAll(io.LimitReader(blob, MaxText))
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, _ = io.ReadAll(io.LimitReader(unpacked, MaxText))
		}
	}
	return data
}

func (x *extractor) addContent(data []byte) {
	start := data[:min(len(data), sniffSize)]
	switch {
	case bytes.IndexByte(start, 0) >= 0: // it is not text
	case eventStream.Match(start) && x.addEvents(data):
	case x.addJSON(data, 0):
	default:
		x.addText(string(data))
	}
}

// addEvents joins the pieces of a model's streamed reply, which may be cut inside
// a word. It reports false, and adds nothing, for a text that is no stream of JSON.
func (x *extractor) addEvents(stream []byte) bool {
	if reply, err := transcript.ReadReply("", stream); err == nil && len(reply.Parts) > 0 {
		x.addText(reply.All())
		return true
	}
	found := false
	for event := range transcript.Events(stream) {
		switch {
		case x.addJSON(transcript.EventData(event), 0):
			found = true
		case found:
			x.addText(string(event))
		case len(transcript.EventData(event)) > 0:
			return false
		}
	}
	return found
}

// addJSON adds the names and values of an object or an array, or a string, with their
// escapes undone. It reports false, and adds nothing, for anything else.
func (x *extractor) addJSON(data jsontext.Value, nesting int) bool {
	if kind := data.Kind(); kind != '{' && kind != '[' && kind != '"' || !data.IsValid(lenient...) {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient...)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return true
		}
		if !strings.ContainsRune("{}[]", rune(token.Kind())) {
			within, count := decoder.StackIndex(decoder.StackDepth())
			x.addString(token.String(), within == '{' && count%2 == 1, nesting)
		}
	}
}

func (x *extractor) addString(s string, isName bool, nesting int) {
	if len(s) >= x.onceFrom && nesting == 0 && x.sentBefore(s) {
		return
	}
	switch {
	case isName:
		x.addText(s + ":")
	case len(s) >= sniffSize && encodedFile.MatchString(s[:sniffSize]):
	case nesting < maxNesting && strings.IndexAny(s, "{[") == 0 && x.addJSON([]byte(s), nesting+1):
	default:
		x.addText(s)
	}
}

func (x *extractor) sentBefore(s string) bool {
	sum := maphash.String(x.seed, s)
	if x.sent[sum] {
		return true
	}
	if len(x.sent) == maxSent {
		clear(x.sent)
	}
	x.sent[sum] = true
	return false
}

func (x *extractor) addText(s string) {
	for field := range strings.FieldsSeq(s) {
		if len(x.text) >= MaxText {
			return
		}
		x.text = append(append(x.text, field...), ' ')
	}
}
