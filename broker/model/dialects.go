package model

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/verifier/rules/transcript"
)

// A Prompt is a conversation in the form of OpenAI's chat completions. A
// [Client] translates it for other APIs.
type Prompt struct {
	// Messages marshals to a list of messages. Calls and their results may be among them.
	Messages any
	// Tools and ToolChoice may be empty.
	Tools, ToolChoice jsontext.Value
}

// A dialect writes the requests of one API.
type dialect struct {
	path     func(model string) string
	settings func(Settings) []setting
	// write returns the fields that carry the prompt. An empty list is left out.
	write func(model string, p Prompt) ([]field, error)
}

type field struct {
	name  string
	value any
}

func chatPath(string) string      { return "/v1/chat/completions" }
func responsesPath(string) string { return "/v1/responses" }
func anthropicPath(string) string { return "/v1/messages" }

func geminiPath(model string) string {
	return "/v1beta/models/" + strings.TrimPrefix(model, "models/") + ":generateContent"
}

// limited adds the limit on tokens, if there is one.
func limited(settings []setting, name string, s Settings) []setting {
	if s.MaxTokens == 0 {
		return settings
	}
	return append(settings, newSetting(name, s.MaxTokens))
}

func chatSettings(s Settings) []setting {
	settings := []setting{newSetting("temperature", s.Temperature), newSetting("seed", s.Seed)}
	return append(limited(settings, oldTokenLimit, s), newSetting("cache_prompt", false))
}

func responsesSettings(s Settings) []setting {
	settings := []setting{newSetting("temperature", s.Temperature)}
	return append(limited(settings, "max_output_tokens", s), newSetting("store", false))
}

func anthropicSettings(s Settings) []setting {
	limit := newSetting("max_tokens", cmp.Or(s.MaxTokens, 4096))
	limit.fixed = true
	return []setting{newSetting("temperature", s.Temperature), limit}
}

func geminiSettings(s Settings) []setting {
	const config = "generationConfig."
	settings := []setting{newSetting(config+"temperature", s.Temperature), newSetting(config+"seed", s.Seed)}
	return limited(settings, config+"maxOutputTokens", s)
}

func writeChat(model string, p Prompt) ([]field, error) {
	return []field{
		{"model", model}, {"messages", p.Messages}, {"tools", p.Tools}, {"tool_choice", p.ToolChoice},
	}, nil
}

// A dialogue is a prompt, taken apart for translation.
type dialogue struct {
	system string
	turns  []transcript.Message // of the user, the assistant and tools
	tools  []function
	// mode is auto, none, required or empty. With required, only may name the one tool.
	mode, only string
}

type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      bool           `json:"strict"`
}

func readDialogue(p Prompt) (*dialogue, error) {
	body, err := json.Marshal(object{"messages": p.Messages})
	if err != nil {
		return nil, err
	}
	request, err := transcript.ReadRequest(transcript.Chat, body)
	if err != nil {
		return nil, err
	}
	d := new(dialogue)
	var system []string
	for _, message := range request.Messages {
		for _, part := range message.Parts {
			switch {
			case part.Kind == transcript.KindMedia:
				return nil, errors.New("images and files are sent only to OpenAI's chat API")
			case part.Call != nil && jsontext.Value(part.Call.Args).Kind() != '{':
				return nil, errors.New("the arguments of an earlier call are not a JSON object")
			case message.Role == "system":
				system = append(system, part.Text)
			}
		}
		if message.Role != "system" {
			d.turns = append(d.turns, message)
		}
	}
	d.system = strings.Join(system, "\n\n")
	return d, d.readTools(p)
}

func (d *dialogue) readTools(p Prompt) error {
	type tool struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	var tools []tool
	if len(p.Tools) > 0 && json.Unmarshal(p.Tools, &tools) != nil {
		return errors.New("its tools are not a list of functions")
	}
	for _, t := range tools {
		if t.Type != "function" {
			return fmt.Errorf("a tool of type %.40q is sent only to OpenAI's chat API", t.Type)
		}
		if len(t.Function.Parameters) == 0 {
			t.Function.Parameters = jsontext.Value(`{"type":"object","properties":{}}`)
		}
		d.tools = append(d.tools, t.Function)
	}
	var chosen tool
	switch {
	case len(p.ToolChoice) == 0 || json.Unmarshal(p.ToolChoice, &d.mode) == nil:
	case json.Unmarshal(p.ToolChoice, &chosen) == nil && chosen.Function.Name != "":
		d.mode = "required"
		d.only = chosen.Function.Name
	default:
		d.mode = "unreadable"
	}
	if _, known := toolModes[d.mode]; !known && d.mode != "" {
		return errors.New("its tool_choice is not auto, none, required or a function")
	}
	return nil
}

// said reports whether a part is text that was said. Reasoning and other fields
// are a provider's own, and no other API takes them back.
func said(part transcript.Part) bool {
	return part.Kind == transcript.KindText || part.Kind == transcript.KindRefusal
}

func writeResponses(model string, p Prompt) ([]field, error) {
	d, err := readDialogue(p)
	if err != nil {
		return nil, err
	}
	var input, tools []object
	for _, turn := range d.turns {
		for _, part := range turn.Parts {
			switch call := part.Call; {
			case said(part):
				input = append(input, object{"role": turn.Role, "content": part.Text})
			case call != nil:
				input = append(input, object{
					"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": string(call.Args),
				})
			case part.Kind == transcript.KindResult:
				input = append(input, object{
					"type": "function_call_output", "call_id": part.CallID, "output": part.Text,
				})
			}
		}
	}
	for _, f := range d.tools {
		tools = append(tools, object{
			"type": "function", "name": f.Name, "description": f.Description,
			"parameters": f.Parameters, "strict": f.Strict,
		})
	}
	var choice any = d.mode
	if d.only != "" {
		choice = object{"type": "function", "name": d.only}
	}
	return []field{
		{"model", model}, {"instructions", d.system}, {"input", input}, {"tools", tools}, {"tool_choice", choice},
	}, nil
}

// alternate writes turns for an API that has only two roles, and wants them in turn.
func (d *dialogue) alternate(assistant, key string, write func(transcript.Part) object) []object {
	var turns []object
	for _, turn := range d.turns {
		role := "user"
		if turn.Role == "assistant" {
			role = assistant
		}
		for _, part := range turn.Parts {
			written := write(part)
			if written == nil {
				continue
			}
			if len(turns) == 0 || turns[len(turns)-1]["role"] != role {
				turns = append(turns, object{"role": role, key: []object{}})
			}
			last := turns[len(turns)-1]
			last[key] = append(last[key].([]object), written)
		}
	}
	return turns
}

// toolModes gives Anthropic's word for each of OpenAI's. Google has the same in capitals.
var toolModes = map[string]string{"auto": "auto", "none": "none", "required": "any"}

func writeAnthropic(model string, p Prompt) ([]field, error) {
	d, err := readDialogue(p)
	if err != nil {
		return nil, err
	}
	messages := d.alternate("assistant", "content", func(part transcript.Part) object {
		switch call := part.Call; {
		case said(part):
			return object{"type": "text", "text": part.Text}
		case call != nil:
			return object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": jsontext.Value(call.Args)}
		case part.Kind == transcript.KindResult:
			return object{"type": "tool_result", "tool_use_id": part.CallID, "content": part.Text}
		}
		return nil
	})
	var tools []object
	for _, f := range d.tools {
		tools = append(tools, object{"name": f.Name, "description": f.Description, "input_schema": f.Parameters})
	}
	var choice object
	if d.only != "" {
		choice = object{"type": "tool", "name": d.only}
	} else if d.mode != "" {
		choice = object{"type": toolModes[d.mode]}
	}
	return []field{
		{"model", model}, {"system", d.system}, {"messages", messages}, {"tools", tools}, {"tool_choice", choice},
	}, nil
}

// noSignature is what Google says to send for a call whose own signature is lost.
const noSignature = "skip_thought_signature_validator"

func writeGemini(_ string, p Prompt) ([]field, error) {
	d, err := readDialogue(p)
	if err != nil {
		return nil, err
	}
	names := map[string]string{} // by the id of a call
	contents := d.alternate("model", "parts", func(part transcript.Part) object {
		switch call := part.Call; {
		case said(part):
			return object{"text": part.Text}
		case call != nil:
			names[call.ID] = call.Name
			return object{
				"functionCall":     object{"name": call.Name, "args": jsontext.Value(call.Args)},
				"thoughtSignature": noSignature,
			}
		case part.Kind == transcript.KindResult:
			response := object{"output": part.Text}
			return object{"functionResponse": object{"name": names[part.CallID], "response": response}}
		}
		return nil
	})
	fields := []field{{"contents", contents}}
	if d.system != "" {
		fields = append(fields, field{"systemInstruction", object{"parts": []object{{"text": d.system}}}})
	}
	var declared []object
	for _, f := range d.tools {
		declared = append(declared, object{
			"name": f.Name, "description": f.Description, "parametersJsonSchema": f.Parameters,
		})
	}
	if declared != nil {
		fields = append(fields, field{"tools", []object{{"functionDeclarations": declared}}})
	}
	if d.mode != "" {
		config := object{"mode": strings.ToUpper(toolModes[d.mode])}
		if d.only != "" {
			config["allowedFunctionNames"] = []string{d.only}
		}
		fields = append(fields, field{"toolConfig", object{"functionCallingConfig": config}})
	}
	return fields, nil
}
