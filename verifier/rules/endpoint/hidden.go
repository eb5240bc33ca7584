package endpointrules

import (
	"slices"
	"strings"
)

// Hidden says what the rules found in an event's real text, and cannot find in the
// recorded one. It is the recorder's word, and keeps hiding from blinding a rule.
type Hidden struct {
	// Patterns are those of the set that the real text has, each after its key, as in "command: -enc".
	Patterns []string `json:"patterns,omitempty"`
	// Files are those of earlier events that the real command names.
	Files []string `json:"files,omitempty"`
}

// Lost returns what the rules read in a real event and not in its recorded form, or nil.
// known reports whether an event has brought a file of this name.
func (e *Engine) Lost(real, recorded *Event, known func(file string) bool) *Hidden {
	var before, after facts
	before.read(real, e.version)
	after.read(recorded, e.version)
	var lost Hidden
	for _, p := range e.patterns {
		if p.find(&before) != "" && p.find(&after) == "" && !slices.Contains(lost.Patterns, p.name) {
			lost.Patterns = append(lost.Patterns, p.name)
		}
	}
	kept := map[string]bool{}
	for _, file := range after.opened() {
		kept[file] = true
	}
	for _, file := range before.opened() {
		if !kept[file] && known(file) {
			kept[file] = true
			lost.Files = append(lost.Files, file)
		}
	}
	if lost.Patterns == nil && lost.Files == nil {
		return nil
	}
	return &lost
}

// hasMarker reports whether a text of the event holds a marker for a hidden value.
func (e *Event) hasMarker() bool { return strings.Contains(e.URL+e.Command, "hidden:") }
