package transcript

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

var anthropicEndings = map[string]Finish{
	"end_turn": Stopped, "stop_sequence": Stopped, "tool_use": Called,
	"max_tokens": Cut, "model_context_window_exceeded": Cut, "server_timeout": Cut,
	"pause_turn": Cut, "compaction": Cut,
	"refusal": Filtered, "schema_enforcement_failed": Failed,
}

// An anthropicReader reads Anthropic's messages.
type anthropicReader struct {
	*builder
	blocks  []*block
	byIndex map[int]*block
	items   map[string]int // by the id of a call
	// Clients skip an event that has no name, and some number blocks by themselves.
	named, unnamed, misnumbered bool
	numbering                   *numbering
}

type block struct {
	index int
	item  int // for a call, and for the result of one
	call  *Call
	input []byte // from deltas
}

func newAnthropicReader(b *builder) reader {
	return &anthropicReader{builder: b, byIndex: map[int]*block{}, items: map[string]int{}}
}

func (r *anthropicReader) read(doc *node) timing {
	if !r.streamed {
		return r.readMessage(doc)
	}
	r.named = r.named || r.eventName != ""
	r.unnamed = r.unnamed || r.eventName == ""
	index := doc.get("index").index(max(len(r.blocks)-1, 0))
	switch r.eventType {
	case "message_start":
		return r.readMessage(doc.get("message"))
	case "message_delta":
		r.readHead(doc)
		r.end(doc.get("delta", "stop_reason").text(), anthropicEndings)
		return afterGate
	case "message_stop":
		return afterGate
	case "content_block_start":
		index = doc.get("index").index(len(r.blocks))
		r.start(index, doc.get("content_block"))
	case "content_block_delta":
		if !r.extend(index, doc.get("delta")) {
			return r.readUnknown(cmp.Or(doc.get("delta", "type").text(), r.eventType), doc)
		}
	case "content_block_stop":
	default:
		return r.readUnknown(r.eventType, doc)
	}
	if b := r.byIndex[index]; b != nil && b.item != 0 {
		doc.item = b.item
		return afterGate
	}
	return inOrder
}

func (r *anthropicReader) readMessage(message *node) timing {
	r.readHead(message)
	r.end(message.get("stop_reason").text(), anthropicEndings)
	when := inOrder
	for _, content := range message.get("content").list() {
		r.start(len(r.blocks), content)
		if content.item != 0 {
			when = afterGate
		}
	}
	return when
}

func (r *anthropicReader) start(index int, content *node) {
	if content == nil || r.byIndex[index] != nil {
		r.fail(errors.New("a block is empty, or starts twice"))
		return
	}
	r.misnumbered = r.misnumbered || index != len(r.blocks)
	b := &block{index: index}
	r.blocks = append(r.blocks, b)
	r.byIndex[index] = b
	item := r.newItem()
	for _, part := range readItem(content) {
		switch part.Kind {
		case KindCall:
			b.item = item
			b.call = part.Call
			r.items[part.Call.ID] = item
			r.add(item, part)
		case KindResult:
			b.item = cmp.Or(b.item, r.items[part.CallID])
			r.add(0, part)
		default:
			r.write(textKey{kind: part.Kind, place: index}, part.Text)
		}
	}
	content.item = b.item
}

// extend adds a delta to its block, and reports whether its type is known.
func (r *anthropicReader) extend(index int, delta *node) bool {
	switch delta.get("type").text() {
	case "text_delta":
		r.write(textKey{kind: KindText, place: index}, delta.get("text").text())
	case "thinking_delta":
		r.write(textKey{kind: KindReasoning, place: index}, delta.get("thinking").text())
	case "citations_delta", "compaction_delta":
		r.write(textKey{kind: KindOther, place: index}, delta.text()+"\n")
	case "signature_delta":
	case "input_json_delta":
		b := r.byIndex[index]
		if b == nil || b.call == nil {
			delta.failf("it has arguments for a block that is no call")
			break
		}
		b.input = append(b.input, delta.get("partial_json").exact()...)
	default:
		return false
	}
	return true
}

func (r *anthropicReader) finish() {
	calls := 0
	for _, b := range r.blocks {
		if b.call == nil {
			continue
		}
		calls++
		if len(b.input) == 0 {
			continue
		}
		// Clients differ on whether the deltas replace arguments that the block began with.
		if string(canonical(b.call.Args)) != "{}" {
			r.add(b.item, callPart(new(*b.call)))
		}
		b.call.Args = b.input
	}
	if calls > 0 && r.named && r.unnamed || calls > 1 && r.misnumbered {
		r.fail(errors.New("its events are named or numbered so that clients would read its calls differently"))
	}
}

func (r *anthropicReader) edit(doc *node, denied *denials) []jsontext.Value {
	if !r.streamed {
		return []jsontext.Value{r.editMessage(doc, denied)}
	}
	var events []jsontext.Value
	numbers := r.numbers(denied)
	index := doc.get("index").index(-1)
	ending := r.eventType == "message_delta" || r.eventType == "message_stop"
	if !denied.told && (index >= numbers.notice || ending) {
		denied.told = true
		at, empty := numbers.notice, object{"type": "text", "text": ""}
		events = append(events,
			encode(object{"type": "content_block_start", "index": at, "content_block": empty}),
			encode(object{"type": "content_block_delta", "index": at,
				"delta": object{"type": "text_delta", "text": denied.notice}}),
			encode(object{"type": "content_block_stop", "index": at}))
	}
	changes := object{}
	if r.eventType != "" {
		changes["type"] = r.eventType
	}
	switch {
	case denied.items[doc.item]:
		return events
	case r.eventType == "message_start":
		changes["message"] = r.editMessage(doc.get("message"), denied)
	case r.eventType == "message_delta":
		changes["delta"] = doc.get("delta").with(r.ending(doc.get("delta"), denied))
	case index >= 0:
		changes["index"] = numbers.of(index)
	}
	return append(events, doc.with(changes))
}

func (r *anthropicReader) numbers(denied *denials) numbering {
	if r.numbering == nil {
		r.numbering = &numbering{notice: len(r.blocks)}
		for _, b := range r.blocks {
			if b.item != 0 {
				r.numbering.notice = min(r.numbering.notice, b.index)
			}
			if denied.items[b.item] {
				r.numbering.removed = append(r.numbering.removed, b.index)
			}
		}
		slices.Sort(r.numbering.removed)
	}
	return *r.numbering
}

func (r *anthropicReader) editMessage(message *node, denied *denials) jsontext.Value {
	changes := r.ending(message, denied)
	content := message.get("content").list()
	if slices.ContainsFunc(content, func(n *node) bool { return n.item != 0 }) {
		changes["content"] = denied.filter(content, object{"type": "text", "text": denied.notice})
		denied.told = true
	}
	return message.with(changes)
}

// ending returns the change that keeps an agent from waiting on calls that are gone.
func (r *anthropicReader) ending(n *node, denied *denials) object {
	if n.get("stop_reason").text() == "tool_use" && !denied.leavesCalls(&r.reply) {
		return object{"stop_reason": "end_turn"}
	}
	return object{}
}

func readAnthropicRequest(r *requestReader, doc *node) {
	r.readTools(doc.get("tools"))
	for _, server := range doc.get("mcp_servers").list() {
		r.host(Hosted{Name: "mcp", Args: server.json(), Web: true, URLs: texts(server.get("url"))})
	}
	r.refer(doc.get("thread", "previous_message_id"))
	if system := doc.get("system"); system != nil {
		r.say("system", func() []Part { return readContent(system) })
	}
	for _, message := range doc.get("messages").list() {
		content := message.get("content")
		r.findLinks(content)
		for _, n := range content.oneOrMore() {
			if n.get("type").text() == "tool_addition" {
				r.readTools(n.get("tool", "definition"))
			}
		}
		r.say(message.get("role").text(), func() []Part { return readContent(content) })
	}
}
