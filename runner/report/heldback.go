package report

import (
	"strings"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// HeldBack is what a timeline shows in place of "delivered", for a reply that the agent did not get whole.
const HeldBack = "held back"

// maxHeldBack bounds the decisions that a report remembers.
const maxHeldBack = 100_000

// A reply is recorded as delivered to the gate, and the gate's decisions on it
// come in later hops. heldBack keeps those that did not let it through.
type heldBack struct {
	byRequest map[uint64][]uint64 // from a request to the hops that decide on its reply
	decisions map[uint64]string   // what each of those names, unless an approver let it through
}

func mayHoldBack(hop *record.Hop) bool {
	b := &hop.Body
	return b.Kind == agentrules.KindSettle ||
		b.Kind == agentrules.KindRequest && b.Ref != 0 && b.Decision != string(policy.Allow)
}

func (h *heldBack) step(hop *record.Hop, about replay.Description) {
	switch b := &hop.Body; {
	case !mayHoldBack(hop):
	case b.Kind == agentrules.KindSettle && b.Decision == string(policy.Allow):
		delete(h.decisions, b.Ref)
	case b.Kind == agentrules.KindRequest && len(h.byRequest) < maxHeldBack && len(h.decisions) < maxHeldBack:
		if h.decisions == nil {
			h.byRequest, h.decisions = map[uint64][]uint64{}, map[uint64]string{}
		}
		h.byRequest[b.Ref] = append(h.byRequest[b.Ref], hop.Leaf.Seq)
		h.decisions[hop.Leaf.Seq] = ruled(about.Rule, about.Summary)
	}
}

// ruled puts the rule first, so that a long path can neither push it out nor pose as it.
func ruled(rule, action string) string { return "[" + strings.Trim(rule, "()") + "] " + action }

// HeldBack names the calls and the rules that kept the reply in a hop, or part
// of it, from the agent. It is empty for any other hop.
func (r *Report) HeldBack(kind string, ref uint64) string {
	var held []string
	for _, seq := range r.heldBack.byRequest[ref] {
		if decision, ok := r.heldBack.decisions[seq]; ok && kind == agentrules.KindResult {
			held = append(held, decision)
		}
	}
	return strings.Join(held, "; ")
}
