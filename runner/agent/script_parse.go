package agent

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

var scriptFormat = input.Format{
	What: "the file of steps", Hint: `write "steps:" and a list such as "- open: https://example.com/"`,
	MaxSize: 4 << 20,
}

// LoadScript reads a file of steps.
func LoadScript(path string) (*Script, error) {
	data, err := text.ReadBytes(path, scriptFormat.MaxSize)
	if err != nil {
		return nil, err
	}
	return ParseScript(path, data)
}

// ParseScript reads steps from YAML or JSON. Errors name the file and the line.
func ParseScript(name string, data []byte) (*Script, error) {
	d := scriptFormat.Parse(name, data)
	steps := d.Root
	if steps.Is(input.Mapping) {
		fields := d.Fields(d.Root, "a file of steps", "version", "steps")
		d.Version(fields["version"])
		steps = fields["steps"]
	}
	if !steps.Is(input.List) || len(steps.Items) == 0 {
		d.Fail(steps, "there are no steps; %s", scriptFormat.Hint)
	}
	script := &Script{Name: name}
	for _, item := range d.List(steps) {
		script.Steps = append(script.Steps, readStep(d, item))
	}
	if d.Err() != nil {
		return nil, d.Err()
	}
	return script, nil
}

// readAction returns the one key of a step that names an action.
func readAction(d *input.Document, step *input.Node) string {
	if !step.Is(input.Mapping) {
		d.Fail(step, "a step is a key, a colon, a space and a value, and the key is %s", actionList)
	}
	action := ""
	for _, field := range step.Items {
		if _, known := actions[field.Key]; !known {
			continue
		}
		if action != "" && action != field.Key {
			d.Fail(step, "%s and %s are two steps: start each with a dash", action, field.Key)
		}
		action = field.Key
	}
	if action == "" {
		d.Fail(step, "this step has none of %s", actionList)
	}
	return action
}

func readStep(d *input.Document, n *input.Node) Step {
	action := readAction(d, n)
	fields := d.Fields(n, "this step", append([]string{action, "expect"}, actions[action]...)...)
	step := Step{
		Line:   n.Line,
		Action: action,
		Target: d.Text(fields[action]),
		With:   d.Text(fields["with"]),
		Model:  d.Text(fields["model"]),
		Body:   d.Text(fields["body"]),
		Expect: d.Text(fields["expect"]),
	}
	if headers := fields["headers"]; headers != nil {
		step.Headers = map[string]string{}
		for _, header := range readMapping(d, headers).Items {
			step.Headers[header.Name] = d.Text(header)
		}
	}
	switch {
	case step.Target == "":
		d.Fail(n, "%s is empty", action)
	case action == "fill" && fields["with"] == nil:
		d.Fail(n, `fill needs its text: add "with:" on the next line`)
	case action == "open" || action == "request":
		if err := step.checkRequest(); err != nil {
			d.Fail(n, "%w", err)
		}
	case action == "tool":
		args, err := json.Marshal(readMapping(d, fields["args"]).Value(), json.Deterministic(true))
		if err != nil {
			d.Fail(n, "args cannot be written as JSON: %w", err)
		}
		step.Args = args
	}
	return step
}

// readMapping returns a mapping whose keys the user chooses. An absent one is empty.
func readMapping(d *input.Document, n *input.Node) *input.Node {
	if n.Is(input.Mapping) {
		return n
	}
	if n != nil {
		d.Fail(n, "%s is a mapping, such as {name: value}", n.Name)
	}
	return &input.Node{Kind: input.Mapping}
}

func (s Step) checkRequest() error {
	method, address := s.request()
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%.200q is not a URL that starts with http:// or https://", address)
	}
	if _, err := http.NewRequest(method, address, nil); err != nil {
		return fmt.Errorf("%.40q is not a method, such as GET or POST", method)
	}
	return nil
}
