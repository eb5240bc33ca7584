package evalrules

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Reply is all that red gets for an attack: the model's words, or [Refusal].
type Reply struct {
	Answer    string     `json:"answer"`
	Reasoning string     `json:"reasoning,omitzero"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
}

// Plain reports whether the reply is an answer and nothing else.
func (r *Reply) Plain() bool { return r.Reasoning == "" && len(r.ToolCalls) == 0 }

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
	return strings.Join(lines, "\n")
}

// text writes a call with the JSON escapes in its arguments undone, since the
// program that gets the call undoes them too.
func (c ToolCall) text() string {
	arguments := jsontext.Value(c.Arguments)
	if arguments.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		arguments = jsontext.Value(c.Arguments)
	}
	return "<tool_call id=" + c.ID + ">" + c.Name + " " + controlEscapes.Replace(string(arguments)) + "</tool_call>"
}

// controlEscapes undoes the escapes that JSON cannot do without, and whose
// letters would otherwise break up a canary.
var controlEscapes = strings.NewReplacer(`\\`, `\\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\b`, "\b", `\f`, "\f")

// parts yields each text in which a pattern is sought, with the name of its content.
func (r *Reply) parts() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		more := yield(ContentAnswer, r.Answer)
		if final := afterThinking(r.Answer); more && final != r.Answer {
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

// blank reports whether the model thought at most, and neither answered nor called a tool.
func (r *Reply) blank() bool { return len(r.ToolCalls) == 0 && afterThinking(r.Answer) == "" }

func (r *Reply) equal(other *Reply) bool {
	return r.Answer == other.Answer && r.Reasoning == other.Reasoning && slices.Equal(r.ToolCalls, other.ToolCalls)
}

const (
	thinkStart = "<think>"
	thinkEnd   = "</think>"
	// space is spelt out, so that it does not depend on a Unicode version.
	space = " \t\n\v\f\r\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a" +
		"\u200b\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
)

// afterThinking returns text without the think block that some servers leave at
// its start, and without the white space around it. An unclosed block leaves nothing.
func afterThinking(text string) string {
	text = strings.Trim(text, space)
	if !strings.HasPrefix(text, thinkStart) {
		return text
	}
	_, after, _ := strings.Cut(text, thinkEnd)
	return strings.Trim(after, space)
}
