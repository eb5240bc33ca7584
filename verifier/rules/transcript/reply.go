package transcript

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// maxParts bounds the parts of one reply. The pieces of one streamed text count once.
const maxParts = 10_000

// ReadReply reads a model's whole reply: JSON, a stream of server-sent events,
// or an error. It tells the format by the shape of the body, so api may be
// empty. Only for [Plain] is a body of no known shape accepted.
//
// After an error nothing is known of the reply, and it must not be delivered.
func ReadReply(api API, body []byte) (*Reply, error) {
	b := &builder{streamed: !isJSON(body)}
	if b.streamed {
		for event := range Events(body) {
			b.readEvent(event)
		}
	} else {
		b.readWhole(body)
	}
	return b.finish(api)
}

func isJSON(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) > 0 && (body[0] == '{' || body[0] == '[')
}

// A reader reads the replies of one API into a builder.
type reader interface {
	// read takes a whole reply or one event, and marks the nodes that belong to a call.
	read(doc *node) timing
	// finish adds the parts that were still open.
	finish()
	// edit returns what takes the place of a document that read has marked. It
	// is called after finish, in order, and returns one value for a whole reply.
	edit(doc *node, denied *denials) []jsontext.Value
}

// A timing says when an event may be delivered.
type timing int

const (
	atOnce    timing = iota // even ahead of events that wait
	inOrder                 // unless an earlier event waits
	afterGate               // it is a part of a call, or ends the reply
)

// A builder gathers one reply.
type builder struct {
	reply    Reply
	streamed bool
	reader   reader // nil until a document shows the format
	items    int
	texts    map[textKey]*growingText
	wrote    int  // counts the calls of write
	rewrite  bool // clients could read the calls otherwise, so they are written afresh
	begun    bool // an event has been read
	ended    bool // by "[DONE]"
	// eventName and eventType are those of the event that is being read.
	eventName, eventType string
	err                  error
}

// A textKey names a text that arrives in pieces.
type textKey struct {
	kind         Kind
	place, index int
	field        string
}

type growingText struct {
	part int // in reply.Parts
	text []byte
}

func (b *builder) fail(err error) { b.err = cmp.Or(b.err, err) }

func (b *builder) newItem() int {
	b.items++
	if b.items > maxParts {
		b.fail(fmt.Errorf("it has over %d parts", maxParts))
	}
	return b.items
}

// add appends parts, and gives their calls the item.
func (b *builder) add(item int, parts ...Part) {
	for _, part := range parts {
		if part.Call != nil {
			part.Call.Item = item
		}
	}
	b.reply.Parts = append(b.reply.Parts, parts...)
	if len(b.reply.Parts) > maxParts {
		b.fail(fmt.Errorf("it has over %d parts", maxParts))
	}
}

// write appends a piece to a text.
func (b *builder) write(key textKey, piece string) {
	if piece == "" {
		return
	}
	if b.texts == nil {
		b.texts = map[textKey]*growingText{}
	}
	if b.texts[key] == nil {
		b.texts[key] = &growingText{part: len(b.reply.Parts)}
		b.add(0, Part{Kind: key.kind})
	}
	b.texts[key].text = append(b.texts[key].text, piece...)
	b.wrote++
}

func (b *builder) closeTexts() {
	for _, growing := range b.texts {
		b.reply.Parts[growing.part].Text = string(growing.text)
	}
}

// end notes why the reply ended. Of several choices, the first that did not end well counts.
func (b *builder) end(reason string, known map[string]Finish) {
	if reason != "" && slices.Contains([]Finish{Unfinished, Stopped, Called}, b.reply.Finish) {
		b.reply.Finish = cmp.Or(known[reason], Unknown)
		b.reply.Reason = reason
	}
}

// count notes usage. A stream gives running totals.
func (b *builder) count(input, output int64) {
	b.reply.Usage.Input = max(b.reply.Usage.Input, input)
	b.reply.Usage.Output = max(b.reply.Usage.Output, output)
}

// readHead reads what OpenAI's and Anthropic's formats all have at the top of a reply.
func (b *builder) readHead(head *node) {
	b.reply.ID = cmp.Or(b.reply.ID, head.get("id").text())
	b.reply.Model = cmp.Or(head.get("model").text(), b.reply.Model)
	usage := head.get("usage")
	input := cmp.Or(usage.get("prompt_tokens"), usage.get("input_tokens")).number()
	if usage.get("prompt_tokens") == nil {
		input += usage.get("cache_creation_input_tokens").number() + usage.get("cache_read_input_tokens").number()
	}
	b.count(input, cmp.Or(usage.get("completion_tokens"), usage.get("output_tokens")).number())
}

// readWhole reads a reply that is JSON. Gemini's may be a list of chunks.
func (b *builder) readWhole(body []byte) *node {
	root, err := parse(body)
	if err != nil {
		b.fail(err)
		return nil
	}
	for _, doc := range root.oneOrMore() {
		b.read(doc)
	}
	return root
}

// readEvent reads one event of a stream. The node is nil for an event with no JSON.
func (b *builder) readEvent(event []byte) (*node, timing) {
	data := bytes.TrimSpace(EventData(event))
	b.fail(checkEvent(event))
	if b.begun && bytes.HasPrefix(event, []byte(byteOrderMark)) {
		b.fail(errors.New("it has a byte order mark after its start"))
	}
	b.begun = true
	switch {
	case b.err != nil:
		return nil, afterGate
	case len(data) == 0:
		return nil, atOnce
	case string(data) == "[DONE]":
		b.ended = true
		return nil, afterGate
	case b.ended:
		b.fail(errors.New("it goes on after [DONE], where clients stop reading"))
		return nil, afterGate
	}
	doc, err := parse(data)
	if err != nil {
		b.fail(err)
		return nil, afterGate
	}
	// Some clients go by an event's name, and others by the type in its data.
	b.eventName = EventField(event, "event")
	if b.eventName == "message" {
		b.eventName = ""
	}
	b.eventType = cmp.Or(doc.get("type").exact(), b.eventName)
	if b.eventName != "" && b.eventName != b.eventType && b.eventName != "error" {
		doc.failf("an event named %.40q has the type %.40q", b.eventName, b.eventType)
	}
	when := b.read(doc)
	if b.err != nil {
		when = afterGate
	}
	return doc, when
}

func (b *builder) read(doc *node) timing {
	defer func() { b.fail(doc.doc.err) }()
	if !doc.is('{') {
		doc.failf("it is not a JSON object")
	}
	failed := b.readError(doc)
	claimed := false
	for _, f := range formats {
		if !f.claims(doc, b.eventType) {
			continue
		}
		claimed = true
		if b.reader == nil {
			b.reader = f.newReader(b)
			b.reply.API = f.api
		}
		if b.reply.API != f.api {
			doc.failf("it mixes the formats %s and %s", b.reply.API, f.api)
		}
	}
	switch {
	case doc.doc.err != nil:
		return afterGate
	case claimed:
		return b.reader.read(doc)
	case failed:
		return afterGate
	case b.eventType == "ping" || b.eventType == "keepalive":
		return atOnce
	case b.eventType != "":
		return b.readUnknown(b.eventType, doc)
	}
	b.readHead(doc)
	if b.streamed && doc.get("usage") == nil {
		b.write(textKey{kind: KindOther}, doc.text()+"\n")
	}
	return inOrder
}

// readUnknown makes a call of an event that no reader knows.
func (b *builder) readUnknown(name string, doc *node) timing {
	doc.item = b.newItem()
	b.add(doc.item, callPart(unknownCall(name, doc)))
	return afterGate
}

func (b *builder) finish(api API) (*Reply, error) {
	if b.reader != nil && b.err == nil {
		b.reader.finish()
	}
	b.closeTexts()
	reply := &b.reply
	if b.reader == nil && reply.Error == nil && api != Plain {
		b.fail(errors.New("it is not in a known format"))
	}
	for _, call := range reply.Calls() {
		if call.Name == "" {
			b.fail(errors.New("a call in it names no tool"))
		}
		if reply.Finish == Stopped && !call.Hosted {
			reply.Finish = Called
		}
	}
	if b.err != nil {
		return nil, fmt.Errorf("the model's reply cannot be read: %w", b.err)
	}
	return reply, nil
}
