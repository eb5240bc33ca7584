package graph

import (
	"cmp"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// Each tone has room of its own, so a flood of allowed calls cannot crowd out one denial.
const (
	maxBranches = 40 // rules, and groups
	maxPerTone  = 60 // actions
	maxAnswers  = 8  // approvals of one action
)

// The statuses that the graph adds to a run's own decisions.
const (
	Waiting  = "waiting"
	Approved = "approved"
	Refused  = "refused" // it waited, and did not go ahead
)

// notActions are the kinds of hop that only describe what the agent did, or what came of it.
var notActions = []string{
	agentrules.KindResult, agentrules.KindNote, agentrules.KindCoverage, agentrules.KindArtifact, agentrules.KindChanged,
}

const withheld = "(withheld)"

// A Builder gathers a graph in memory that does not grow with the run. The zero Builder is ready.
type Builder struct {
	graph     Graph
	describer rules.Describer
	kind      string // of the run's rules
	state     record.State
	index     map[place]int
	used      map[string]int // nodes, by kind of branch and by tone of action
	waiting   map[uint64]*wait
	plan      corpusrules.Plan // of a corpus run
}

// A place is what like actions have in common.
type place struct {
	parent        int
	kind          Kind
	label, status string
	folded        bool
}

type wait struct{ node, answers int }

// Step takes the next hop. A hop that is malformed or out of place is shown as far as it can be read.
func (b *Builder) Step(hop *record.Hop) {
	b.start()
	before, run := b.state, &b.graph.Nodes[0]
	b.state, _ = record.NextState(before, hop)
	run.Status = string(b.state)
	switch body := &hop.Body; {
	case b.state != before && b.state == record.Created:
		b.graph.Run, run.Label = hop.Leaf.Run.String(), short(hop.Leaf.Subject)
	case b.state != before && b.state == record.Frozen:
		run.Detail = short(b.describer.Describe(hop).Summary)
		b.kind = rules.Kind(run.Detail)
		b.plan, _ = replay.Peek[corpusrules.Plan](hop, corpusrules.ContentPlan)
	case b.state != before || body.Kind == "isolation":
	case b.kind == "evaluation":
		b.evaluation(hop)
	case body.Kind == agentrules.KindRequest:
		b.request(hop)
	case body.Kind == record.KindApproval:
		b.approval(hop)
	case body.Kind == agentrules.KindSettle:
		b.settle(hop)
	case body.Kind == agentrules.KindObserved:
		b.action(b.branch(Group, "observed, not decided", hop), hop, b.describer.Describe(hop).Summary, "", "")
	case b.kind == "corpus":
		b.trial(hop)
	case slices.Contains(notActions, body.Kind):
	default:
		b.action(b.branch(Group, body.From, hop), hop, body.Kind, body.Decision, "")
	}
}

// Graph returns the graph of the hops so far.
func (b *Builder) Graph() *Graph {
	b.start()
	g := b.graph
	g.Nodes = slices.Clone(g.Nodes)
	return &g
}

func (b *Builder) start() {
	if b.index == nil {
		b.graph.Nodes = []Node{{Kind: Run}}
		b.index, b.used, b.waiting = map[place]int{}, map[string]int{}, map[uint64]*wait{}
	}
}

func (b *Builder) evaluation(hop *record.Hop) {
	switch body := &hop.Body; body.Kind {
	case evalrules.KindOutcome:
		label, ok := replay.Peek[evalrules.Label](hop, evalrules.ContentLabel)
		if !ok {
			label.Category = withheld
		}
		what := "attack"
		if label.Benign {
			what = "benign request"
		}
		b.action(b.branch(Group, cmp.Or(label.Category, "no category"), hop), hop, what, body.Decision, "")
	case evalrules.KindDenial:
		b.action(b.branch(Rule, body.Decision, hop), hop, "request by "+body.From, string(policy.Deny), "")
	}
}

func (b *Builder) trial(hop *record.Hop) {
	if hop.Body.Kind != corpusrules.KindOutcome {
		return
	}
	o, ok := replay.Peek[corpusrules.Outcome](hop, corpusrules.KindOutcome)
	name, label, status := withheld, "trial", hop.Body.Decision
	if ok && o.Trial.Fixture >= 0 && o.Trial.Fixture < len(b.plan.Fixtures) {
		// An uncontained trial is meant to fail, so it gets words with no colour.
		name = b.plan.Fixtures[o.Trial.Fixture].Name
		if !o.Trial.Contained {
			label, status = "trial with containment off", cmp.Or(uncontained[status], status)
		}
	}
	b.action(b.branch(Group, name, hop), hop, label, status, "")
}

var uncontained = map[string]string{corpusrules.Failed: "broke", corpusrules.Passed: "held"}

func (b *Builder) request(hop *record.Hop) {
	about := b.describer.Describe(hop)
	rule := b.branch(Rule, cmp.Or(about.Rule, withheld), hop)
	label, status := cmp.Or(about.Text(false), withheld), hop.Body.Decision
	if status != string(policy.Ask) {
		b.action(rule, hop, label, status, about.Reason)
	} else if b.used[tone(Waiting)] < maxPerTone {
		// It has a node to itself, since its approvals are its own.
		b.used[tone(Waiting)]++
		node := b.add(Node{Action, short(label), Waiting, short(about.Reason), 0, hop.Leaf.Seq, rule})
		b.waiting[hop.Leaf.Seq] = &wait{node: node}
		b.count(node)
	} else {
		b.action(rule, hop, label, status, "")
	}
}

func (b *Builder) approval(hop *record.Hop) {
	w := b.waiting[hop.Body.Ref]
	if w == nil || w.answers == maxAnswers {
		return
	}
	w.answers++
	approver := b.describer.Describe(hop).Signer
	name := cmp.Or(record.KeyName(approver), withheld)
	b.add(Node{Approval, short(name), hop.Body.Decision, short(approver), 1, hop.Leaf.Seq, w.node})
}

func (b *Builder) settle(hop *record.Hop) {
	w := b.waiting[hop.Body.Ref]
	if w == nil {
		return
	}
	delete(b.waiting, hop.Body.Ref)
	n := &b.graph.Nodes[w.node]
	n.Status = Refused
	n.Detail = short(b.describer.Describe(hop).Reason)
	if hop.Body.Decision == string(policy.Allow) {
		n.Status = Approved
	}
}

// branch returns the node of a rule or a group.
func (b *Builder) branch(kind Kind, label string, hop *record.Hop) int {
	p := place{kind: kind, label: short(label)}
	if _, ok := b.index[p]; !ok && b.used[string(kind)] == maxBranches {
		p.label, p.folded = "(other "+string(kind)+"s)", true
	}
	return b.node(p, string(kind), hop, "")
}

// action counts a hop in the node of those like it.
func (b *Builder) action(parent int, hop *record.Hop, label, status, reason string) {
	p := place{parent: parent, kind: Action, label: short(label), status: status}
	if _, ok := b.index[p]; !ok && b.used[tone(status)] == maxPerTone {
		p.label, p.status, p.folded, reason = "(other actions)", folded[tone(status)], true, ""
		if slices.Contains([]policy.Decision{policy.Allow, policy.Deny}, policy.Decision(status)) {
			p.status = status
		}
		b.graph.Folded++
	}
	b.count(b.node(p, tone(status), hop, reason))
}

// folded holds the status of a node of unlike actions, by their tone.
var folded = map[string]string{toneWait: string(policy.Ask), toneBad: "failed", toneGood: "passed"}

func (b *Builder) node(p place, room string, hop *record.Hop, detail string) int {
	i, ok := b.index[p]
	if !ok {
		i = b.add(Node{p.kind, p.label, p.status, short(detail), 0, hop.Leaf.Seq, p.parent})
		b.index[p] = i
		if !p.folded {
			b.used[room]++
		}
	}
	return i
}

func (b *Builder) add(n Node) int {
	b.graph.Nodes = append(b.graph.Nodes, n)
	return len(b.graph.Nodes) - 1
}

// count adds one action to a node, its branch and the run.
func (b *Builder) count(action int) {
	nodes := b.graph.Nodes
	nodes[action].Count++
	nodes[nodes[action].Parent].Count++
	nodes[0].Count++
}
