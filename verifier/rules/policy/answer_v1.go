package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// This file is how the /1 rules read a model's reply. It misses calls that
// package transcript finds, and must stay as it is for the bundles that it judged.
// That includes its reading of a stream, which keeps white space that transcript drops.

// A replyPart is any object in a reply of OpenAI's chat completions or
// responses, or of Anthropic's messages, whole or streamed. They agree enough
// on names for one shape to walk all three.
type replyPart struct {
	Type      string         `json:"type"`
	Index     int            `json:"index"`
	Name      string         `json:"name"`
	Text      jsontext.Value `json:"text"`
	Content   jsontext.Value `json:"content"`
	Arguments jsontext.Value `json:"arguments"`
	Input     jsontext.Value `json:"input"`
	Partial   string         `json:"partial_json"`
	Delta     jsontext.Value `json:"delta"`
	Output    jsontext.Value `json:"output"`

	Choices      []replyPart `json:"choices"`
	ToolCalls    []replyPart `json:"tool_calls"`
	Message      *replyPart  `json:"message"`
	Function     *replyPart  `json:"function"`
	FunctionCall *replyPart  `json:"function_call"`
	Custom       *replyPart  `json:"custom"`
	ContentBlock *replyPart  `json:"content_block"`
	Item         *replyPart  `json:"item"`
}

type proposal struct {
	name string
	args []byte
}

// A reply gathers the text and the proposed tool calls of a model's answer.
type reply struct {
	text      strings.Builder
	proposals []*proposal
	open      map[[2]int]*proposal // streamed calls, by choice and position
	err       error
}

const maxReplyDepth = 8

func readReply(body []byte) (*reply, error) {
	r := &reply{open: map[[2]int]*proposal{}}
	if resemblesJSON(body) {
		r.value(body, place{})
		return r, r.err
	}
	var data []byte
	events := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(body), "\ufeff"))
	for line := range strings.Lines(events + "\n\n") {
		if rest, ok := strings.CutPrefix(line, "data:"); ok {
			data = append(data, rest...)
		} else if line == "\n" && data != nil {
			data = bytes.TrimSpace(data)
			if string(data) != "[DONE]" && len(data) > 0 {
				r.value(data, place{streamed: true})
			}
			data = nil
		}
	}
	return r, r.err
}

// A place says where in a reply a part is.
type place struct {
	streamed     bool
	depth, index int // index is that of the choice or content block
}

func (r *reply) value(v jsontext.Value, at place) {
	var parts []replyPart
	var err error
	if at.depth == 0 && r.err == nil {
		r.err = crowded(v, maxReplyTokens)
	}
	at.depth++
	switch {
	case r.err != nil:
		return
	case at.depth > maxReplyDepth:
		r.err = fmt.Errorf("the model's reply is nested over %d levels deep", maxReplyDepth)
		return
	case v.Kind() == '"':
		r.text.WriteString(unquote(v))
	case v.Kind() == '[':
		err = json.Unmarshal(v, &parts)
	case len(v) > 0 && v.Kind() != 'n':
		parts = make([]replyPart, 1)
		err = json.Unmarshal(v, &parts[0])
	}
	if err != nil {
		r.err = errors.New("the model's reply is not in a known format")
		return
	}
	for i := range parts {
		r.part(&parts[i], at)
	}
}

func (r *reply) part(p *replyPart, at place) {
	if p == nil {
		return
	}
	at.index = cmp.Or(p.Index, at.index)
	switch {
	case strings.HasPrefix(p.Type, "response."):
		// This stream repeats each item whole, which is what clients act on.
		if p.Type == "response.output_item.done" {
			r.part(p.Item, place{depth: at.depth})
		}
		return
	case p.Type == "tool_use" || p.Type == "input_json_delta":
		call := r.proposal(at, 0)
		call.name += p.Name
		call.args = append(call.args, p.Partial...)
		if !at.streamed || string(p.Input) != "{}" {
			call.args = append(call.args, p.Input...)
		}
	case strings.HasSuffix(p.Type, "_call"):
		p.Name = cmp.Or(p.Name, p.Type) // built-in tools have only a type
		r.function(p, at, 0)
	}
	r.text.WriteString(unquote(p.Text))
	r.value(p.Content, at)
	r.value(p.Delta, at)
	r.value(p.Output, at)
	r.part(p.Message, at)
	r.part(p.ContentBlock, at)
	r.function(p.FunctionCall, at, -1)
	for _, call := range p.ToolCalls {
		r.function(cmp.Or(call.Function, call.Custom), at, call.Index)
	}
	for i := range p.Choices {
		r.part(&p.Choices[i], at)
	}
}

func (r *reply) function(f *replyPart, at place, position int) {
	if f != nil {
		call := r.proposal(at, position)
		call.name += f.Name
		if f.Arguments.Kind() == '{' {
			call.args = append(call.args, f.Arguments...)
		}
		call.args = append(call.args, unquote(f.Arguments)+unquote(f.Input)...)
	}
}

func (r *reply) proposal(at place, position int) *proposal {
	key := [2]int{at.index, position}
	if !at.streamed || r.open[key] == nil {
		r.open[key] = new(proposal)
		r.proposals = append(r.proposals, r.open[key])
	}
	return r.open[key]
}

// answersV1 returns an action for the reply's text, and one for each tool call.
// The call to the model was let through, so all of them are housekeeping.
func (a Action) answersV1() ([]*Action, error) {
	r, err := readReply(a.request.Body)
	if err != nil {
		return nil, err
	}
	if len(r.proposals) > maxBatch {
		return nil, fmt.Errorf("a reply proposes at most %d tool calls", maxBatch)
	}
	text := r.text.String()
	a.Type = TypeAnswer
	a.Housekeeping = true
	a.Args = []byte("{}")
	actions := []*Action{&a}
	for _, p := range r.proposals {
		call := a
		call.Tool = p.name
		if p.name == "" || strings.Contains(p.name, markerPrefix) {
			return nil, errors.New("a call in the reply does not plainly name a tool")
		}
		if validJSON(p.args) {
			call.Args = p.args
		} else if raw := string(p.args); raw != "" {
			call.Args = nil
			call.text = &raw
		}
		actions = append(actions, &call)
	}
	a.text = &text
	return actions, nil
}
