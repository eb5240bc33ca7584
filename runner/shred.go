package runner

import (
	"fmt"
	"slices"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// A HiddenField is one place at which a run commits to a hidden value.
type HiddenField struct {
	Field
	Commitment record.Hash
}

// HiddenFields returns the wanted hidden fields of a run, or all of them for nil.
func HiddenFields(h *home.Home, id record.RunID, wanted []Field) (fields []HiddenField, ended bool, err error) {
	err = journal.Read(h.RunDir(id), func(hop *record.Hop) error {
		ended = ended || hop.Body.Kind == record.KindTerminal
		for _, c := range hop.Body.Content {
			field := Field{Seq: hop.Leaf.Seq, Name: c.Name}
			if c.Hidden() && (wanted == nil || slices.Contains(wanted, field)) {
				fields = append(fields, HiddenField{field, c.Hash})
			}
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	for _, w := range wanted {
		if !slices.ContainsFunc(fields, func(f HiddenField) bool { return f.Field == w }) {
			return nil, false, fmt.Errorf("the run has no hidden field %d/%s, so nothing was shredded: see --list",
				w.Seq, w.Name)
		}
	}
	return fields, ended, nil
}

// Shred destroys the values of the wanted hidden fields, or of all of them for
// nil. It returns how many different values those were, and whether the run has ended.
func Shred(h *home.Home, id record.RunID, wanted []Field) (values int, ended bool, err error) {
	fields, ended, err := HiddenFields(h, id, wanted)
	if err != nil {
		return 0, false, err
	}
	shredded := map[record.Hash]bool{}
	for _, f := range fields {
		if shredded[f.Commitment] {
			continue
		}
		if err := journal.Shred(h.RunDir(id), f.Commitment); err != nil {
			return 0, ended, err
		}
		shredded[f.Commitment] = true
	}
	if ended && wanted == nil {
		err = journal.ShredAll(h.RunDir(id))
	}
	return len(shredded), ended, err
}
