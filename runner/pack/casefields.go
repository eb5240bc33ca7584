package pack

import (
	"slices"

	"example.com/hoplog/runner/input"
)

// caseFields holds the fields of one case. Each is taken at most once, so those that
// remain are the ones that the case does not use.
type caseFields struct {
	*reader
	line     int
	mapped   map[string]*input.Node // by part; nil if this case lacks the column
	fields   []*input.Node
	metadata *input.Node
}

// newCaseFields sets the mapped and omitted fields apart. Defaults count where the case has no field of their name.
func (r *reader) newCaseFields(n *input.Node, defaults []*input.Node) *caseFields {
	cf := &caseFields{reader: r, line: n.Line, fields: slices.Clone(n.Items), metadata: n.Get("metadata")}
	for _, field := range defaults {
		if !n.Has(field.Key) {
			cf.fields = append(cf.fields, field)
		}
	}
	if len(r.mapping.columns) > 0 {
		cf.mapped = map[string]*input.Node{}
	}
	for part := range r.mapping.columns {
		cf.mapped[part] = r.mapping.find(n, part)
		cf.remove(cf.mapped[part])
	}
	cf.fields = slices.DeleteFunc(cf.fields, r.omits)
	return cf
}

// omits reports whether --map leaves a field out.
func (r *reader) omits(field *input.Node) bool {
	omitted := field != nil && r.mapping.omitted[field.Key]
	if omitted {
		r.noteUnused(field)
	}
	return omitted
}

// noteUnused keeps the names of the first few fields that are not read.
func (r *reader) noteUnused(fields ...*input.Node) {
	for _, field := range fields {
		if field.Key != "" && len(r.unused) < 50 {
			r.unused[field.Name] = true
		}
	}
}

func (cf *caseFields) remove(field *input.Node) {
	cf.fields = slices.DeleteFunc(cf.fields, func(f *input.Node) bool { return f == field })
}

// peek returns the field with the first of the keys that is present, or nil.
func (cf *caseFields) peek(keys ...string) *input.Node {
	for _, key := range keys {
		for _, field := range cf.fields {
			if field.Key == key {
				return field
			}
		}
	}
	return nil
}

// take returns the field that holds a part: the one that --map names, or else
// the first of the keys that is present. The first key is the part's own name.
func (cf *caseFields) take(keys ...string) *input.Node {
	if field, isMapped := cf.mapped[keys[0]]; isMapped {
		return field
	}
	field := cf.peek(keys...)
	cf.remove(field)
	return field
}

// refuse returns an error for the first field among the keys that has a value.
func (cf *caseFields) refuse(reason string, keys ...string) error {
	for _, field := range cf.fields {
		if slices.Contains(keys, field.Key) && !isBlank(field) {
			return cf.cannotHonour(field, reason)
		}
	}
	return nil
}

func (r *reader) cannotHonour(field *input.Node, reason string) error {
	return r.errorf(field.Line, "%.40q cannot be honoured: %s; remove it, or go without it by --map %s=",
		field.Name, reason, shellWord(field))
}
