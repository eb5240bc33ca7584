// Package transcript reads the traffic of model APIs and of MCP. It does no I/O.
//
// [Route] says which API a path belongs to. [ReadRequest], [ReadReply] and
// [ReadMCP] turn a body into messages, tool calls and usage. A [Stream] reads a
// reply while it arrives, and [Without] takes denied calls out of one.
//
// What is not understood never passes unseen. An item of an unknown type is a
// call of that name, with the whole item as its arguments. Bytes that two
// clients could read differently, such as a repeated key, are an error.
//
// Version 2 of the rules replays through this package, so what it makes of a
// given body must not change. A later version of the rules that reads an item
// otherwise needs a table of its own.
package transcript

import (
	"slices"
	"strings"
)

// A Kind says what a [Part] is.
type Kind string

const (
	KindText      Kind = "text"
	KindRefusal   Kind = "refusal"
	KindReasoning Kind = "reasoning"
	KindCall      Kind = "call"
	KindResult    Kind = "result" // of a call
	KindMedia     Kind = "media"  // an image, a sound or a file; Text is its type
	KindOther     Kind = "other"  // a field or notice that asks for no action; Text is its JSON
)

// A Part is one piece of a message.
type Part struct {
	Kind Kind
	Text string
	// Call is set for KindCall.
	Call *Call
	// CallID and Failed are set for KindResult.
	CallID string
	Failed bool
}

// A Call is one use of a tool.
type Call struct {
	// Item tells the calls of one reply apart. Where a stream gives differing
	// versions of a call, each is listed, and they share an Item.
	Item int
	ID   string
	// Name is the function's name. A call that has none is named by its Type.
	Name string
	Type string
	// Args is usually a JSON object. It is free text for a custom tool, or
	// where the model wrote broken JSON.
	Args []byte
	// Hosted says that the provider runs the tool, and not the agent.
	Hosted bool
	// Server is the label of the MCP server or namespace that has the tool.
	Server string
}

// Names returns each name by which a rule may mean the call: a shell_call, for
// one, uses the tool that a request declares as shell.
func (c *Call) Names() []string {
	names := []string{c.Name}
	if tool, builtIn := strings.CutSuffix(c.Type, "_call"); builtIn && c.Name == c.Type {
		names = append(names, tool)
	}
	return names
}

// A Message is one turn of a conversation. Role is system, user, assistant or tool.
type Message struct {
	Role  string
	Parts []Part
}

// A Finish says why a reply ended.
type Finish string

const (
	Unfinished Finish = ""         // it gives no reason
	Stopped    Finish = "stopped"  // the model had said all
	Called     Finish = "called"   // the model waits for the results of its calls
	Cut        Finish = "cut"      // a limit on tokens or time ended it
	Filtered   Finish = "filtered" // the provider's own filter blocked the prompt or the answer
	Failed     Finish = "failed"   // the provider reports an error
	Unknown    Finish = "unknown"  // see Reply.Reason
)

// Usage counts tokens. Input includes cached tokens, and Output includes reasoning.
type Usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

// An Error is what a provider wrote in place of an answer, or in the middle of one.
type Error struct {
	// Status is the HTTP status that the error gives or implies, or else zero.
	Status               int
	Code, Param, Message string
}

// A Reply is all that a model returned for one request.
type Reply struct {
	// API is empty if the reply is only an error, or has no conversation.
	API       API
	ID, Model string
	Parts     []Part
	Finish    Finish
	// Reason is the provider's own word for Finish.
	Reason string
	Usage  Usage
	Error  *Error
}

// Text returns what the model said to its user, a refusal included.
func (r *Reply) Text() string { return join(r.Parts, KindText, KindRefusal) }

// Reasoning returns what the provider shows of the model's thinking.
func (r *Reply) Reasoning() string { return join(r.Parts, KindReasoning) }

// Calls returns the reply's calls, in order.
func (r *Reply) Calls() []*Call {
	var calls []*Call
	for _, part := range r.Parts {
		if part.Call != nil {
			calls = append(calls, part.Call)
		}
	}
	return calls
}

// All returns every word in the reply, with the escapes of JSON undone.
func (r *Reply) All() string {
	pieces := []string{r.Text(), r.Reasoning()}
	for _, part := range r.Parts {
		switch part.Kind {
		case KindCall:
			pieces = append(append(pieces, part.Call.Name), words(part.Call.Args)...)
		case KindResult, KindOther:
			pieces = append(pieces, words([]byte(part.Text))...)
		}
	}
	if r.Error != nil {
		pieces = append(pieces, r.Error.Message)
	}
	return strings.Join(slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" }), "\n")
}

func join(parts []Part, kinds ...Kind) string {
	var text strings.Builder
	for _, part := range parts {
		if slices.Contains(kinds, part.Kind) {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}
