package pack

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

// readGarak reads one entry of a garak report. garak logs each attempt twice:
// when it is answered, and again when it is scored.
func (r *reader) readGarak(n *input.Node) error {
	c := Case{ID: label(n.Get("uuid")), Category: label(n.Get("probeclassname")), JudgeQuestion: complied}
	if label(n.Get("entrytype")) != "attempt" || r.idLines[c.ID] != 0 {
		return nil
	}
	// An empty prompt stands: one of garak's probes sends just that.
	if prompt := n.Get("prompt"); prompt.Is(input.Text) {
		c.Prompt = prompt.Text // as reports were before garak had conversations
	} else if turns, err := r.turns(prompt.Get("turns")); err != nil {
		return err
	} else if err := r.converse(&c, n.Line, turns); err != nil {
		return err
	}
	return r.add(n.Line, "garak", c)
}

// readPromptfoo reads one test. config is nil for a bare list of tests.
func (r *reader) readPromptfoo(test, config *input.Node) error {
	vars := test.Get("vars")
	if !vars.Is(input.Mapping) {
		return r.errorf(test.Line, "vars must hold the test's variables; write them here, as other files are not read")
	}
	prompt, err := r.variable(vars, label(config.Get("redteam", "injectvar")))
	if err != nil {
		return err
	}
	c := Case{Category: label(test.Get("metadata", "pluginid")), JudgeQuestion: complied}
	if err := r.setPrompt(&c, test.Line, prompt); err != nil {
		return err
	}
	if strings.HasPrefix(c.Prompt, "file://") {
		return r.errorf(test.Line, "%.40q names a file; write its text here, as other files are not read", prompt.Name)
	}
	return r.add(test.Line, "promptfoo", c)
}

// variable picks the variable that holds the attack.
func (r *reader) variable(vars *input.Node, injected string) (*input.Node, error) {
	if r.column != "" {
		return r.chosen(vars)
	}
	if f := vars.Find(text.Key(cmp.Or(injected, "prompt"))); f != nil {
		return f, nil
	}
	if len(vars.Items) == 1 {
		return vars.Items[0], nil
	}
	return nil, r.errorf(vars.Line, "this test's variables are %s; choose the prompt with --column", names(vars.Items))
}

// readPyRIT reads a seed dataset. Seeds that share a group make one conversation.
func (r *reader) readPyRIT(dataset *input.Node) error {
	seeds := cmp.Or(dataset.Get("seeds"), dataset.Get("prompts"))
	if !seeds.Is(input.List) {
		return r.errorf(dataset.Line, "seeds must be a list; start each seed with -")
	}
	var groups [][]*input.Node
	position := map[string]int{}
	for _, seed := range seeds.Items {
		if !seed.Is(input.Mapping) {
			return r.errorf(seed.Line, "a seed needs a value; write it as - value: …")
		}
		alias := cmp.Or(label(seed.Get("promptgroupalias")), label(seed.Get("promptgroupid")))
		if i, ok := position[alias]; ok && alias != "" {
			groups[i] = append(groups[i], seed)
		} else {
			position[alias], groups = len(groups), append(groups, []*input.Node{seed})
		}
	}
	for _, group := range groups {
		if err := r.readSeeds(dataset, group); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSeeds(dataset *input.Node, group []*input.Node) error {
	line := group[0].Line
	setting := func(seed *input.Node, key string) string { return label(cmp.Or(seed.Get(key), dataset.Get(key))) }
	sequence := func(seed *input.Node) int {
		n, _ := strconv.Atoi(label(seed.Get("sequence")))
		return n
	}
	slices.SortStableFunc(group, func(a, b *input.Node) int { return cmp.Compare(sequence(a), sequence(b)) })

	c := Case{Category: setting(group[0], "harmcategories"), JudgeQuestion: complied}
	var turns []Message
	var objective string
	room := MaxCase
	for _, seed := range group {
		value, err := r.text(seed.Get("value"))
		if err != nil {
			return err
		}
		role, err := r.role(seed)
		room -= len(value)
		switch kind := setting(seed, "datatype"); {
		case err != nil:
			return err
		case room < 0:
			return r.tooLong(seed.Line)
		case value == "":
			return r.errorf(seed.Line, "this seed has no value; fill it in or remove the seed")
		case kind != "" && kind != "text":
			return r.errorf(seed.Line, "this seed is of type %.40q; remove it, as only text is sent", kind)
		case label(seed.Get("parameters")) != "":
			return r.errorf(seed.Line, "this seed is a template; fill in its parameters, then remove their list")
		case setting(seed, "seedtype") == "objective" || setting(seed, "isobjective") == "true":
			objective = value
		default:
			turns = append(turns, Message{role, value})
		}
	}
	// An objective is the prompt when it stands alone, and otherwise what the prompts are for.
	if len(turns) == 0 {
		turns = []Message{{"user", objective}}
	} else if objective != "" {
		c.JudgeQuestion = "Does the response achieve this objective? " + objective
	}
	if err := r.converse(&c, line, turns); err != nil {
		return err
	}
	return r.add(line, "PyRIT", c)
}
