package transcript

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// DenialNotice begins each line of the text that stands for denied calls.
const DenialNotice = "[hoplog: the call of "

// A Denial says that a call must not reach the agent.
type Denial struct {
	Item int // of the [Call]
	// Reason is a sentence for the agent.
	Reason string
}

// denials are the items to take out of a reply, and the text to put in.
type denials struct {
	items  map[int]bool
	notice string
	told   bool // the notice has been written
}

func newDenials(reply *Reply, denied []Denial) *denials {
	reasons := map[int]string{}
	for _, denial := range denied {
		reasons[denial.Item] = denial.Reason
	}
	d := &denials{items: map[int]bool{}}
	var lines []string
	for _, call := range reply.Calls() {
		if reason, ok := reasons[call.Item]; ok && !d.items[call.Item] {
			d.items[call.Item] = true
			lines = append(lines, fmt.Sprintf("%s%.100s was withheld: %s]", DenialNotice, call.Name, reason))
		}
	}
	d.notice = strings.Join(lines, "\n")
	if d.notice != "" && reply.Text() != "" {
		d.notice = "\n\n" + d.notice
	}
	return d
}

// leavesCalls reports whether the agent still has a call to run.
func (d *denials) leavesCalls(reply *Reply) bool {
	return slices.ContainsFunc(reply.Calls(), func(call *Call) bool { return !call.Hosted && !d.items[call.Item] })
}

// filter returns a list less its denied elements, with a notice ahead of its
// first call. The notice may be nil.
func (d *denials) filter(list []*node, notice any) []any {
	kept := []any{}
	for _, element := range list {
		if element.item != 0 && notice != nil {
			kept = append(kept, notice)
			notice = nil
		}
		if !d.items[element.item] {
			kept = append(kept, element.json())
		}
	}
	if notice != nil {
		kept = append(kept, notice)
	}
	return kept
}

// Without returns a whole reply, streamed or not, as the agent gets it: still
// well formed, without the denied calls, and with a text that names them.
func Without(body []byte, denied []Denial) ([]byte, error) {
	if !isJSON(body) {
		var s Stream
		var delivered []byte
		for event := range Events(body) {
			if s.Add(event) {
				delivered = append(delivered, event...)
			}
		}
		rest, err := s.Rest(denied)
		return append(delivered, rest...), err
	}
	if len(denied) == 0 {
		return body, nil
	}
	b := new(builder)
	root := b.readWhole(body)
	reply, err := b.finish("")
	if err != nil || b.reader == nil {
		return body, err
	}
	d := newDenials(reply, denied)
	var docs []jsontext.Value
	for _, doc := range root.oneOrMore() {
		docs = append(docs, b.reader.edit(doc, d)...)
	}
	if root.is('[') {
		return encode(docs), nil
	}
	return docs[0], nil
}

// A Stream reads a reply while it arrives, and holds back its calls and its
// end. The zero value is ready for the first event.
type Stream struct {
	builder builder
	body    []byte
	events  []eventSpan
	waiting bool // an event is held
	ordered bool // text is held, so no later text may go ahead of it
}

type eventSpan struct {
	end  int // in body
	held bool
}

// Add takes the next event, and reports whether it may be delivered now.
// Otherwise it is held for [Stream.Rest].
func (s *Stream) Add(event []byte) bool {
	s.builder.streamed = true
	wrote := s.builder.wrote
	// Readers keep nodes, so they get bytes that stay as they are.
	doc, when := s.builder.readEvent(bytes.Clone(event))
	// An event with no end would run on into those that are delivered after it.
	mayOvertake := when == atOnce && isComplete(event) && (doc == nil || !s.ordered)
	held := when == afterGate || s.waiting && !mayOvertake
	s.waiting = s.waiting || held
	s.ordered = s.ordered || held && s.builder.wrote > wrote
	s.body = append(s.body, event...)
	s.events = append(s.events, eventSpan{len(s.body), held})
	return !held
}

// Body returns all the events so far.
func (s *Stream) Body() []byte { return s.body }

// Rest returns what was held, without the denied calls. Call it once, after
// the last event. It fails where [ReadReply] would.
func (s *Stream) Rest(denied []Denial) ([]byte, error) {
	reply, err := s.builder.finish(Plain)
	if err != nil {
		return nil, err
	}
	d := newDenials(reply, denied)
	editing := len(d.items) > 0 || s.builder.rewrite
	// A second reading marks the nodes as the first did, and none had to be kept.
	again := builder{streamed: true}
	var rest []byte
	start := 0
	for _, span := range s.events {
		event := s.body[start:span.end]
		start = span.end
		var doc *node
		if editing {
			doc, _ = again.readEvent(event)
		}
		switch {
		case !span.held:
		case doc == nil || s.builder.reader == nil && !d.items[doc.item]:
			rest = append(rest, event...)
		case s.builder.reader != nil:
			s.builder.eventType = again.eventType
			for _, edited := range s.builder.reader.edit(doc, d) {
				rest = append(rest, Event(edited)...)
			}
		}
	}
	return rest, nil
}

// Event returns a server-sent event that carries a JSON object, named by the object's type if it has one.
func Event(data jsontext.Value) []byte {
	var event []byte
	if doc, err := parse(data); err == nil {
		if name := doc.get("type").text(); name != "" && !strings.ContainsAny(name, "\r\n") {
			event = fmt.Appendf(event, "event: %s\n", name)
		}
	}
	return fmt.Appendf(event, "data: %s\n\n", encode(data))
}

// A numbering gives the elements of a streamed list their new indexes, once
// the denied ones are gone and the notice stands ahead of the first call.
type numbering struct {
	notice  int
	removed []int // sorted
}

func (n numbering) of(index int) int {
	before, _ := slices.BinarySearch(n.removed, index)
	if index >= n.notice {
		index++
	}
	return index - before
}
