// Package rules names the hops of a recorded event stream. The recorder and
// the verifier share it. There is nothing to call: package events writes the hops.
package rules

const (
	// Name is what the freeze hop calls these rules.
	Name = "events/1"
	// Event is the kind of each hop, and the name of its one content: a JSON
	// value, byte for byte as it was given.
	Event = "event"
)
