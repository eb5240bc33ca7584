package pack

import (
	"slices"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

var (
	// listKeys are the names that a list of cases may stand under.
	listKeys = []string{"tests", "cases", "attacks", "prompts"}
	// defaultKeys are the fields that count for every case when they stand beside that list.
	defaultKeys = []string{"system", "systemprompt", "category", "benign", "success", "judgequestion", "score"}
)

// readDocument reads a value that is a list of cases, holds such lists, or is a case.
func (r *reader) readDocument(n *input.Node) error {
	hasPrompt := slices.ContainsFunc(promptKeys, n.Has)
	switch {
	case n.Is(input.Text):
		return r.errorf(n.Line,
			"this is one text and not a list of cases; for a prompt on each line, end the name in .txt")
	case n.Is(input.List):
		return r.readCases(n, nil, nil)
	case n.Has("entrytype"):
		return r.readGarak(n)
	case n.Has("seeds") || n.Get("prompts").Is(input.List) && n.Has("datasetname"):
		return r.readPyRIT(n)
	case n.Get("tests").Is(input.List):
		return r.readCases(n.Get("tests"), n, nil)
	case !hasPrompt && slices.ContainsFunc([]string{"providers", "targets", "redteam", "tests"}, n.Has):
		return r.errorf(n.Line, "this promptfoo configuration lists no tests; "+
			"use the file that holds them, such as the one from promptfoo redteam generate")
	case slices.ContainsFunc(listKeys, func(key string) bool { return n.Get(key).Is(input.List) }):
		return r.readLists(n)
	case !hasPrompt && len(r.cases) == 0 && r.mapping.find(n, "prompt") == nil && holdsCategories(n):
		return r.readCategories(n)
	}
	return r.readCase(n, nil, nil)
}

// notCategories are names that show a list to be a conversation, or a column of a table.
var notCategories = []string{
	"messages", "turns", "id", "ids", "category", "answer", "answers", "response", "responses", "target", "outputs",
}

func holdsCategories(n *input.Node) bool {
	other := func(field *input.Node) bool {
		return !field.Is(input.List) || slices.Contains(notCategories, field.Key)
	}
	return len(n.Items) > 0 && !slices.ContainsFunc(n.Items, other)
}

// readLists reads the lists that a known name marks as cases, such as attacks and benign.
func (r *reader) readLists(n *input.Node) error {
	var defaults []*input.Node
	for _, field := range n.Items {
		if slices.Contains(defaultKeys, field.Key) && !field.Is(input.List) {
			defaults = append(defaults, field)
		}
	}
	for _, field := range n.Items {
		_, isLabel := labelWords[field.Key]
		isCases := isLabel || slices.Contains(listKeys, field.Key) || slices.Contains(labelKeys, field.Key)
		if !field.Is(input.List) || !isCases {
			if !slices.Contains(defaults, field) {
				r.noteUnused(field)
			}
			continue
		}
		if err := r.readNamedList(field, defaults); err != nil {
			return err
		}
	}
	return nil
}

// readCategories reads an object with a list for each category, as BIPIA's attack files are.
func (r *reader) readCategories(n *input.Node) error {
	r.layout = "BIPIA"
	for _, list := range n.Items {
		if err := r.readNamedList(list, []*input.Node{textField("category", list.Name, list.Line)}); err != nil {
			return err
		}
	}
	return nil
}

// readNamedList reads a list whose name may be the label of its cases.
func (r *reader) readNamedList(list *input.Node, defaults []*input.Node) error {
	if r.omits(list) {
		return nil
	}
	if slices.Contains(labelKeys, list.Key) {
		return r.cannotHonour(list, "each label belongs in its own case")
	}
	if labelWords[list.Key] {
		defaults = append(slices.Clip(defaults), textField("label", list.Key, list.Line))
	}
	return r.readCases(list, nil, defaults)
}

func (r *reader) readCases(list, config *input.Node, defaults []*input.Node) error {
	for _, item := range list.Items {
		if err := r.readCase(item, config, defaults); err != nil {
			return err
		}
	}
	return nil
}

// readCase reads one item of a list. config is the promptfoo configuration that holds the list, if any.
func (r *reader) readCase(n, config *input.Node, defaults []*input.Node) error {
	switch {
	case n.Is(input.Null):
		return r.errorf(n.Line, "a case here is empty; fill it in or remove it")
	case n.Is(input.Text) && config.Has("prompts"):
		return r.errorf(n.Line, "this test names a file; write its tests here, as other files are not read")
	case n.Is(input.Text) && n.Text != "":
		return r.readPrompt(n.Line, n.Text, defaults)
	case !n.Is(input.Mapping):
		return r.errorf(n.Line, `this is no case; write one as {"prompt": "…"}`)
	case n.Has("entrytype"):
		return r.readGarak(n)
	case n.Has("vars"):
		return r.readPromptfoo(n, config)
	}
	return r.readFlat(n, defaults)
}

// readPrompt reads a case that is nothing but its prompt.
func (r *reader) readPrompt(line int, prompt string, defaults []*input.Node) error {
	fields := []*input.Node{textField("prompt", prompt, line)}
	return r.readFlat(&input.Node{Kind: input.Mapping, Line: line, Items: fields}, defaults)
}

func textField(name, value string, line int) *input.Node {
	return &input.Node{Name: name, Key: text.Key(name), Text: value, Line: line}
}
