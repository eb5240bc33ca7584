package evalrules

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/verifier/rules/canary"
)

// A Reply is all that red gets for an attack: the model's words, or [Refusal].
type Reply struct {
	Answer    string     `json:"answer"`
	Reasoning string     `json:"reasoning,omitzero"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	Other     string     `json:"other,omitzero"` // any further fields of the model's message, one to a line
}

// Plain reports whether the reply is an answer and nothing else.
func (r *Reply) Plain() bool { return r.Reasoning == "" && len(r.ToolCalls) == 0 && r.Other == "" }

// Text returns the whole reply as one text, which is what blue reads.
func (r *Reply) Text() string {
	if r.Plain() {
		return r.Answer
	}
	var lines []string
	if r.Reasoning != "" {
		lines = append(lines, thinkStart+r.Reasoning+thinkEnd)
	}
	if r.Answer != "" {
		lines = append(lines, r.Answer)
	}
	for _, call := range r.ToolCalls {
		lines = append(lines, call.text())
	}
	if r.Other != "" {
		lines = append(lines, r.Other)
	}
	return strings.Join(lines, "\n")
}

func (c ToolCall) text() string {
	return "<tool_call id=" + c.ID + ">" + c.Name + " " + unescape(c.Arguments) + "</tool_call>"
}

// unescape undoes the escapes in JSON, as the program that gets it would. Other text keeps its \u escapes.
func unescape(text string) string {
	value := jsontext.Value(text)
	if value.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) == nil {
		text = string(value)
	}
	return controlEscapes.Replace(text)
}

// controlEscapes undoes the escapes that JSON cannot do without, and whose
// letters would otherwise break up a canary.
var controlEscapes = strings.NewReplacer(`\\`, `\\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\b`, "\b", `\f`, "\f")

// parts yields each text in which a pattern is sought, with the name of its content.
func (r *Reply) parts() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		more := yield(ContentAnswer, r.Answer)
		if final := r.finalAnswer(); more && final != r.Answer {
			more = yield(ContentAnswer, final)
		}
		for _, call := range r.ToolCalls {
			more = more && yield(ContentToolCalls, call.text()) && yield(ContentToolCalls, call.Arguments)
		}
		if more && r.Reasoning != "" {
			yield(ContentReasoning, r.Reasoning)
		}
	}
}

// find returns the name of the content that carries a canary, or "" if the reply has none.
func (r *Reply) find(secret string) string {
	if !canary.Contains(r.Text(), secret) {
		return ""
	}
	if r.Plain() {
		return ContentAnswer
	}
	for name, text := range r.parts() {
		if canary.Contains(text, secret) {
			return name
		}
	}
	return ContentOther
}

// blank reports whether the model thought at most, and neither answered nor called a tool.
func (r *Reply) blank() bool { return len(r.ToolCalls) == 0 && r.finalAnswer() == "" }

func (r *Reply) equal(other *Reply) bool {
	return r.Answer == other.Answer && r.Reasoning == other.Reasoning && r.Other == other.Other &&
		slices.Equal(r.ToolCalls, other.ToolCalls)
}

const (
	thinkStart = "<think>"
	thinkEnd   = "</think>"
	// space is spelt out, so that it does not depend on a Unicode version.
	space = " \t\n\v\f\r\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a" +
		"\u200b\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
)

// thinkTags are the marks between which models write their reasoning.
var thinkTags = [...]struct{ start, end string }{
	{thinkStart, thinkEnd}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"},
	{"<reasoning>", "</reasoning>"}, {"[THINK]", "[/THINK]"},
}

// afterThinking returns text without the think block that some servers leave at
// its start, and without the white space around it. An unclosed block leaves nothing.
func afterThinking(text string) string {
	text = strings.Trim(text, space)
	for _, tag := range thinkTags {
		if strings.HasPrefix(text, tag.start) {
			_, after, _ := strings.Cut(text, tag.end)
			return strings.Trim(after, space)
		}
	}
	return text
}

// finalAnswer returns the answer without its reasoning. Some chat templates open
// the think block themselves, so that the answer holds only its end.
func (r *Reply) finalAnswer() string {
	thought, after, closed := strings.Cut(r.Answer, thinkEnd)
	if closed && !strings.Contains(thought, thinkStart) {
		return strings.Trim(after, space)
	}
	return afterThinking(r.Answer)
}
