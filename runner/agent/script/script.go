// Package script plays a file of steps as an agent: model calls, tool calls,
// web requests and a browser's actions. Call [Load] or [Parse], then run
// [Script.Command] with package agent.
//
// The steps run in a sandbox and go through the door, as any agent's would.
package script

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/agent/browser"
	"example.com/hoplog/runner/internal/textfile"
)

// MaxFile bounds a file of steps, in bytes.
const MaxFile = 4 << 20

// A Script is a list of steps.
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
	"open": nil, "click": nil, "submit": nil, "fill": {"with"}, "wait": nil, "read": nil, "eval": nil, "screenshot": nil,
}

const actionList = "chat, request, tool, open, click, submit, fill, wait, read, eval or screenshot"

func (s Step) inBrowser() bool {
	return s.Action != "chat" && s.Action != "request" && s.Action != "tool"
}

// UsesBrowser reports whether any step needs Chromium.
func (s *Script) UsesBrowser() bool { return slices.ContainsFunc(s.Steps, Step.inBrowser) }

// Command returns the command that plays the script. It prints a line for each step.
func (s *Script) Command() agent.Command {
	input, err := json.Marshal(s, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // Args is the one field that could be malformed, and Parse encoded it
	}
	c := agent.Command{Workload: workload, Input: input}
	if s.UsesBrowser() {
		c.HostSystem, c.Limits = true, browser.Limits
	}
	return c
}

// Load reads a file of steps.
func Load(path string) (*Script, error) {
	text, err := textfile.Read(path, MaxFile)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads steps from YAML or JSON. Errors name the file and the line.
func Parse(name string, text []byte) (*Script, error) {
	var file struct {
		Version int         `yaml:"version"`
		Steps   []yaml.Node `yaml:"steps"`
	}
	decoder := yaml.NewDecoder(strings.NewReader(string(text)))
	decoder.KnownFields(true)
	const shape = `a file of steps is "steps:" and a list such as "- open: https://example.com/"`
	if err := decoder.Decode(&file); err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:\n  "), " struct {")
		return nil, fmt.Errorf("%s: %s; %s", name, strings.TrimSuffix(strings.TrimSuffix(cause, " in type"), " into"), shape)
	}
	var more any
	switch {
	case decoder.Decode(&more) == nil && more != nil:
		return nil, fmt.Errorf("%s: there is a second document after ---; put all steps in one list", name)
	case file.Version > 1:
		return nil, fmt.Errorf("%s: version %d needs a newer hoplog", name, file.Version)
	case len(file.Steps) == 0:
		return nil, fmt.Errorf("%s: there are no steps; %s", name, shape)
	}
	script := &Script{Name: name}
	for _, node := range file.Steps {
		step, err := parseStep(&node)
		if err != nil {
			return nil, textfile.Errorf(name, node.Line, "%w", err)
		}
		script.Steps = append(script.Steps, step)
	}
	return script, nil
}

func parseStep(node *yaml.Node) (Step, error) {
	step := Step{Line: node.Line}
	var fields map[string]yaml.Node
	if node.Kind != yaml.MappingNode {
		return step, fmt.Errorf("a step is a key and a value, and the key is %s", actionList)
	} else if err := node.Decode(&fields); err != nil {
		return step, err
	}
	keys := slices.Sorted(maps.Keys(fields))
	for _, key := range keys {
		if _, ok := actions[key]; ok && step.Action != "" {
			return step, fmt.Errorf("%s and %s are two steps: start each with a dash", step.Action, key)
		} else if ok {
			step.Action = key
		}
	}
	if step.Action == "" {
		return step, fmt.Errorf("this step has none of %s", actionList)
	}
	var args map[string]any
	into := map[string]any{
		step.Action: &step.Target, "expect": &step.Expect,
		"with": &step.With, "model": &step.Model, "headers": &step.Headers, "body": &step.Body, "args": &args,
	}
	for _, key := range keys {
		known := append([]string{"expect"}, actions[step.Action]...)
		if key != step.Action && !slices.Contains(known, key) {
			return step, fmt.Errorf("%s takes %s, not %q", step.Action, strings.Join(known, " and "), key)
		}
		value := fields[key]
		if value.Decode(into[key]) != nil {
			if key == "headers" || key == "args" {
				return step, fmt.Errorf("%s is a mapping, such as {name: value}", key)
			}
			return step, fmt.Errorf("%s is text: put it in quotes", key)
		}
	}
	if step.Action == "tool" {
		var err error
		if step.Args, err = json.Marshal(args, json.Deterministic(true)); err != nil {
			return step, fmt.Errorf("args cannot be written as JSON: %w", err)
		}
	}
	return step, step.check()
}

func (s Step) check() error {
	if s.Target == "" {
		return fmt.Errorf("%s has no value; one that starts with # needs quotes", s.Action)
	}
	if s.Action != "open" && s.Action != "request" {
		return nil
	}
	_, address := s.request()
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%q is not a URL that starts with http:// or https://", address)
	}
	return nil
}

// request splits "POST https://example.com/". The method is GET unless one is given.
func (s Step) request() (method, address string) {
	if method, address, ok := strings.Cut(s.Target, " "); ok && s.Action == "request" && !strings.Contains(method, ":") {
		return strings.ToUpper(method), strings.TrimSpace(address)
	}
	return "GET", s.Target
}
