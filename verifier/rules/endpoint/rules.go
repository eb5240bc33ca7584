// Package rules turns endpoint events into alerts, under the rules endpoint/1.
// It is pure, so the verifier replays a review with the code that made it.
//
// Call [endpoint.ParseRules] or [DefaultRules] for a [Set], then [NewEngine], and give the engine
// each [Event] in the order of [Compare]. To follow a recorded review, call
// [NewAlerts]. docs/rules-endpoint.md is the specification.
package endpointrules

// Name1 is what the freeze hop calls these rules.
const Name1 = "endpoint/1"

// The kinds of hop that a review has, besides those of an agent's run. Each
// has one content, of the same name.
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
