package agentrules

import (
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// Terms are what an agent run freezes.
type Terms struct {
	// Version is that of the rules. Zero means the latest.
	Version   replay.Version
	Policy    *policy.Policy
	Mandate   *Mandate // nil for none
	Upstreams []string
}

// Actions returns the actions in a request, as a version of the rules reads it.
func Actions(version replay.Version, r *policy.Request) ([]*policy.Action, error) {
	if version == replay.V1 {
		return policy.DeriveV1(r)
	}
	return policy.Derive(r)
}

// HoldsCalls reports whether the calls in a model's reply are decided before the agent gets them.
// A budget of tokens holds them too, so that a reply is counted before the agent can act on it.
func (t *Terms) HoldsCalls() bool {
	meters := slices.ContainsFunc(t.Policy.Rules, func(r *policy.Rule) bool { return r.MaxTokens > 0 })
	return meters || t.Mandate != nil || t.Policy.Has(policy.TypeTool) || t.Policy.Has(policy.TypeAnswer)
}

// Reachable reports whether a web request's host is worth looking up.
func (t *Terms) Reachable(target *policy.Action) bool {
	return t.Policy.Reachable(target) && (t.Mandate == nil || t.Mandate.Bounds.Reachable(target))
}

// A Judgement is the part of a decision that does not depend on earlier ones.
type Judgement struct {
	// Ref is the request whose reply this one comes from, on a route that leads inward.
	Ref uint64
	// SpentElsewhere is what other runs have spent of the mandate's budget.
	SpentElsewhere int64

	policy, mandate policy.Ruling
	route           policy.Route
	size            int       // of the body
	server          string    // where its MCP messages go
	methods         []string  // of those messages
	tools           []string  // that they call
	call            *callName // set if the request holds exactly one call
	needsInput      bool      // whether it is a result that asks for the request again
}

// A callName tells one call from another, whichever route it takes.
type callName struct {
	method, tool string
	args         record.Hash
	retry        bool
}

// Judge applies the policy and the mandate, without their limits, to a request.
// advise may be nil; it is called once at most. Judge is safe for concurrent use.
func (t *Terms) Judge(r *policy.Request, advise func([]*policy.Action) policy.Advice) ([]*policy.Action,
	Judgement) {
	j := Judgement{route: r.Route, size: len(r.Body), server: ServerOf(r.URL)}
	actions, err := Actions(t.Version, r)
	if err != nil {
		j.policy = policy.Denied(policy.ByMalformed, "%.200v", err)
		return nil, j
	}
	// Only a web request has its address checked, so the others must go where the operator said.
	fromWeb := r.Route == policy.RouteHTTP || r.Route == policy.RouteInput
	if !fromWeb && r.URL != "" && !slices.ContainsFunc(t.Upstreams, actions[0].Under) {
		j.policy = policy.Denied(policy.ByAddress, "the URL is under none of the run's upstreams")
		return actions, j
	}
	var advice policy.Advice
	if advise != nil {
		advice = advise(actions)
	}
	j.policy = t.Policy.Judge(actions, advice)
	if t.Mandate != nil {
		j.mandate = t.Mandate.Bounds.Judge(actions, nil)
	}
	if t.Version != replay.V1 {
		j.nameCalls(r, actions)
	}
	return actions, j
}

// nameCalls notes what later decisions need to know of a request's calls.
func (j *Judgement) nameCalls(r *policy.Request, actions []*policy.Action) {
	if r.Route == policy.RouteInput {
		j.needsInput = ReadServerMessage(r.Body, false).needsInput
		return
	}
	var calls []*policy.Action
	for _, a := range actions {
		if a.Type != policy.TypeTool && a.Type != policy.TypeMCP || a.Origin == policy.Hosted {
			continue
		}
		calls = append(calls, a)
		if a.Origin == policy.Proposed {
			continue
		}
		j.methods = append(j.methods, a.Method)
		if a.Tool != "" {
			j.tools = append(j.tools, a.Tool)
		}
	}
	if len(calls) != 1 {
		return
	}
	a := calls[0]
	if args := a.Fingerprint(); args != (record.Hash{}) {
		j.call = &callName{method: a.Method, tool: a.Tool, args: args, retry: a.Retry}
	}
}

// IsMCP reports whether the request sends MCP messages to a server.
func (j Judgement) IsMCP() bool { return len(j.methods) > 0 }

// Lists reports whether the request asks an MCP server for its tools.
func (j Judgement) Lists() bool { return slices.Contains(j.methods, "tools/list") }

// Spends reports whether the request takes anything from the mandate's budget.
func (j Judgement) Spends() bool { return j.mandate.Amount() > 0 }

// ServerOf returns the name of the MCP server at a URL. A server that is a process has none.
func ServerOf(url string) string {
	target, err := policy.Target(&policy.Request{URL: url})
	if err != nil {
		return ""
	}
	return target.Scheme + "://" + target.Authority() + strings.TrimSuffix(target.Path, "/")
}

// Beyond returns what the judgement of a request's real bytes adds to that of its record.
func (j Judgement) Beyond(recorded Judgement) policy.Unhidden {
	u := j.policy.Beyond(recorded.policy)
	if u.Denied == "" && recorded.policy.Decision != policy.Deny && j.mandate.Beyond(recorded.mandate).Denied != "" {
		return policy.Unhidden{Denied: ByMandate}
	}
	return u
}

// Tighten adds to the judgement of a record what [Judgement.Beyond] found.
func (t *Terms) Tighten(j Judgement, u policy.Unhidden) Judgement {
	j.policy = t.Policy.Tighten(j.policy, u)
	return j
}
