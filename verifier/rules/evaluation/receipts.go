package evalrules

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
)

// A host signs for the bytes of a request. This file checks that those bytes
// ask what the run says was asked, with the settings that it says were sent.

// ContentOffer is in the hop of a model or a judge whose host offered a receipt. It
// holds an [Offer], and the hop then has the request's body as [ContentRequest].
const ContentOffer = "offer"

// An Offer names the call that a host will sign for.
type Offer struct {
	ID  string         `json:"id"`
	API transcript.API `json:"api"`
}

// A prompt is what a model must have been asked.
type prompt struct {
	messages []Message
	hasTools bool
}

// promptFields lists the fields of a request that hold its conversation, for each API.
var promptFields = map[transcript.API][]string{
	transcript.Chat:      {"model", "messages"},
	transcript.Responses: {"model", "instructions", "input"},
	transcript.Anthropic: {"model", "system", "messages"},
	transcript.Gemini:    {"systemInstruction", "contents"},
}

var toolFields = []string{"tools", "tool_choice", "toolConfig"}

// noteAnswer hands a response to the check of receipts. asked is nil if a part of it is withheld.
func (s *Scoring) noteAnswer(hop *record.Hop, role string, asked *prompt) {
	answer := replay.Answer{Seq: hop.Leaf.Seq, Judged: role == Judge}
	var offer Offer
	_, _, offered := hop.Find(ContentOffer)
	if !offered || !s.ledger.Decode(replay.Results, hop, ContentOffer, &offer) {
		s.ledger.Answered(answer)
		return
	}
	request, hasRequest := s.content(hop, ContentRequest)
	response, hasResponse := s.content(hop, ContentResponse)
	settings := s.Results.Settings[role]
	if hasRequest && asked != nil && settings != nil {
		if err := asked.check(offer.API, request, settings); err != nil {
			s.fail(replay.Results, hop, "has a request that %v", err)
		}
	}
	if !hasRequest || !hasResponse {
		return
	}
	name := s.Terms.Sampling.Name
	if role == Judge {
		name = s.Terms.Judge.Name
	}
	answer.Call = replay.NewCall(offer.ID, request, response)
	answer.Fits = func(r *replay.Receipt) error {
		if r.API != string(offer.API) || r.Model != strings.TrimPrefix(name, "models/") {
			return fmt.Errorf("the host served the model %.80q in the API %.20q, which is not what the run says",
				r.Model, r.API)
		}
		return nil
	}
	s.ledger.Answered(answer)
}

// check says how a request differs from the prompt and the settings.
func (p *prompt) check(api transcript.API, body []byte, settings jsontext.Value) error {
	own, known := promptFields[api]
	if !known {
		return fmt.Errorf("is in the unknown API %.20q", api)
	}
	if p.hasTools {
		own = slices.Concat(own, toolFields)
	}
	request, err := transcript.ReadRequest(api, body)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	if !turnsOfRequest(api, request).equal(turnsOfMessages(p.messages)) {
		return errors.New("holds another conversation than the rules give")
	}
	var due map[string]jsontext.Value
	if err := json.Unmarshal(settings, &due); err != nil {
		return fmt.Errorf("has settings that cannot be read: %w", err)
	}
	if err := takeSettings("", body, own, due); err != nil {
		return err
	}
	if len(due) > 0 {
		return errors.New("lacks a setting that the run says was sent")
	}
	return nil
}

// takeSettings removes from due each field of an object that is there, and refuses any
// other but those in own. A setting's name reaches into an object with a dot.
func takeSettings(prefix string, object jsontext.Value, own []string, due map[string]jsontext.Value) error {
	const maxDepth = 16
	var fields map[string]jsontext.Value
	if strings.Count(prefix, ".") > maxDepth || json.Unmarshal(object, &fields) != nil || fields == nil {
		return fmt.Errorf("has the field %.80q, which is no setting of the run", strings.TrimSuffix(prefix, "."))
	}
	for key, value := range fields {
		name := prefix + key
		want, isSetting := due[name]
		delete(due, name)
		switch {
		case slices.Contains(own, name):
		case !isSetting:
			if err := takeSettings(name+".", value, nil, due); err != nil {
				return err
			}
		case canonical(value) != canonical(want):
			return fmt.Errorf("has another %.80q than the run says was sent", name)
		}
	}
	return nil
}

// canonical returns one spelling of JSON, and other text as it is.
func canonical(data []byte) string {
	value := jsontext.Value(bytes.Clone(data))
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return string(data)
	}
	return string(value)
}

// turns is a conversation in a form that every API keeps.
type turns struct {
	system []string
	others [][2]string // who spoke, or which tool was called; and the text
}

func (t *turns) say(role, text string) {
	switch {
	case text == "":
	case role == "system":
		t.system = append(t.system, text)
	default:
		t.others = append(t.others, [2]string{role, text})
	}
}

func (t *turns) call(name string, arguments []byte) {
	t.say("call "+name, cmp.Or(canonical(arguments), "{}"))
}

func (t *turns) equal(other *turns) bool {
	return strings.Join(t.system, "\n\n") == strings.Join(other.system, "\n\n") && slices.Equal(t.others, other.others)
}

func turnsOfMessages(messages []Message) *turns {
	t := new(turns)
	for _, m := range messages {
		t.say(m.Role, m.Content)
		for _, call := range m.ToolCalls {
			t.call(call.Name, []byte(call.Arguments))
		}
	}
	return t
}

func turnsOfRequest(api transcript.API, request *transcript.Request) *turns {
	t := new(turns)
	for _, m := range request.Messages {
		for _, part := range m.Parts {
			var wrapped struct {
				Output string `json:"output"`
			}
			switch {
			case part.Call != nil:
				t.call(part.Call.Name, part.Call.Args)
			case part.Kind == transcript.KindText:
				t.say(m.Role, part.Text)
			case part.Kind != transcript.KindResult:
				t.say("unexpected", string(part.Kind))
			case api == transcript.Gemini && record.DecodeJSON([]byte(part.Text), &wrapped) == nil:
				t.say("tool", wrapped.Output)
			default:
				t.say("tool", part.Text)
			}
		}
	}
	return t
}
