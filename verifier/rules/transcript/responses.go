package transcript

import (
	"cmp"
	"slices"
	"strings"
)

var responsesEndings = map[string]Finish{
	"completed": Stopped, "failed": Failed, "cancelled": Failed, "content_filter": Filtered,
	"incomplete": Cut, "max_output_tokens": Cut, "max_messages": Cut,
	"reasoning_deadline_exceeded": Cut, "steered": Cut,
}

// responsesEvents maps the subject of an event, which is its type less "response."
// and its last word, to the kind of part that it builds. KindOther builds none.
var responsesEvents = map[string]Kind{
	"output_text": KindText, "audio.transcript": KindText, "refusal": KindRefusal,
	"reasoning": KindReasoning, "reasoning_text": KindReasoning, "reasoning_summary_text": KindReasoning,

	"function_call_arguments": KindCall, "custom_tool_call_input": KindCall, "mcp_call_arguments": KindCall,
	"shell_call_command": KindCall, "code_interpreter_call_code": KindCall,
	"apply_patch_call_operation_diff": KindCall,

	"output_item": KindOther, "content_part": KindOther, "reasoning_summary_part": KindOther,
	"output_text.annotation": KindOther, "audio": KindOther, "compaction": KindOther,
	"code_interpreter_call": KindOther, "file_search_call": KindOther, "image_generation_call": KindOther,
	"mcp_call": KindOther, "mcp_list_tools": KindOther, "shell_call_output_content": KindOther,
	"web_search_call": KindOther,
}

// responsesStages are the events that carry the whole response, each with whether it is the last.
var responsesStages = map[string]bool{
	"response.created": false, "response.queued": false, "response.in_progress": false,
	"response.completed": true, "response.incomplete": true, "response.failed": true,
}

// A responsesReader reads OpenAI's Responses API.
//
// A stream gives an item up to four times: in deltas, in the event that ends
// them, in the one that ends the item, and in the finished response. Clients
// differ on which they act on, so every version that differs is kept.
type responsesReader struct {
	*builder
	outputs []*output
	byIndex map[int]*output
	byID    map[string]*output

	numbering *numbering
	sequence  int64 // the next sequence_number to write
}

// An output is one item of a response.
type output struct {
	index, item int
	kind        string // its "type"
	acts        bool   // it is a call, or the result of one
	done        bool
	opening     *Call // as output_item.added gave it
	parts       []Part
	seen        map[partKey]bool
	deltas      []*delta
	byKey       map[textKey]*delta
	endings     []Part // from the events that end deltas
}

type delta struct {
	kind Kind
	text []byte
}

// A partKey is equal for two versions of a part that say the same.
type partKey struct {
	kind       Kind
	name, text string
}

func keyOf(part Part) partKey {
	if part.Call != nil {
		return partKey{KindCall, part.Call.Name, string(canonical(part.Call.Args))}
	}
	return partKey{part.Kind, "", part.Text}
}

// merge adds the parts of one version that no earlier version had.
func (o *output) merge(parts ...Part) {
	known := len(o.parts)
	for _, part := range parts {
		if !o.seen[keyOf(part)] && (part.Text != "" || part.Kind == KindCall || part.Kind == KindResult) {
			o.parts = append(o.parts, part)
		}
	}
	for _, part := range o.parts[known:] {
		o.seen[keyOf(part)] = true
	}
}

func newResponsesReader(b *builder) reader {
	return &responsesReader{builder: b, byIndex: map[int]*output{}, byID: map[string]*output{}, sequence: -1}
}

func (r *responsesReader) read(doc *node) timing {
	if !r.streamed {
		return r.readResponse(doc)
	}
	if last, ok := responsesStages[r.eventType]; ok {
		when := r.readResponse(doc.get("response"))
		if last {
			r.end(strings.TrimPrefix(r.eventType, "response."), responsesEndings)
			return afterGate
		}
		return when
	}
	name := strings.TrimPrefix(r.eventType, "response.")
	subject := name[:max(strings.LastIndexByte(name, '.'), 0)]
	kind, known := responsesEvents[subject]
	if !known {
		return r.readUnknown(r.eventType, doc)
	}
	o := r.outputOf(doc)
	r.readPiece(o, kind, subject, doc)
	if o.acts {
		doc.item = o.item
		return afterGate
	}
	return inOrder
}

func (r *responsesReader) readResponse(response *node) timing {
	r.readHead(response)
	if status := response.get("status").text(); status != "queued" && status != "in_progress" {
		r.end(cmp.Or(response.get("incomplete_details", "reason").text(), status), responsesEndings)
	}
	if response != nil {
		r.readError(response)
	}
	when := inOrder
	taken := map[*output]bool{}
	for index, item := range response.get("output").list() {
		o := cmp.Or(r.byID[identity(item)], r.byIndex[index])
		if o == nil || taken[o] || o.kind != "" && o.kind != item.get("type").text() {
			o = r.newOutput(index)
		}
		taken[o] = true
		o.merge(r.readVersion(o, item)...)
		if o.acts {
			item.item = o.item
			when = afterGate
		}
	}
	return when
}

func identity(item *node) string {
	if id := cmp.Or(item.get("id"), item.get("call_id")); id != nil {
		return id.text()
	}
	return "\x00" // no output has it
}

func (r *responsesReader) newOutput(index int) *output {
	o := &output{index: index, item: r.newItem(), seen: map[partKey]bool{}, byKey: map[textKey]*delta{}}
	r.outputs = append(r.outputs, o)
	r.byIndex[index] = o
	return o
}

// outputOf returns the output that an event is about.
func (r *responsesReader) outputOf(event *node) *output {
	item, index := event.get("item"), event.get("output_index")
	id := cmp.Or(event.get("item_id").text(), identity(item))
	o := r.byID[id]
	switch {
	case index != nil:
		// Some clients go by the id, and others by the index.
		if at := r.byIndex[index.index(0)]; o != nil && o != at && item == nil && (o.acts || at != nil && at.acts) {
			event.failf("an event's item_id and output_index name different items")
		}
		o = r.byIndex[index.index(0)]
	case o == nil && len(r.outputs) > 0 && r.eventType != "response.output_item.added":
		if last := r.outputs[len(r.outputs)-1]; item == nil || last.kind == "" {
			o = last
		}
	}
	// An item that comes again is acted on again.
	if o == nil || item != nil && (o.done || r.eventType == "response.output_item.added" && o.kind != "") {
		o = r.newOutput(index.index(len(r.outputs)))
	}
	return o
}

// readVersion reads a whole item, and notes what it says of the output.
func (r *responsesReader) readVersion(o *output, item *node) []Part {
	parts := readItem(item)
	o.kind = item.get("type").text()
	for _, part := range parts {
		if call := r.byID["call "+part.CallID]; part.Kind == KindResult && call != nil && !o.acts {
			o.item = call.item // it goes if its call goes
			o.acts = true
		}
		if part.Call != nil {
			o.acts = true
			r.byID["call "+part.Call.ID] = o
		}
	}
	if id := identity(item); id != "\x00" {
		r.byID[id] = o
	}
	return parts
}

func (r *responsesReader) readPiece(o *output, kind Kind, subject string, event *node) {
	if item := event.get("item"); item != nil {
		parts := r.readVersion(o, item)
		o.done = r.eventType == "response.output_item.done"
		if !o.done && len(parts) > 0 && parts[0].Call != nil {
			o.opening = parts[0].Call
			parts = parts[1:]
		}
		o.merge(parts...)
	}
	for _, part := range readItem(event.get("part")) {
		o.acts = o.acts || part.Call != nil
		o.endings = append(o.endings, part)
	}
	if kind == KindOther {
		return
	}
	text := (*node).text
	if kind == KindCall {
		o.acts = true
		text = (*node).exact
	}
	if piece := event.get("delta"); piece != nil {
		index := cmp.Or(event.get("content_index"), event.get("summary_index"), event.get("command_index"))
		key := textKey{kind: kind, index: index.index(0), field: subject}
		if o.byKey[key] == nil {
			o.byKey[key] = &delta{kind: kind}
			o.deltas = append(o.deltas, o.byKey[key])
			r.newItem() // bounds the deltas
		}
		o.byKey[key].text = append(o.byKey[key].text, text(piece)...)
	}
	for _, key := range []string{"text", "refusal", "arguments", "input", "command", "code", "diff"} {
		if whole := event.get(key); !whole.empty() {
			o.endings = append(o.endings, Part{Kind: kind, Text: text(whole)})
			r.newItem() // bounds the endings
		}
	}
}

func (r *responsesReader) finish() {
	for _, o := range r.outputs {
		var pieces []Part
		for _, d := range o.deltas {
			pieces = append(pieces, Part{Kind: d.kind, Text: string(d.text)})
		}
		o.mergePieces(append(pieces, o.endings...))
		r.add(o.item, o.parts...)
	}
}

// mergePieces adds what the deltas and the opening of an item said, where its finished versions do not.
func (o *output) mergePieces(pieces []Part) {
	var final *Call
	said := map[string]bool{"": true, "in_progress": true}
	if i := slices.IndexFunc(o.parts, func(part Part) bool { return part.Call != nil }); i >= 0 {
		final = o.parts[i].Call
		for _, word := range words(final.Args) {
			said[word] = true
		}
	}
	base := cmp.Or(o.opening, final, &Call{})
	// The arguments of a built-in call are the whole item, and a piece is one string of that.
	builtIn := itemTypes[base.Type].field == ""
	streamed := false
	for _, piece := range pieces {
		version := *base
		switch {
		case piece.Kind != KindCall || piece.Call != nil:
			o.merge(piece)
		case !builtIn:
			version.Args = arguments(piece.Text)
			o.merge(callPart(&version))
			streamed = true
		case !said[piece.Text]:
			version.Args = encode(object{"streamed": piece.Text})
			o.merge(callPart(&version))
		}
	}
	if o.opening == nil {
		return
	}
	// An opening is mostly an empty shell, which counts only if it says something of its own.
	blank := string(o.opening.Args) == "{}"
	saysMore := slices.ContainsFunc(words(o.opening.Args), func(word string) bool { return !said[word] })
	switch {
	case blank && streamed:
	case final == nil || final.Name != o.opening.Name:
		o.merge(callPart(o.opening))
	case !blank && !final.Hosted && (saysMore || !builtIn):
		o.merge(callPart(o.opening))
	}
}
