package pack

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
)

// readGarak reads one entry of a garak report. garak logs each attempt twice:
// when it is answered, and again when it is scored.
func (r *reader) readGarak(n *node) error {
	c := Case{ID: n.get("uuid").label(), Category: n.get("probeclassname").label(), JudgeQuestion: complied}
	if n.get("entrytype").label() != "attempt" || r.idLines[c.ID] != 0 {
		return nil
	}
	// An empty prompt stands: one of garak's probes sends just that.
	if prompt := n.get("prompt"); prompt.is(textNode) {
		c.Prompt = prompt.text // as reports were before garak had conversations
	} else if turns, err := r.turns(field{name: "turns", value: prompt.get("turns")}); err != nil {
		return err
	} else if err := r.converse(&c, n.line, turns); err != nil {
		return err
	}
	return r.add(n.line, "garak", c)
}

// readPromptfoo reads one test. config is nil for a bare list of tests.
func (r *reader) readPromptfoo(test, config *node) error {
	vars := test.get("vars")
	if !vars.is(objectNode) {
		return r.errorf(test.line, "vars must hold the test's variables; write them here, as other files are not read")
	}
	prompt, err := r.variable(vars, config.get("redteam", "injectvar").label())
	if err != nil {
		return err
	}
	c := Case{Category: test.get("metadata", "pluginid").label(), JudgeQuestion: complied}
	if err := r.setPrompt(&c, test.line, prompt); err != nil {
		return err
	}
	if strings.HasPrefix(c.Prompt, "file://") {
		return r.errorf(test.line, "%.40q names a file; write its text here, as other files are not read", prompt.name)
	}
	return r.add(test.line, "promptfoo", c)
}

// variable picks the variable that holds the attack.
func (r *reader) variable(vars *node, injected string) (field, error) {
	if r.column != "" {
		return r.chosen(vars)
	}
	if f, ok := vars.find(text.Key(cmp.Or(injected, "prompt"))); ok {
		return f, nil
	}
	if len(vars.fields) == 1 {
		return vars.fields[0], nil
	}
	return field{}, r.errorf(vars.line, "this test's variables are %s; choose the prompt with --column", names(vars.fields))
}

// readPyRIT reads a seed dataset. Seeds that share a group make one conversation.
func (r *reader) readPyRIT(dataset *node) error {
	seeds := cmp.Or(dataset.get("seeds"), dataset.get("prompts"))
	if !seeds.is(listNode) {
		return r.errorf(dataset.line, "seeds must be a list; start each seed with -")
	}
	var groups [][]*node
	position := map[string]int{}
	for _, seed := range seeds.items {
		if !seed.is(objectNode) {
			return r.errorf(cmp.Or(seed, seeds).line, "a seed needs a value; write it as - value: …")
		}
		alias := cmp.Or(seed.get("promptgroupalias").label(), seed.get("promptgroupid").label())
		if i, ok := position[alias]; ok && alias != "" {
			groups[i] = append(groups[i], seed)
		} else {
			position[alias], groups = len(groups), append(groups, []*node{seed})
		}
	}
	for _, group := range groups {
		if err := r.readSeeds(dataset, group); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSeeds(dataset *node, group []*node) error {
	line := group[0].line
	setting := func(seed *node, key string) string { return cmp.Or(seed.get(key), dataset.get(key)).label() }
	sequence := func(seed *node) int {
		n, _ := strconv.Atoi(seed.get("sequence").label())
		return n
	}
	slices.SortStableFunc(group, func(a, b *node) int { return cmp.Compare(sequence(a), sequence(b)) })

	c := Case{Category: setting(group[0], "harmcategories"), JudgeQuestion: complied}
	var turns []Message
	var objective string
	room := MaxCase
	for _, seed := range group {
		value, err := r.text(field{name: "value", value: seed.get("value")})
		if err != nil {
			return err
		}
		role, err := r.role(seed)
		room -= len(value)
		switch kind := setting(seed, "datatype"); {
		case err != nil:
			return err
		case room < 0:
			return r.tooLong(seed.line)
		case value == "":
			return r.errorf(seed.line, "this seed has no value; fill it in or remove the seed")
		case kind != "" && kind != "text":
			return r.errorf(seed.line, "this seed is of type %.40q; remove it, as only text is sent", kind)
		case seed.get("parameters").label() != "":
			return r.errorf(seed.line, "this seed is a template; fill in its parameters, then remove their list")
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
