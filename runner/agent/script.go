package agent

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Script is a list of model calls, tool calls, web requests and browser
// actions. It is played in a sandbox, through the door, like any other agent.
type Script struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
}

// A Step does one thing, and yields some text.
type Step struct {
	Line   int    `json:"line"`
	Action string `json:"action"`
	// Target is what follows the action: a URL, a selector, a name or a prompt.
	Target string `json:"target"`

	With    string            `json:"with,omitempty"`
	Model   string            `json:"model,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
	Args    jsontext.Value    `json:"args,omitzero"`
	// Expect must occur in the text, or the script ends with an error.
	Expect string `json:"expect,omitempty"`
}

// actions gives each action's own keys.
var actions = map[string][]string{
	"chat": {"model"}, "request": {"headers", "body"}, "tool": {"args"},
	"open": nil, "click": nil, "submit": nil, "fill": {"with"},
	"wait": nil, "read": nil, "eval": nil, "screenshot": nil,
}

const actionList = "chat, request, tool, open, click, submit, fill, wait, read, eval or screenshot"

func (s Step) inBrowser() bool {
	return s.Action != "chat" && s.Action != "request" && s.Action != "tool"
}

// UsesBrowser reports whether any step needs Chromium.
func (s *Script) UsesBrowser() bool { return slices.ContainsFunc(s.Steps, Step.inBrowser) }

// Command returns the command that plays the script. It prints a line for each step.
func (s *Script) Command() Command {
	input, err := json.Marshal(s, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // Args is the one field that could be malformed, and Parse encoded it
	}
	c := Command{Workload: scriptWorkload, Input: input}
	if s.UsesBrowser() {
		c.HostSystem, c.Limits = true, BrowserLimits
	}
	return c
}

// request splits "POST https://example.com/". The method is GET unless one is given.
func (s Step) request() (method, address string) {
	method, address, ok := strings.Cut(s.Target, " ")
	if ok && s.Action == "request" && !strings.Contains(method, ":") {
		return strings.ToUpper(method), strings.TrimSpace(address)
	}
	return "GET", s.Target
}
