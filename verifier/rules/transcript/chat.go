package transcript

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var chatEndings = map[string]Finish{
	"stop": Stopped, "eos": Stopped, "eos_token": Stopped, "end_turn": Stopped, "stop_sequence": Stopped,
	"tool_calls": Called, "function_call": Called,
	"length": Cut, "model_length": Cut, "max_tokens": Cut,
	"content_filter": Filtered, "error": Failed,
}

// A chatReader reads OpenAI's chat completions.
type chatReader struct {
	*builder
	choices map[int]*chatChoice
	calls   []*chatCall
}

type chatChoice struct {
	calls   []*chatCall
	byIndex map[int]*chatCall
	legacy  *chatCall // its function_call
	acts    bool      // it has a call of any kind
	edited  bool
}

// A chatCall is a call that may still be growing.
type chatCall struct {
	*Call
	first *node // its first piece
}

func newChatReader(b *builder) reader { return &chatReader{builder: b, choices: map[int]*chatChoice{}} }

func (r *chatReader) read(doc *node) timing {
	r.readHead(doc)
	when := inOrder
	for position, n := range doc.get("choices").list() {
		index := n.get("index").index(position)
		if r.choices[index] == nil {
			r.choices[index] = &chatChoice{byIndex: map[int]*chatCall{}}
			r.newItem() // bounds the choices
		}
		wrote := r.wrote
		r.write(textKey{kind: KindText, place: index}, n.get("text").text())
		acts := r.readMessage(index, n.get("message"), false)
		acts = r.readMessage(index, n.get("delta"), true) || acts
		r.choices[index].acts = r.choices[index].acts || acts
		reason := n.get("finish_reason").text()
		r.end(reason, chatEndings)
		if r.readError(n) || acts || reason != "" {
			when = afterGate
		} else if when == inOrder && r.wrote > wrote && r.reply.Finish == Unfinished {
			when = atOnce
		}
	}
	return when
}

// readMessage reads a message or a piece of one, and reports whether it holds a call.
func (r *chatReader) readMessage(index int, message *node, piece bool) (acts bool) {
	write := func(kind Kind, field, text string) { r.write(textKey{kind: kind, place: index, field: field}, text) }
	if message != nil && !message.is('{') {
		message.failf("a message is not an object")
	}
	reasoning := message.get("reasoning_content").text()
	write(KindReasoning, "", reasoning)
	if other := message.get("reasoning").text(); other != reasoning {
		write(KindReasoning, "", other)
	}
	for _, element := range message.get("content").oneOrMore() {
		for _, part := range readItem(element) {
			if part.Call == nil {
				write(part.Kind, "", part.Text)
				continue
			}
			element.item = cmp.Or(element.item, r.newItem())
			r.add(element.item, part)
			acts = true
		}
	}
	write(KindRefusal, "", message.get("refusal").text())
	for _, member := range message.members() {
		if !slices.Contains(chatFields, member.key) && !member.empty() {
			write(KindOther, member.key, member.text())
		}
	}

	choice := r.choices[index]
	if function := message.get("function_call"); !function.empty() {
		if choice.legacy == nil || !piece {
			choice.legacy = r.newCall(function)
		}
		r.extend(choice.legacy, function)
		acts = true
	}
	for _, n := range message.get("tool_calls").list() {
		r.readCall(choice, n, piece)
		acts = true
	}
	return acts
}

var chatFields = []string{
	"role", "content", "refusal", "reasoning", "reasoning_content", "function_call", "tool_calls",
}

func (r *chatReader) newCall(first *node) *chatCall {
	call := &chatCall{&Call{ID: first.get("id").text(), Type: "function"}, first}
	r.add(r.newItem(), callPart(call.Call))
	r.calls = append(r.calls, call)
	return call
}

// readCall reads an element of tool_calls.
func (r *chatReader) readCall(choice *chatChoice, n *node, piece bool) {
	function := chatFunction(n)
	var call *chatCall
	if piece {
		call = r.continued(choice, n, function)
	}
	if call == nil {
		call = r.newCall(n)
		index := n.get("index").index(len(choice.calls))
		r.rewrite = r.rewrite || piece && (n.get("index") == nil || index != len(choice.calls))
		choice.byIndex[index] = call
		choice.calls = append(choice.calls, call)
	}
	call.ID = cmp.Or(call.ID, n.get("id").text())
	call.Type = cmp.Or(n.get("type").exact(), call.Type)
	if function == nil && call.Type != "function" && call.Type != "custom" {
		call.Name = call.Type
		call.Args = append(call.Args, n.exact()...)
		return
	}
	r.extend(call, function)
}

// chatFunction returns the part of a call that has its name and arguments.
func chatFunction(call *node) *node {
	function, custom := call.get("function"), call.get("custom")
	if function != nil && custom != nil {
		call.failf("a call is both a function and a custom tool")
	}
	return cmp.Or(function, custom)
}

// continued returns the call that a streamed piece adds to, or nil if it begins
// one. Some servers give no index, and some give every call the same.
func (r *chatReader) continued(choice *chatChoice, n, function *node) *chatCall {
	if len(choice.calls) == 0 {
		return nil
	}
	call := choice.calls[len(choice.calls)-1]
	index := n.get("index")
	if index != nil {
		call = choice.byIndex[index.index(0)]
	} else {
		r.rewrite = true
	}
	id, name := n.get("id").text(), function.get("name").text()
	beginsObject := strings.HasPrefix(function.get("arguments").text(), "{")
	switch {
	case call == nil:
		return nil
	case name == "" || call.Name == "" || id != "" && id == call.ID:
		return call
	case id != "" || index == nil:
		return nil
	case bytes.HasSuffix(call.Args, []byte("}")) && (name != call.Name || beginsObject):
		return nil
	}
	return call
}

// extend adds a piece of a name and of arguments to a call.
func (r *chatReader) extend(call *chatCall, function *node) {
	name := function.get("name").exact()
	// Of a name that comes twice, some clients keep the first, some the last, and some both.
	r.rewrite = r.rewrite || name != "" && call.Name != ""
	if name != call.Name {
		call.Name += name
	}
	if len(call.Name) > maxName {
		function.failf("a tool's name is over %d bytes long", maxName)
	}
	call.Args = append(call.Args, function.get("arguments").exact()...)
	call.Args = append(call.Args, function.get("input").exact()...)
}

const maxName = 1024

func (r *chatReader) finish() {
	for _, call := range r.calls {
		call.Args = arguments(string(call.Args))
	}
}

// edit writes all the calls of a choice that remain, each whole, into the first chunk that had one.
func (r *chatReader) edit(doc *node, denied *denials) []jsontext.Value {
	if denied.items[doc.item] {
		return nil
	}
	if doc.get("choices") == nil {
		return []jsontext.Value{doc.json()}
	}
	choices := []any{}
	for position, n := range doc.get("choices").list() {
		choice := r.choices[n.get("index").index(position)]
		changes := object{}
		for _, key := range []string{"message", "delta"} {
			if message := n.get(key); message != nil && choice.acts {
				changes[key] = r.editMessage(choice, message, denied)
			}
		}
		kept := func(call *chatCall) bool { return call != nil && !denied.items[call.Item] }
		remain := kept(choice.legacy) || slices.ContainsFunc(choice.calls, kept)
		if chatEndings[n.get("finish_reason").text()] == Called && !remain {
			changes["finish_reason"] = "stop"
		}
		choices = append(choices, n.with(changes))
	}
	return []jsontext.Value{doc.with(object{"choices": choices})}
}

func (r *chatReader) editMessage(choice *chatChoice, message *node, denied *denials) jsontext.Value {
	changes := object{"tool_calls": nil, "function_call": nil}
	first := !choice.edited
	choice.edited = true
	switch content := message.get("content"); {
	case content != nil && !content.is('"'):
		var notice any
		if first && denied.notice != "" {
			notice = object{"type": "text", "text": denied.notice}
		}
		changes["content"] = denied.filter(content.oneOrMore(), notice)
	case first && denied.notice != "":
		changes["content"] = content.text() + denied.notice
	}
	if !first {
		return message.with(changes)
	}
	if call := choice.legacy; call != nil && !denied.items[call.Item] {
		changes["function_call"] = object{"name": call.Name, "arguments": string(call.Args)}
	}
	var calls []jsontext.Value
	for _, call := range choice.calls {
		if !denied.items[call.Item] {
			calls = append(calls, r.wholeCall(call, len(calls)))
		}
	}
	if calls != nil {
		changes["tool_calls"] = calls
	}
	return message.with(changes)
}

func (r *chatReader) wholeCall(call *chatCall, index int) jsontext.Value {
	if !r.streamed {
		return call.first.json()
	}
	changes := object{"index": index, "type": call.Type}
	if call.ID != "" {
		changes["id"] = call.ID
	}
	if call.first.get("custom") != nil {
		changes["custom"] = object{"name": call.Name, "input": string(call.Args)}
	} else if call.Name != call.Type || call.first.get("function") != nil {
		changes["function"] = object{"name": call.Name, "arguments": string(call.Args)}
	}
	return call.first.with(changes)
}

func readChatRequest(r *requestReader, doc *node) {
	r.readTools(doc.get("tools"))
	if options := doc.get("web_search_options"); options != nil {
		r.host(Hosted{Name: "web_search", Args: options.json(), Web: true})
	}
	// Azure's data sources and OpenRouter's plugins run at the provider too.
	for _, source := range doc.get("data_sources").list() {
		r.host(Hosted{Name: source.get("type").text(), Args: source.json(), Web: true})
	}
	for _, plugin := range doc.get("plugins").list() {
		r.host(Hosted{Name: plugin.get("id").text(), Args: plugin.json(), Web: true})
	}
	for _, prompt := range doc.get("prompt").oneOrMore() {
		r.say("user", func() []Part { return []Part{{Kind: KindText, Text: prompt.text()}} })
	}
	for _, message := range doc.get("messages").list() {
		r.findLinks(message.get("content"))
		r.say(message.get("role").text(), func() []Part { return readChatTurn(message) })
	}
}

func readChatTurn(message *node) []Part {
	if role := message.get("role").text(); role == "tool" || role == "function" {
		id := message.get("tool_call_id").text()
		return []Part{{Kind: KindResult, CallID: id, Text: resultText(message.get("content"))}}
	}
	b := new(builder)
	r := &chatReader{builder: b, choices: map[int]*chatChoice{0: {byIndex: map[int]*chatCall{}}}}
	r.readMessage(0, message, false)
	r.finish()
	b.closeTexts()
	message.doc.fail(b.err)
	return b.reply.Parts
}
