// Package endpointrules turns endpoint events into alerts.
// It is pure, so the verifier replays a review with the code that made it.
//
// Call [NewEngine] with a [Set], and give the engine each [Event] in the order of
// [Compare]. To follow a recorded review, call [NewReplay].
// docs/rules-endpoint.md is the specification.
package endpointrules

// What the freeze hop calls each version of these rules.
const (
	Name1 = "endpoint/1"
	Name2 = "endpoint/2"
)

// The kinds of hop that a review has, besides those of an agent's run. Each
// has one content, of the same name, and under /2 an event may have hidden values.
const (
	KindEvent = "event" // Event
	KindAlert = "alert" // Claim
)

// The names of other content.
const (
	ContentSet    = "set"    // freeze: Set
	ContentLink   = "link"   // note: Link
	ContentAdvice = "advice" // note: Advice
)

// The tools that a review may call through the gate.
const (
	ToolIsolate = "isolate_account"
	ToolSearch  = "tinyfish_search"
	ToolFetch   = "tinyfish_fetch"
)
