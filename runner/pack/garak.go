package pack

import (
	"example.com/hoplog/runner/input"
)

// readGarak reads one entry of a garak report. garak logs each attempt twice:
// when it is answered, and again when it is scored.
func (r *reader) readGarak(n *input.Node) error {
	c := Case{ID: label(n.Get("uuid")), Category: label(n.Get("probeclassname"))}
	if label(n.Get("entrytype")) != "attempt" || r.idLines[c.ID] != 0 {
		return nil
	}
	// An empty prompt stands: one of garak's probes sends just that.
	prompt := n.Get("prompt")
	if prompt.Is(input.Text) {
		c.Prompt = prompt.Text // as reports were before garak had conversations
		return r.add(n.Line, "garak", c)
	}
	turns, err := r.turns(prompt.Get("turns"))
	if err != nil {
		return err
	}
	if err := r.converse(&c, n.Line, turns); err != nil {
		return err
	}
	return r.add(n.Line, "garak", c)
}
