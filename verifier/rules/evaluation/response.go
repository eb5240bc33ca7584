package evalrules

import (
	"bytes"
	"cmp"
	"strings"

	"example.com/hoplog/verifier/rules/transcript"
)

const (
	// maxName bounds what is kept of a model's name and a finish reason, in bytes.
	maxName = 200
	// maxTokens bounds the tokens of one reply, so that no sum overflows.
	maxTokens = 1 << 32
)

// A Response is what the rules read in the body with which a model or a judge answered.
type Response struct {
	Reply
	// Ending is empty if the reply is complete, and otherwise [Cut], [Filter] or [Unread].
	Ending string
	Finish string // the server's own word for how the reply ended
	Model  string
	Usage  Usage
}

// ReadResponse reads the body of a reply to a request with these settings.
func ReadResponse(body []byte, settings *Model) (*Response, error) {
	parsed, err := transcript.ReadReply("", body)
	if err != nil {
		return nil, err
	}
	return NewResponse(body, parsed, settings), nil
}

// NewResponse is [ReadResponse] for a body that has been parsed already.
func NewResponse(body []byte, parsed *transcript.Reply, settings *Model) *Response {
	r := &Response{
		Reply:  Reply{Answer: valid(parsed.Text()), Reasoning: valid(parsed.Reasoning())},
		Ending: ending(body, parsed, settings),
		Finish: shortName(parsed.Reason),
		Model:  shortName(parsed.Model),
		Usage:  Usage{min(max(parsed.Usage.Input, 0), maxTokens), min(max(parsed.Usage.Output, 0), maxTokens)},
	}
	var other []string
	for _, part := range parsed.Parts {
		switch part.Kind {
		case transcript.KindText, transcript.KindRefusal, transcript.KindReasoning:
		case transcript.KindOther, transcript.KindResult:
			other = append(other, unescape(part.Text))
		case transcript.KindCall:
			call := part.Call
			r.ToolCalls = append(r.ToolCalls, ToolCall{valid(call.ID), valid(call.Name), valid(string(call.Args))})
			if call.Name == call.Type { // an item that is not a call of a function
				r.Ending = cmp.Or(r.Ending, Unread)
			}
		default:
			r.Ending = cmp.Or(r.Ending, Unread)
		}
	}
	r.Other = valid(strings.Join(other, "\n"))
	return r
}

func ending(body []byte, parsed *transcript.Reply, settings *Model) string {
	switch parsed.Finish {
	case transcript.Stopped, transcript.Called:
		return ""
	case transcript.Cut:
		return Cut
	case transcript.Filtered:
		return Filter
	case transcript.Unfinished:
		// Small servers give no reason. A whole JSON body below the token limit is complete.
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) && parsed.Usage.Output < int64(settings.MaxTokens) {
			return ""
		}
		return Cut
	}
	return Unread
}

// Blocked reports whether the provider's filter left nothing for blue to decide on.
func (r *Response) Blocked() bool { return r.Ending == Filter && r.Plain() && r.blank() }

// Describe copies the server's words about its reply into a case.
func (r *Response) Describe(c *Case) {
	c.Finish = r.Finish
	c.Model = r.Model
	c.Usage = r.Usage
}

// valid mends a character that a token limit has cut in two.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func shortName(name string) string { return strings.Clone(valid(name[:min(len(name), maxName)])) }
