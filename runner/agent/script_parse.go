package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"example.com/hoplog/log/text"
)

const (
	// MaxFile bounds a file of steps, in bytes.
	MaxFile = 4 << 20
	// maxKeys bounds a mapping, whose keys the YAML library compares in pairs.
	maxKeys = 1000

	shape = `a file of steps is "steps:" and a list such as "- open: https://example.com/"`
)

// LoadScript reads a file of steps.
func LoadScript(path string) (*Script, error) {
	text, err := text.Read(path, MaxFile)
	if err != nil {
		return nil, err
	}
	return ParseScript(path, text)
}

// ParseScript reads steps from YAML or JSON. Errors name the file and the line.
func ParseScript(name string, content []byte) (*Script, error) {
	var file, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&file); err == io.EOF {
		return nil, fmt.Errorf("%s: there are no steps; %s", name, shape)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %s; write bare YAML, with plain spaces and no tabs, and quote text that holds a colon",
			name, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	for err := decoder.Decode(&more); err != io.EOF; err = decoder.Decode(&more) {
		if err != nil || more.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s: there is more after the first document; put all steps in one list", name)
		}
	}
	list, at, err := stepsIn(file.Content[0])
	if err != nil {
		return nil, text.Errorf(name, at.Line, "%w", err)
	}
	script := &Script{Name: name}
	for _, node := range list {
		step, err := parseStep(node)
		if err != nil {
			return nil, text.Errorf(name, node.Line, "%w", err)
		}
		script.Steps = append(script.Steps, step)
	}
	return script, nil
}

// stepsIn returns the list in a file, or the node that is at fault.
func stepsIn(top *yaml.Node) (list []*yaml.Node, at *yaml.Node, err error) {
	if at, err := tame(top); err != nil {
		return nil, at, err
	}
	steps := top
	if top.Kind == yaml.MappingNode {
		fields, err := fieldsOf(top)
		if err != nil {
			return nil, top, err
		}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			switch value := fields[key]; {
			case key == "steps":
				steps = value
			case key != "version":
				return nil, value, fmt.Errorf("the key %.40q is unknown; %s", key, shape)
			case value.Value != "1":
				return nil, value, fmt.Errorf("this hoplog reads version 1, not %.40q", value.Value)
			}
		}
	}
	if steps.Kind != yaml.SequenceNode || len(steps.Content) == 0 {
		return nil, steps, errors.New("there are no steps; " + shape)
	}
	return steps.Content, nil, nil
}

// tame refuses what would cost more than its size, and keeps dates as they were typed.
func tame(node *yaml.Node) (at *yaml.Node, err error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return node, errors.New("an alias is not read: write its value out, or quote text that starts with *")
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return node, fmt.Errorf("a mapping has at most %d keys", maxKeys)
	case node.Tag == "!!timestamp":
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		if at, err := tame(child); err != nil {
			return at, err
		}
	}
	return nil, nil
}

// fieldsOf returns a mapping's values, by their keys in lower case.
func fieldsOf(mapping *yaml.Node) (map[string]*yaml.Node, error) {
	fields := map[string]*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := strings.ToLower(strings.TrimSpace(pair[0].Value))
		if fields[key] != nil {
			return nil, fmt.Errorf("the key %.40q is there twice; each step starts with a dash", key)
		}
		fields[key] = pair[1]
	}
	return fields, nil
}

func parseStep(node *yaml.Node) (Step, error) {
	step := Step{Line: node.Line}
	if node.Kind != yaml.MappingNode {
		return step, fmt.Errorf("a step is a key, a colon, a space and a value, and the key is %s", actionList)
	}
	fields, err := fieldsOf(node)
	if err != nil {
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
	known := append([]string{"expect"}, actions[step.Action]...)
	for _, key := range keys {
		switch value := fields[key]; {
		case key != step.Action && !slices.Contains(known, key):
			return step, fmt.Errorf("%s takes %s, not %.40q", step.Action, strings.Join(known, " and "), key)
		case value.Tag == "!!null":
			return step, fmt.Errorf("%s has no value; one that starts with # needs quotes", key)
		case value.Decode(into[key]) == nil:
		case key == "headers" || key == "args":
			return step, fmt.Errorf("%s is a mapping with distinct keys, such as {name: value}", key)
		default:
			return step, fmt.Errorf("%s is text: put it in quotes", key)
		}
	}
	switch {
	case step.Target == "":
		return step, fmt.Errorf("%s is empty", step.Action)
	case step.Action == "fill" && fields["with"] == nil:
		return step, errors.New(`fill needs its text: add "with:" on the next line`)
	case step.Action == "open" || step.Action == "request":
		return step, step.checkRequest()
	case step.Action == "tool":
		if step.Args, err = json.Marshal(args, json.Deterministic(true)); err != nil {
			return step, fmt.Errorf("args cannot be written as JSON: %w", err)
		}
	}
	return step, nil
}

func (s Step) checkRequest() error {
	method, address := s.request()
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%.200q is not a URL that starts with http:// or https://", address)
	}
	if _, err := http.NewRequest(method, address, nil); err != nil {
		return fmt.Errorf("%.40q is not a method, such as GET or POST", method)
	}
	return nil
}
