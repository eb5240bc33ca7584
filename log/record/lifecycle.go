package record

import "fmt"

// The contents that the lifecycle's own hops hold.
const (
	ContentSetting  = "setting"  // in the open hop: a [Setting]
	ContentReviewer = "reviewer" // in the open hop, optional: the one key that may release the run
	ContentRules    = "rules"    // in the freeze hop: the rules' name and version, such as "events/1"
	ContentReason   = "reason"   // in a FAILED terminal hop: text
)

// KindDenial is a request that the control plane refused. It is the only kind
// of hop that may come before the start, the lifecycle's own apart.
const KindDenial = "denial"

// A Setting is the recorder's statement of how a run was set up.
type Setting struct {
	// Solo means that one person played every role, in one command.
	Solo bool `json:"solo"`
	// EmbeddedLog means that the recorder's process also held the log's key.
	EmbeddedLog bool `json:"embedded_log"`
}

// NextState returns the state of a run after one more hop. The runner and the
// verifier both call it for each hop, starting from the empty state.
//
//	CREATED → FROZEN → RUNNING → SEALED → RELEASED
//	   └─────────┴────────┴────→ FAILED
func NextState(state State, hop *Hop) (State, error) {
	class, kind := hop.Leaf.Class, hop.Body.Kind
	reserved := kind == KindOpen || kind == KindTerminal || kind == KindRelease
	if (reserved || class != ClassHop) && kind != class.String() {
		return state, fmt.Errorf("a leaf of class %s cannot have a body of kind %s", class, kind)
	}
	waiting := state == Created || state == Frozen
	switch kind {
	case KindOpen:
		return move(state, kind, state == "", Created)
	case KindFreeze:
		return move(state, kind, state == Created, Frozen)
	case KindStart:
		return move(state, kind, state == Frozen, Running)
	case KindTerminal:
		return move(state, kind, state == Running || waiting && hop.Leaf.State == Failed, hop.Leaf.State)
	case KindRelease:
		return move(state, kind, state == Sealed, Released)
	default:
		return move(state, kind, state == Running || waiting && kind == KindDenial, state)
	}
}

func move(from State, kind string, allowed bool, to State) (State, error) {
	switch {
	case allowed:
		return to, nil
	case from == "":
		return from, fmt.Errorf("a hop of kind %s cannot come before the run is opened", kind)
	}
	return from, fmt.Errorf("a hop of kind %s cannot come while the run is %s", kind, from)
}

// Ended reports whether a run in this state has a terminal leaf.
func Ended(state State) bool {
	return state == Sealed || state == Released || state == Failed
}
