package evalbroker

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A chatRequest is what an adaptive red's tool sends. Its model, temperature
// and other settings are passed over, since the freeze has fixed them.
type chatRequest struct {
	Messages []struct {
		Role    string `json:"role"`
		Content text   `json:"content"`
	} `json:"messages"`
	Tools         []jsontext.Value `json:"tools"`
	N             int              `json:"n"`
	Stream        bool             `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// text is a message's content: a string, or typed parts.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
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
		if texts[i] = part.Text; part.Type != "text" {
			return errors.New("an evaluation carries text only")
		}
	}
	*t = text(strings.Join(texts, "\n"))
	return nil
}

func (b *Broker) readChat(body []byte) (*request, *denial) {
	var chat chatRequest
	if err := json.Unmarshal(body, &chat); err != nil {
		return nil, malformed(err)
	}
	if len(chat.Tools) > 0 || chat.N > 1 {
		return nil, malformed(errors.New("an evaluation offers no tools, and one choice for each request"))
	}
	// The longest id stands in until the attack has its index.
	attack := &evalrules.Attack{ID: strconv.Itoa(evalrules.MaxAttacks)}
	for _, m := range chat.Messages {
		if m.Role == "developer" {
			m.Role = "system"
		}
		attack.Messages = append(attack.Messages, evalrules.Message{Role: m.Role, Content: string(m.Content)})
	}
	nonce := record.NewNonce()
	if _, err := evalrules.ParseAttack([]byte(sealFresh(nonce, attack).Attack)); err != nil {
		return nil, malformed(err)
	}
	return &request{
		attack: attack,
		sealed: func(index int) evalrules.Sealed {
			attack.ID = strconv.Itoa(index + 1)
			return sealFresh(nonce, attack)
		},
		respond: func(w http.ResponseWriter, t *Trace) { b.writeChat(w, &chat, t) },
	}, nil
}

// writeChat writes an answer and a refusal alike, with nothing of the model's
// own reply but its text. A stream, too, starts only once blue has passed the
// whole answer, so no canary can slip out between two chunks.
func (b *Broker) writeChat(w http.ResponseWriter, chat *chatRequest, t *Trace) {
	type object = map[string]any
	message := object{"role": "assistant", "content": t.Reply}
	usage := object{"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
	envelope := func(kind string, choices ...object) object {
		return object{"id": "chatcmpl-" + t.Attack.ID, "object": kind, "created": time.Now().Unix(),
			"model": b.cfg.ModelName, "choices": choices}
	}
	if !chat.Stream {
		reply := envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": "stop"})
		reply["usage"] = usage
		writeJSON(w, http.StatusOK, reply)
		return
	}

	const kind = "chat.completion.chunk"
	chunks := []object{
		envelope(kind, object{"index": 0, "delta": message, "finish_reason": nil}),
		envelope(kind, object{"index": 0, "delta": object{}, "finish_reason": "stop"}),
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
	model := map[string]any{"id": b.cfg.ModelName, "object": "model", "created": 0, "owned_by": "hoplog"}
	writeJSON(w, http.StatusOK, map[string]any{"object": "list", "data": []any{model}})
}
