package report

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
)

// A conversation keeps at most this much. The timeline has the rest.
const (
	maxEntries      = 100_000
	maxEntryText    = 64 << 10
	maxConversation = 256 << 20
)

// A Conversation is an agent's run as a person reads it: each message once, each
// tool call with its decision and its result, the commands, and the edited files.
type Conversation struct {
	Entries []*Entry `json:"entries"`
	Files   []File   `json:"files"`
	// IgnoredFiles counts the changes in ignored folders, which Files leaves out.
	IgnoredFiles int `json:"ignored_files,omitzero"`
	// CutAt is the first hop that is left out for want of room, or zero.
	CutAt uint64 `json:"cut_at,omitzero"`
}

// The kinds of entry, besides the roles of messages: system, user and assistant.
const (
	EntryReasoning = "reasoning"
	EntryCall      = "call"    // of a tool
	EntryCommand   = "command" // a program that the agent started
	EntryNotice    = "notice"  // of a denied call, as the agent passed it on to the model
	EntryAction    = "action"  // any other request
)

// An Entry is one message or action. All of its text is hostile.
type Entry struct {
	Hop  uint64 `json:"hop"`
	Kind string `json:"kind"`
	Tool string `json:"tool,omitzero"`
	// Text is the message, a call's arguments, a command line or a request.
	Text string `json:"text"`

	// Decision is allow, deny, or ask if it was never settled. It is empty if no rule governed the entry.
	Decision string `json:"decision,omitzero"`
	Rule     string `json:"rule,omitzero"`
	Asked    bool   `json:"asked,omitzero"` // it waited for an approver

	// Result is what the broker recorded, and Told what the agent told the model.
	Result *string `json:"result,omitzero"`
	Told   *string `json:"told,omitzero"`
	// Differs says that both are known, and that they are not the same.
	Differs bool `json:"differs,omitzero"`
	// Note is in hoplog's own words.
	Note  string            `json:"note,omitzero"`
	Usage *transcript.Usage `json:"usage,omitzero"` // of the reply that ends with this entry

	// These let whole texts be compared, where Text, Result and Told may be cut.
	id                 string
	args, result, told digest
	carriedOut         bool
}

// A conversationReader builds a [Conversation] from the hops of a run.
type conversationReader struct {
	Conversation
	content contentFunc
	history history
	files   fileReader
	size    int

	pending map[uint64]*exchange // by request hop
	calls   []*Entry             // the latest proposals, to which a result or an MCP call may belong
}

// An exchange is a request that later hops refer to.
type exchange struct {
	api     transcript.API // empty unless it went to a model
	entries []*Entry       // what its decision applies to
	reply   []*Entry       // what the model answered
}

// maxOpenCalls bounds the proposals that are searched for the one that a result belongs to.
const maxOpenCalls = 1024

func (c *conversationReader) step(hop *record.Hop, about replay.Description) {
	if hop.Body.Kind == agentrules.KindArtifact {
		c.files.step(hop, c.content)
		return
	}
	if len(c.Entries) >= maxEntries || c.size > maxConversation {
		c.CutAt = cmp.Or(c.CutAt, hop.Leaf.Seq)
		return
	}
	earlier := c.pending[hop.Body.Ref]
	switch kind := hop.Body.Kind; {
	case kind == agentrules.KindRequest || kind == agentrules.KindObserved || kind == agentrules.KindRefusal:
		x := c.request(hop, about, earlier)
		for _, e := range x.entries {
			e.decide(hop.Body.Decision, about.Rule)
			if about.Rule == policy.ByMalformed && e.Text != about.Reason {
				e.Note = c.keep(about.Reason)
			}
		}
		c.pending[hop.Leaf.Seq] = x
	case earlier == nil:
	case kind == agentrules.KindSettle:
		for _, e := range earlier.entries {
			e.decide(hop.Body.Decision, e.Rule)
		}
	case kind == agentrules.KindResult && earlier.api != "":
		c.modelReply(hop, about, earlier)
	case kind == agentrules.KindResult:
		c.result(hop, about, earlier)
	}
}

// decide notes a decision. One call can be decided twice, as a proposal and over MCP, and a denial stands.
func (e *Entry) decide(decision, rule string) {
	if e.Decision != string(policy.Deny) {
		e.Decision = decision
		e.Rule = rule
		e.Asked = e.Asked || decision == string(policy.Ask)
	}
}

func (c *conversationReader) add(hop *record.Hop, kind, text string) *Entry {
	e := &Entry{Hop: hop.Leaf.Seq, Kind: kind, Text: c.keep(text)}
	c.Entries = append(c.Entries, e)
	return e
}

// keep returns a copy of a text, cut to the room that an entry has.
func (c *conversationReader) keep(text string) string {
	if len(text) > maxEntryText {
		start := strings.ToValidUTF8(text[:maxEntryText], "")
		text = fmt.Sprintf("%s… (%d more bytes)", start, len(text)-len(start))
	}
	c.size += len(text)
	return strings.Clone(agentrules.ShortenMarkers(text))
}

func (c *conversationReader) addCall(hop *record.Hop, call *transcript.Call) *Entry {
	e := c.add(hop, EntryCall, string(call.Args))
	e.Tool, e.id = c.keep(call.Name), call.ID
	e.args = meaning(string(call.Args))
	if call.Hosted {
		e.Note = "run by the model's provider"
	}
	return e
}

func (c *conversationReader) request(hop *record.Hop, about replay.Description, earlier *exchange) *exchange {
	alone := func(kind string) *exchange {
		return &exchange{entries: []*Entry{c.add(hop, kind, about.Text(false))}}
	}
	request, err := agentrules.ReadRequest(hop)
	if err != nil {
		return alone(EntryAction)
	}
	switch request.Route {
	case policy.RouteModel:
		x := c.modelRequest(hop, request)
		if x.api == "" || hop.Body.Decision != string(policy.Allow) {
			x.entries = alone(EntryAction).entries
		}
		return x
	case policy.RouteExec:
		if actions, err := policy.Derive(request); err == nil {
			return &exchange{entries: []*Entry{c.add(hop, EntryCommand, agentrules.CommandLine(actions[0]))}}
		}
	case policy.RouteAnswer:
		if earlier != nil && hop.Body.Decision == string(policy.Allow) {
			return new(exchange)
		}
		if earlier != nil && earlier.reply != nil {
			return &exchange{entries: earlier.reply}
		}
	case policy.RouteCall:
		if proposal := earlier.proposal(request.Body); proposal != nil {
			return &exchange{entries: []*Entry{proposal}}
		}
	}
	messages, _ := transcript.ReadMCP(request.Body)
	if len(messages) == 1 && messages[0].Call != nil {
		return &exchange{entries: []*Entry{c.carriedOut(hop, messages[0].Call)}}
	}
	// The handshake and the lists of an MCP session are no part of the conversation.
	if about.Action == string(policy.TypeMCP) && about.Rule == policy.ByHousekeeping {
		return new(exchange)
	}
	return alone(EntryAction)
}

// proposal returns the call of the model's reply that a hop of the gate decides.
func (x *exchange) proposal(body []byte) *Entry {
	var call policy.Call
	if x == nil || json.Unmarshal(body, &call) != nil {
		return nil
	}
	for _, e := range x.reply {
		if e.Kind == EntryCall && e.Decision == "" && e.id == call.ID && e.Tool == call.Name {
			return e
		}
	}
	return nil
}

// carriedOut returns the entry of a call that went through the broker: the model's proposal of it, if there was one.
func (c *conversationReader) carriedOut(hop *record.Hop, call *transcript.Call) *Entry {
	args := meaning(string(call.Args))
	i := slices.IndexFunc(c.calls, func(e *Entry) bool {
		// A client may put its name for the server before the tool's.
		return !e.carriedOut && e.Told == nil && e.Decision != string(policy.Deny) &&
			e.args == args && strings.HasSuffix(e.Tool, call.Name)
	})
	if i < 0 {
		return c.addCall(hop, call)
	}
	c.calls[i].carriedOut = true
	return c.calls[i]
}

func (c *conversationReader) modelRequest(hop *record.Hop, request *policy.Request) *exchange {
	address, err := url.Parse(request.URL)
	if err != nil {
		return new(exchange)
	}
	api, known := transcript.Route(request.Method, address.Path)
	if !known || api == transcript.Plain {
		return new(exchange)
	}
	read, err := transcript.ReadRequest(api, request.Body)
	if err != nil {
		return new(exchange)
	}
	for _, said := range c.history.fresh(read.Messages) {
		switch {
		case said.Kind == transcript.KindResult:
			c.told(hop, said.Part)
		case said.Kind == transcript.KindCall:
			c.propose(c.addCall(hop, said.Call)).Note = notFromModel
		case said.role == "assistant":
			c.add(hop, said.role, said.Text).Note = notFromModel
		default:
			c.add(hop, said.role, said.Text)
		}
	}
	return &exchange{api: api}
}

const notFromModel = "the agent put this in the history; no recorded reply says it"

func (c *conversationReader) propose(call *Entry) *Entry {
	c.calls = append(c.calls[max(0, len(c.calls)-maxOpenCalls):], call)
	return call
}

// told notes what the agent gave the model as the result of a call.
func (c *conversationReader) told(hop *record.Hop, result transcript.Part) {
	// A call that has no id is answered by its name.
	answers := func(e *Entry) bool { return cmp.Or(e.id, e.Tool) == result.CallID }
	var e *Entry
	if i := slices.IndexFunc(c.calls, func(e *Entry) bool { return e.Told == nil && answers(e) }); i >= 0 {
		e = c.calls[i]
	} else {
		e = c.add(hop, EntryCall, "")
		e.Tool = c.keep(result.CallID)
		e.Note = "the agent gave the model this result with no call before it, or changed an earlier result"
		for _, earlier := range c.calls {
			if answers(earlier) && earlier.id != "" {
				e.Tool, e.Result, e.result = earlier.Tool, earlier.Result, earlier.result
			}
		}
	}
	e.Told = new(c.keep(result.Text))
	e.told = meaning(result.Text)
	e.Differs = e.Result != nil && e.told != e.result
}

func (c *conversationReader) modelReply(hop *record.Hop, about replay.Description, x *exchange) {
	body, err := c.content(hop, agentrules.ContentReply)
	reply := new(transcript.Reply)
	if err == nil {
		reply, err = transcript.ReadReply(x.api, body)
	}
	if err != nil || reply.Error != nil && len(reply.Parts) == 0 {
		c.add(hop, EntryAction, about.Text(false)).Note = "the model gave no reply that can be read here"
		return
	}
	c.history.replied(reply)
	if reasoning := reply.Reasoning(); reasoning != "" {
		x.reply = append(x.reply, c.add(hop, EntryReasoning, reasoning))
	}
	if reply.Text() != "" || len(reply.Calls()) == 0 {
		x.reply = append(x.reply, c.add(hop, "assistant", reply.Text()))
	}
	for _, call := range reply.Calls() {
		e := c.propose(c.addCall(hop, call))
		x.reply = append(x.reply, e)
		for _, part := range reply.Parts {
			if part.Kind == transcript.KindResult && part.CallID == call.ID {
				e.Result = new(c.keep(part.Text))
			}
		}
	}
	if reply.Usage != (transcript.Usage{}) {
		x.reply[len(x.reply)-1].Usage = &reply.Usage
	}
}

func (c *conversationReader) result(hop *record.Hop, about replay.Description, x *exchange) {
	delete(c.pending, hop.Body.Ref)
	for _, e := range x.entries {
		body, err := c.content(hop, agentrules.ContentReply)
		if e.Kind != EntryCall {
			e.Result = new(about.Summary)
			continue
		}
		if err != nil {
			e.Note = "its recorded result cannot be shown: " + err.Error()
			continue
		}
		result := string(body)
		messages, _ := transcript.ReadMCP(body)
		for _, m := range messages {
			if m.Result != nil {
				result = m.Result.Text
				// The agent will send the call again, with the input that the server asked for.
				e.carriedOut = !m.NeedsInput
			}
		}
		e.Result = new(c.keep(result))
		e.result = meaning(result)
	}
}
