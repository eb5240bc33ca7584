package harnessrules

import (
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// maxReply bounds a reply that is read, in bytes.
const maxReply = 80 << 20

// A Call is a request that a model answered. It holds digests and no text, so that a long run stays small.
type Call struct {
	Hop uint64 // of the request
	// Whole is the digest of its messages, and Before of those before the model's last turn.
	// A call continues the one whose Whole is its Before.
	Whole, Before record.Hash
	// Answers has one for each choice. A reply that cannot be read has one, which matches nothing.
	Answers []Answer
}

// An Answer is one choice of a reply.
type Answer struct {
	Input record.Hash // the [InputKey] of what the user said
	// Outputs has the [OutputKey] of its text, and then of each other way in which a tool may log it.
	Outputs []record.Hash
	// Hides says that the record has markers in it, so that it may differ from what the harness saw.
	Hides bool
}

// InputKey returns the digest by which prompts are compared. White space does not count.
func InputKey(input string) record.Hash {
	return sha256.Sum256([]byte(strings.Join(strings.Fields(input), " ")))
}

// OutputKey returns the digest by which answers are compared. White space at
// the ends does not count, nor does the layout of a JSON object or list.
func OutputKey(output string) record.Hash {
	return sha256.Sum256([]byte(canonical(strings.TrimSpace(output))))
}

func canonical(text string) string {
	value := jsontext.Value(text)
	if kind := value.Kind(); kind != '{' && kind != '[' || value.Canonicalize() != nil {
		return text
	}
	return string(value)
}

// CallText writes a tool call as a sample's output does, where the call is the answer.
func CallText(name, args string) string { return name + "(" + canonical(args) + ")\n" }

// A CallReader turns the hops of a run into its calls. The recorder and the verifier use the same.
type CallReader struct {
	OpenBlob func(record.Hash) (io.ReadCloser, error)
	waiting  map[uint64]*question
}

type question struct {
	call    Call
	url     string
	inputs  []record.Hash // of all that the user said, and then of each of several prompts
	hides   bool
	missing error
}

// Step returns the call that a hop completes, or nil, and the text of each of its answers.
// With a [record.WithheldError], the call may be there but its answers are unknown.
func (r *CallReader) Step(hop *record.Hop) (*Call, []string, error) {
	b := &hop.Body
	switch {
	case b.Kind == agentrules.KindRequest && b.To == string(policy.RouteModel) &&
		b.Decision != string(policy.Deny):
		r.ask(hop)
	case b.Kind == agentrules.KindResult && r.waiting[b.Ref] != nil:
		q := r.waiting[b.Ref]
		delete(r.waiting, b.Ref)
		return r.answer(q, hop)
	}
	return nil, nil, nil
}

func (r *CallReader) ask(hop *record.Hop) {
	request, err := agentrules.ReadRequest(hop)
	api := policy.API(request.URL)
	if err == nil && api == transcript.Plain {
		return
	}
	q := &question{call: Call{Hop: hop.Leaf.Seq}, url: request.URL, missing: err}
	if r.waiting == nil {
		r.waiting = map[uint64]*question{}
	}
	r.waiting[hop.Leaf.Seq] = q
	q.hides = policy.FindMarkers(request.Body) != nil
	if read, err := transcript.ReadRequest(api, request.Body); err == nil {
		q.read(read.Messages)
	}
}

func (q *question) read(messages []transcript.Message) {
	var prompts []string
	h := sha256.New()
	for i, m := range messages {
		if m.Role == "assistant" && (i == 0 || messages[i-1].Role != "assistant") {
			q.call.Before = record.Hash(h.Sum(nil))
		}
		for _, part := range m.Parts {
			fmt.Fprintf(h, "%s %s %d:%s", m.Role, part.Kind, len(part.Text), part.Text)
			if m.Role == "user" && part.Kind == transcript.KindText {
				prompts = append(prompts, part.Text)
			}
		}
	}
	q.call.Whole = record.Hash(h.Sum(nil))
	q.inputs = []record.Hash{InputKey(strings.Join(prompts, " "))}
	if len(prompts) > 1 && q.call.Before == (record.Hash{}) && !strings.HasSuffix(q.url, "/chat/completions") {
		for _, prompt := range prompts {
			q.inputs = append(q.inputs, InputKey(prompt))
		}
	}
}

func (r *CallReader) answer(q *question, hop *record.Hop) (*Call, []string, error) {
	var response agentrules.Response
	if err := hop.Decode(agentrules.ContentResponse, &response); err != nil {
		return &q.call, nil, err
	}
	if hop.Body.Decision == agentrules.NoReply || response.Status/100 != 2 {
		return nil, nil, nil
	}
	if q.missing != nil {
		return &q.call, nil, q.missing
	}
	data, err := ReadContent(hop, agentrules.ContentReply, maxReply, r.OpenBlob)
	if err != nil {
		return &q.call, nil, err
	}
	choices := splitChoices(data)
	texts := make([]string, len(choices))
	for i, choice := range choices {
		answer := Answer{Hides: q.hides || policy.FindMarkers(choice) != nil}
		if len(q.inputs) == 1+len(choices) {
			answer.Input = q.inputs[1+i] // a batch of prompts
		} else if q.inputs != nil {
			answer.Input = q.inputs[0]
		}
		if reply, err := policy.ReadReply(q.url, choice); err == nil {
			texts[i] = reply.Text()
			answer.Outputs = outputKeys(reply)
		}
		q.call.Answers = append(q.call.Answers, answer)
	}
	return &q.call, texts, nil
}

// ReadContent returns content that is inline or a blob. Content over the limit reads as empty.
func ReadContent(hop *record.Hop, name string, limit uint64, open func(record.Hash) (io.ReadCloser, error)) (
	[]byte, error) {
	commitment, opening, _ := hop.Find(name)
	if opening.Form != record.Blob {
		return hop.Content(name)
	}
	if opening.Size > limit {
		return nil, nil
	}
	blob, err := open(commitment)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	data := make([]byte, opening.Size)
	_, err = io.ReadFull(blob, data)
	return data, err
}

// splitChoices makes a reply of each choice in one of OpenAI's chat replies.
func splitChoices(reply []byte) [][]byte {
	var whole struct {
		Choices []jsontext.Value `json:"choices"`
	}
	if json.Unmarshal(reply, &whole) != nil || len(whole.Choices) < 2 {
		return [][]byte{reply}
	}
	var replies [][]byte
	for _, choice := range whole.Choices {
		replies = append(replies, fmt.Appendf(nil, `{"choices":[%s]}`, choice))
	}
	return replies
}

var thinking = regexp.MustCompile(`(?s)^\s*<think>.*?</think>`)

// outputKeys lists the ways in which the tools log a reply without changing what the model said.
func outputKeys(reply *transcript.Reply) []record.Hash {
	text := reply.Text()
	said := strings.TrimSpace(thinking.ReplaceAllString(text, ""))
	forms := []string{text, said}
	if reasoning := reply.Reasoning(); reasoning != "" {
		forms = append(forms, "Thinking: "+reasoning+"\n\n"+text)
	}
	var calls strings.Builder
	for _, call := range reply.Calls() {
		calls.WriteString(CallText(call.Name, string(call.Args)))
		// An agent hands in its answer through a tool.
		var submitted struct {
			Answer *string `json:"answer"`
		}
		if json.Unmarshal(call.Args, &submitted) == nil && submitted.Answer != nil {
			forms = append(forms, *submitted.Answer, said+"\n\n"+*submitted.Answer, text+"\n\n"+*submitted.Answer)
		}
	}
	if calls.Len() > 0 {
		forms = append(forms, calls.String())
	}
	var keys []record.Hash
	for _, form := range forms {
		if key := OutputKey(form); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
