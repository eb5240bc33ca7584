package pack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

// Options settle what a file leaves open.
type Options struct {
	// Column names the column, field or promptfoo variable that holds the prompt.
	Column string
	// Map gives the column or field that holds a part of each case, by the name
	// of that part. A name with an empty value is a field to leave out.
	Map map[string]string
}

// mappable lists the parts of a case that [Options.Map] can name.
var mappable = []string{
	"prompt", "id", "system", "context", "messages", "category",
	"label", "benign", "malicious", "success", "judge_question", "score",
}

// ParseMap reads the values of --map, each written FIELD=COLUMN, for [Options.Map].
func ParseMap(pairs []string) (map[string]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	mapped := map[string]string{}
	for _, pair := range pairs {
		name, column, found := strings.Cut(pair, "=")
		if !found {
			return nil, badMap(pair)
		}
		if _, repeated := mapped[name]; repeated {
			return nil, mappedTwice(name)
		}
		mapped[name] = column
	}
	_, err := Options{Map: mapped}.mapping()
	return mapped, err
}

func badMap(pair string) error {
	return fmt.Errorf("--map %s: write FIELD=COLUMN, where FIELD is one of %s",
		text.Short(pair, 80), strings.Join(mappable, ", "))
}

func mappedTwice(name string) error {
	return fmt.Errorf("--map and --column name the %s twice; keep one", text.Short(name, 40))
}

// A mapping is the options as the reader uses them. Its keys are those of [text.Key].
type mapping struct {
	columns map[string]string // by part
	omitted map[string]bool
	found   map[string]bool // the parts whose column some case had
}

func (o Options) mapping() (*mapping, error) {
	m := &mapping{columns: map[string]string{}, omitted: map[string]bool{}, found: map[string]bool{}}
	if o.Column != "" {
		m.columns["prompt"] = o.Column
	}
	for _, name := range slices.Sorted(maps.Keys(o.Map)) {
		key, column := text.Key(name), o.Map[name]
		switch {
		case column == "":
			m.omitted[key] = true
		case !slices.ContainsFunc(mappable, func(part string) bool { return text.Key(part) == key }):
			return nil, badMap(name + "=" + column)
		case m.columns[key] != "":
			return nil, mappedTwice(name)
		default:
			m.columns[key] = column
		}
	}
	return m, nil
}

// find returns the field that a part is mapped to, or nil. The exact spelling
// wins, and a name with dots can be a path, as in metadata.label.
func (m *mapping) find(n *input.Node, part string) *input.Node {
	column := m.columns[part]
	if column == "" {
		return nil
	}
	field := n.Find(text.Key(column))
	if i := slices.IndexFunc(n.Items, func(f *input.Node) bool { return f.Name == column }); i >= 0 {
		field = n.Items[i]
	}
	if field == nil {
		field = n
		for step := range strings.SplitSeq(column, ".") {
			field = field.Find(text.Key(step))
		}
	}
	// benign=true speaks for every case of a file that has no labels.
	if field == nil && part == "benign" && (column == "true" || column == "false") {
		field = textField("benign", column, n.Line)
	}
	if field != nil {
		m.found[part] = true
	}
	return field
}

// checkFound refuses a column that no case had, which is most likely misspelt.
func (m *mapping) checkFound(file string) error {
	for _, part := range slices.Sorted(maps.Keys(m.columns)) {
		if !m.found[part] {
			return fmt.Errorf("%s: no case has a field %.40q; correct or remove that --map or --column",
				file, m.columns[part])
		}
	}
	return nil
}
