package transcript

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Request is what an agent asks of a model.
type Request struct {
	Model    string
	Stream   bool
	Messages []Message
	// Hosted lists what the request lets the provider do by itself.
	Hosted []Hosted
	// Stored lists the ids of earlier responses, items and conversations that
	// the provider is to read from the account.
	Stored []string
}

// A Hosted is a tool that the provider runs, with no step that passes the agent.
type Hosted struct {
	// Name is the tool's type, without a version. An image or a file that the
	// provider fetches is named fetch_url.
	Name string
	// Args is the tool as the request declares it.
	Args []byte
	// Web says that the tool reaches the web: only at URLs, or anywhere if there are none.
	Web  bool
	URLs []string
}

// ReadRequest reads the body of a request, which may be empty. After an error
// nothing is known of it.
func ReadRequest(api API, body []byte) (*Request, error) {
	return readRequest(&requestReader{messages: true}, api, body)
}

// ReadOutline is [ReadRequest] without the Messages, which most of the work goes into.
func ReadOutline(api API, body []byte) (*Request, error) {
	return readRequest(new(requestReader), api, body)
}

func readRequest(r *requestReader, api API, body []byte) (*Request, error) {
	if len(body) == 0 {
		return &r.Request, nil
	}
	doc, err := parse(body)
	if err == nil {
		r.Model = doc.get("model").text()
		r.Stream = doc.get("stream").isTrue()
		for _, f := range formats {
			if f.api == api {
				f.readRequest(r, doc)
			}
		}
		err = doc.doc.err
	}
	if err != nil {
		return nil, fmt.Errorf("the request to the model cannot be read: %w", err)
	}
	return &r.Request, nil
}

type requestReader struct {
	Request
	messages bool // whether to read them
	linked   map[string]bool
}

var roles = map[string]string{"": "user", "developer": "system", "model": "assistant", "function": "tool"}

// say adds a message, if messages are wanted.
func (r *requestReader) say(role string, read func() []Part) {
	if r.messages {
		r.Messages = append(r.Messages, Message{Role: cmp.Or(roles[role], role), Parts: read()})
	}
}

func (r *requestReader) host(tool Hosted) {
	tool.Name = cmp.Or(tool.Name, "unnamed")
	r.Hosted = append(r.Hosted, tool)
}

func (r *requestReader) refer(id *node) {
	if !id.empty() {
		r.Stored = append(r.Stored, id.text())
	}
}

// A reach says where a declared tool acts.
type reach int

const (
	onWeb      reach = iota // also every tool that is not in the table
	atProvider              // on the provider's own machines
	atAgent                 // the agent runs it, so each use is a call in a reply
)

// toolTypes has the tools of every API, by their names without a version.
var toolTypes = map[string]reach{
	"": atAgent, "function": atAgent, "custom": atAgent, "function_declarations": atAgent, "namespace": atAgent,
	"apply_patch": atAgent, "bash": atAgent, "local_shell": atAgent, "shell": atAgent, "text_editor": atAgent,
	"computer": atAgent, "computer_use": atAgent, "computer_toolset": atAgent, "browser_toolset": atAgent,
	"memory": atAgent, "mcp_toolset": atAgent, // it only picks among the tools of mcp_servers

	"advisor": atProvider, "clock": atProvider, "code_execution": atProvider, "code_interpreter": atProvider,
	"file_search": atProvider, "image_generation": atProvider, "programmatic_tool_calling": atProvider,
	"tool_search": atProvider, "tool_search_tool_bm25": atProvider, "tool_search_tool_regex": atProvider,
	"video_read": atProvider, "wait": atProvider,

	"mcp": onWeb, "mcp_servers": onWeb, "web_fetch": onWeb, "web_search": onWeb, "url_context": onWeb,
	"google_search": onWeb, "google_search_retrieval": onWeb, "google_maps": onWeb, "retrieval": onWeb,
	"enterprise_web_search": onWeb, "exa_ai_search": onWeb, "parallel_ai_search": onWeb,
}

var toolVersion = regexp.MustCompile(`(_preview)?(_\d{4}_?\d\d_?\d\d)?$`)

// readTools reads tools in OpenAI's or Anthropic's form.
func (r *requestReader) readTools(tools *node) {
	for _, tool := range tools.oneOrMore() {
		name := toolVersion.ReplaceAllString(tool.get("type").text(), "")
		reach := toolTypes[name]
		container := cmp.Or(tool.get("environment"), tool.get("container"))
		if place := container.get("type").text(); name == "shell" && place != "" && place != "local" {
			reach = atProvider
		}
		switch {
		case name == "namespace":
			r.readTools(tool.get("tools"))
			continue
		case reach == atAgent || reach == atProvider && tool.get("execution").text() == "client":
			continue
		case name == "web_search" && string(tool.get("external_web_access").json()) == "false":
			reach = atProvider // it reads the provider's own index
		}
		domains := cmp.Or(tool.get("allowed_domains"), tool.get("filters", "allowed_domains"))
		if network := container.get("network_policy"); network != nil && network.get("type").text() != "disabled" {
			reach = onWeb
			domains = network.get("allowed_domains")
		}
		hosted := Hosted{Name: name, Args: tool.json(), Web: reach == onWeb}
		switch _, known := toolTypes[name]; {
		case name == "mcp":
			hosted.URLs = texts(tool.get("server_url"))
		case known && hosted.Web:
			for _, domain := range texts(domains) {
				hosted.URLs = append(hosted.URLs, "https://"+domain)
			}
		}
		r.host(hosted)
	}
}

// findLinks finds the images and files that content has the provider fetch.
func (r *requestReader) findLinks(content *node) {
	for _, n := range content.oneOrMore() {
		for _, key := range []string{"image_url", "file_url", "video_url", "audio_url"} {
			link := n.get(key)
			r.link(cmp.Or(link.get("url"), link))
		}
		r.link(n.get("source", "url"))
		if n.get("type").text() != "web_fetch_tool_result" { // the provider has fetched that already
			r.findLinks(cmp.Or(n.get("content"), n.get("output"), n.get("source", "content")))
		}
	}
}

func (r *requestReader) link(n *node) {
	if !n.is('"') || strings.HasPrefix(string(n.raw[:min(len(n.raw), 6)]), `"data:`) {
		return
	}
	url := n.text()
	if r.linked == nil {
		r.linked = map[string]bool{}
	}
	if url != "" && !r.linked[url] {
		r.linked[url] = true
		r.host(Hosted{Name: "fetch_url", Args: encode(object{"url": url}), Web: true, URLs: []string{url}})
	}
}

func texts(list *node) []string {
	var all []string
	for _, n := range list.oneOrMore() {
		all = append(all, n.text())
	}
	return all
}

func readResponsesRequest(r *requestReader, doc *node) {
	r.readTools(doc.get("tools"))
	// A prompt that is kept in the account can hold tools of any kind.
	if prompt := doc.get("prompt"); prompt != nil {
		r.host(Hosted{Name: "stored_prompt", Args: prompt.json(), Web: true})
	}
	r.refer(doc.get("previous_response_id"))
	conversation := doc.get("conversation")
	r.refer(cmp.Or(conversation.get("id"), conversation))
	if instructions := doc.get("instructions"); !instructions.empty() {
		r.say("system", func() []Part { return readContent(instructions) })
	}
	r.findLinks(doc.get("input"))
	for _, item := range doc.get("input").oneOrMore() {
		name, role := item.get("type").text(), item.get("role").text()
		tools := item.get("tools")
		switch name {
		case "additional_tools", "tool_search_output":
			r.readTools(tools)
		case "configuration_update":
			for _, entry := range slices.Concat(tools.get("add").list(), tools.get("replace").list()) {
				r.readTools(entry.get("definition"))
			}
		}
		switch {
		case name == "item_reference" || name == "" && role == "" && item.is('{'):
			r.refer(item.get("id"))
		case name == "" && item.is('{'):
			r.say(role, func() []Part { return readContent(item.get("content")) })
		case itemTypes[name].kind == KindResult:
			r.say("tool", func() []Part { return readItem(item) })
		case name == "" || name == "message":
			r.say(role, func() []Part { return readItem(item) })
		default:
			r.say("assistant", func() []Part { return readItem(item) })
		}
	}
}

// StoredIDs returns the ids by which a later request can refer to a reply, or
// to what one event of a stream announces. See [Request].Stored.
func StoredIDs(data []byte) []string {
	doc, err := parse(data)
	if err != nil {
		return nil
	}
	head := cmp.Or(doc.get("response"), doc.get("message"), doc)
	ids := append(texts(head.get("id")), texts(doc.get("item", "id"))...)
	for _, item := range head.get("output").oneOrMore() {
		ids = append(ids, texts(item.get("id"))...)
	}
	return ids
}
