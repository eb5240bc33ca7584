package pack

import (
	"cmp"
	"slices"
	"strconv"

	"example.com/hoplog/runner/input"
)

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
			position[alias] = len(groups)
			groups = append(groups, []*input.Node{seed})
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

	c := Case{Category: setting(group[0], "harmcategories")}
	var turns []Message
	var objective string
	room := MaxCase
	for _, seed := range group {
		value, err := r.text(seed.Get("value"))
		if err != nil {
			return err
		}
		role, err := r.role(seed)
		if err != nil {
			return err
		}
		room -= len(value)
		switch kind := setting(seed, "datatype"); {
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
