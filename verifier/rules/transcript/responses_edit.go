package transcript

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

func (r *responsesReader) edit(doc *node, denied *denials) []jsontext.Value {
	if !r.streamed {
		return []jsontext.Value{r.editResponse(doc, denied, true)}
	}
	if r.sequence < 0 {
		r.sequence = doc.get("sequence_number").number()
	}
	var events []jsontext.Value
	numbers := r.numbers(denied)
	index := doc.get("output_index").index(-1)
	last, isStage := responsesStages[r.eventType]
	if !denied.told && (index >= numbers.notice || last) {
		denied.told = true
		for _, event := range r.noticeEvents(denied, numbers.notice) {
			events = append(events, encode(r.numbered(event)))
		}
	}
	changes := object{}
	switch {
	case denied.items[doc.item]:
		return events
	case isStage:
		changes["response"] = r.editResponse(doc.get("response"), denied, last)
	case index >= 0:
		changes["output_index"] = numbers.of(index)
	}
	if r.eventType != "" {
		changes["type"] = r.eventType
	}
	return append(events, doc.with(r.numbered(changes)))
}

func (r *responsesReader) numbered(event object) object {
	event["sequence_number"] = r.sequence
	r.sequence++
	return event
}

func (r *responsesReader) numbers(denied *denials) numbering {
	if r.numbering == nil {
		r.numbering = &numbering{notice: len(r.outputs)}
		for _, o := range r.outputs {
			if o.acts {
				r.numbering.notice = min(r.numbering.notice, o.index)
			}
			if denied.items[o.item] {
				r.numbering.removed = append(r.numbering.removed, o.index)
			}
		}
		slices.Sort(r.numbering.removed)
		r.numbering.removed = slices.Compact(r.numbering.removed)
	}
	return *r.numbering
}

func (r *responsesReader) editResponse(response *node, denied *denials, finished bool) jsontext.Value {
	outputs := response.get("output").list()
	if len(outputs) == 0 {
		return response.with(nil)
	}
	var notice any
	if finished {
		notice = r.noticeItem("completed", noticePart(denied.notice))
	}
	return response.with(object{"output": denied.filter(outputs, notice)})
}

func noticePart(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []any{}, "logprobs": []any{}}
}

// noticeID differs from one response to the next, since a conversation may not hold an id twice.
func (r *responsesReader) noticeID() string {
	sum := sha256.Sum256([]byte(r.reply.ID))
	return fmt.Sprintf("msg_%x", sum[:24])
}

func (r *responsesReader) noticeItem(status string, content ...object) object {
	return object{"type": "message", "id": r.noticeID(), "role": "assistant", "status": status, "content": content}
}

// noticeEvents returns the events of a message that says what was denied.
func (r *responsesReader) noticeEvents(denied *denials, index int) []object {
	text, none := denied.notice, []any{}
	events := []object{
		{"type": "response.output_item.added", "item": r.noticeItem("in_progress")},
		{"type": "response.content_part.added", "part": noticePart("")},
		{"type": "response.output_text.delta", "delta": text, "logprobs": none},
		{"type": "response.output_text.done", "text": text, "logprobs": none},
		{"type": "response.content_part.done", "part": noticePart(text)},
		{"type": "response.output_item.done", "item": r.noticeItem("completed", noticePart(text))},
	}
	for _, event := range events {
		event["output_index"] = index
		if event["item"] == nil {
			event["item_id"] = r.noticeID()
			event["content_index"] = 0
		}
	}
	return events
}
