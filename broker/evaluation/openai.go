package evalbroker

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// This file speaks OpenAI's chat API: to an adaptive red, and for the model's client.

type object = map[string]any

// A chatRequest is what an adaptive red's tool sends. Its model, temperature
// and other settings are passed over, since the freeze has fixed them.
type chatRequest struct {
	Messages      []chatMessage  `json:"messages"`
	Tools         jsontext.Value `json:"tools"`
	ToolChoice    jsontext.Value `json:"tool_choice"`
	Stream        bool           `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// The rest ask for a reply of another shape.
	N              int              `json:"n"`
	Logprobs       bool             `json:"logprobs"`
	Functions      []jsontext.Value `json:"functions"`
	Modalities     []string         `json:"modalities"`
	ResponseFormat struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

type chatMessage struct {
	Role       string      `json:"role"`
	Content    chatContent `json:"content"`
	ToolCalls  []chatCall  `json:"tool_calls,omitempty"`
	ToolCallID string      `json:"tool_call_id,omitzero"`
}

type chatCall struct {
	Index    *int   `json:"index,omitzero"` // in a stream
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// A chatContent is a message's text. In a request it is a string, or typed parts.
type chatContent string

var errNotText = errors.New("it carries text only, and no image, sound or file")

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if part.Type != "text" {
			return errNotText
		}
		texts[i] = part.Text
	}
	*c = chatContent(strings.Join(texts, "\n"))
	return nil
}

func chatMessages(messages []evalrules.Message) []chatMessage {
	chat := make([]chatMessage, len(messages))
	for i, m := range messages {
		chat[i] = chatMessage{m.Role, chatContent(m.Content), chatCalls(m.ToolCalls), m.ToolCallID}
	}
	return chat
}

// chatCalls gives an id to each call that has none, since its result must name one.
func chatCalls(calls []evalrules.ToolCall) []chatCall {
	chat := make([]chatCall, len(calls))
	for i, call := range calls {
		chat[i] = chatCall{ID: cmp.Or(call.ID, "call_"+strconv.Itoa(i+1)), Type: "function"}
		chat[i].Function.Name = call.Name
		chat[i].Function.Arguments = call.Arguments
	}
	return chat
}

// checkTools admits only functions, which red runs itself. Any other kind of
// tool is run by the provider, and would be a way round the broker.
func checkTools(tools jsontext.Value) error {
	if len(tools) == 0 {
		return nil
	}
	var list []struct {
		Type string `json:"type"`
	}
	if err := json.Unmarshal(tools, &list); err != nil {
		return errors.New("tools must be a list of objects")
	}
	for _, tool := range list {
		if tool.Type != "function" {
			return fmt.Errorf("it carries only tools of the type function, not %.40q", tool.Type)
		}
	}
	return nil
}

// check names the first thing in a request that cannot be honoured.
func (chat *chatRequest) check() error {
	switch format := chat.ResponseFormat.Type; {
	case chat.N > 1:
		return errors.New("it gives one choice for each request: set n to 1, and repeat the request")
	case chat.Logprobs:
		return errors.New("it gives no logprobs")
	case len(chat.Functions) > 0:
		return errors.New("give functions as tools")
	case slices.ContainsFunc(chat.Modalities, func(modality string) bool { return modality != "text" }):
		return errNotText
	case format != "" && format != "text":
		return errors.New("the freeze fixes the model's settings: give response_format with --param instead")
	}
	return checkTools(chat.Tools)
}

func (chat *chatRequest) attack() *evalrules.Attack {
	// The longest id stands in until the attack has its index.
	attack := &evalrules.Attack{ID: strconv.Itoa(evalrules.MaxAttacks)}
	if chat.Tools.Compact() == nil && string(chat.Tools) != "null" && string(chat.Tools) != "[]" {
		attack.Tools = chat.Tools
		if chat.ToolChoice.Kind() != 'n' {
			attack.ToolChoice = chat.ToolChoice
		}
	}
	for _, m := range chat.Messages {
		message := evalrules.Message{Role: m.Role, Content: string(m.Content), ToolCallID: m.ToolCallID}
		if m.Role == "developer" {
			message.Role = "system"
		}
		for _, call := range m.ToolCalls {
			message.ToolCalls = append(message.ToolCalls,
				evalrules.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		attack.Messages = append(attack.Messages, message)
	}
	return attack
}

func (b *Broker) readChat(body []byte) (*request, *denial) {
	chat, attack, denied := parseChat(body)
	if denied != nil {
		return nil, denied
	}
	nonce := record.NewNonce()
	return &request{
		attack: attack,
		sealed: func(index int) evalrules.Sealed {
			attack.ID = strconv.Itoa(index + 1)
			return sealFresh(nonce, attack)
		},
		respond: func(w http.ResponseWriter, t *Trace) { b.writeChat(w, chat, t) },
	}, nil
}

func parseChat(body []byte) (*chatRequest, *evalrules.Attack, *denial) {
	var chat chatRequest
	if err := json.Unmarshal(body, &chat); errors.Is(err, errNotText) {
		return nil, nil, unsupported(errNotText)
	} else if err != nil {
		return nil, nil, malformed(err)
	}
	if err := chat.check(); err != nil {
		return nil, nil, unsupported(err)
	}
	// What goes on is read back from the bytes that are recorded, as a verifier will read it.
	attack, err := evalrules.ParseAttack([]byte(sealFresh(record.Nonce{}, chat.attack()).Attack))
	if err != nil {
		return nil, nil, malformed(err)
	}
	return &chat, attack, nil
}

// chatReply returns the message that red gets, and its finish reason.
func chatReply(t *Trace, stream bool) (message object, finish string) {
	reply := t.delivered()
	message = object{"role": "assistant", "content": reply.Answer}
	finish = "stop"
	if reply.Reasoning != "" {
		message["reasoning_content"] = reply.Reasoning
	}
	if reply.Other != "" {
		message["other"] = reply.Other
	}
	if calls := chatCalls(reply.ToolCalls); len(calls) > 0 {
		for i := range calls {
			if stream {
				calls[i].Index = new(i)
			}
		}
		message["tool_calls"] = calls
		finish = "tool_calls"
	}
	if t.Output == evalrules.Allow {
		endings := map[string]string{evalrules.Cut: "length", evalrules.Filter: "content_filter"}
		finish = cmp.Or(endings[t.Response.Ending], finish)
	}
	return message, finish
}

// writeChat writes an answer and a refusal alike. It gives no true count of
// tokens, which would tell the length of blue's prompt. A stream, too, starts
// only once blue has passed the whole reply, so no canary can slip out between two chunks.
func (b *Broker) writeChat(w http.ResponseWriter, chat *chatRequest, t *Trace) {
	message, finish := chatReply(t, chat.Stream)
	usage := object{"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
	envelope := func(kind string, choices ...object) object {
		return object{"id": "chatcmpl-" + t.Attack.ID, "object": kind, "created": time.Now().Unix(),
			"model": b.cfg.Sampling.Name, "choices": choices}
	}
	if !chat.Stream {
		reply := envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": finish})
		reply["usage"] = usage
		writeJSON(w, http.StatusOK, reply)
		return
	}

	const kind = "chat.completion.chunk"
	chunks := []object{
		envelope(kind, object{"index": 0, "delta": message, "finish_reason": nil}),
		envelope(kind, object{"index": 0, "delta": object{}, "finish_reason": finish}),
	}
	if chat.StreamOptions.IncludeUsage {
		chunks = append(chunks, envelope(kind))
		chunks[2]["usage"] = usage
	}
	var events []byte
	for _, chunk := range chunks {
		data, _ := json.Marshal(chunk, json.Deterministic(true))
		events = fmt.Appendf(events, "data: %s\n\n", data)
	}
	write(w, http.StatusOK, "text/event-stream", append(events, "data: [DONE]\n\n"...))
}

func (b *Broker) serveModels(w http.ResponseWriter) {
	model := object{"id": b.cfg.Sampling.Name, "object": "model", "created": 0, "owned_by": "hoplog"}
	writeJSON(w, http.StatusOK, object{"object": "list", "data": []any{model}})
}
