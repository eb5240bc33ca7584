// Package graph shows a run as a tree: the rules that decided something, the
// actions that each decided, and the approvals that settled those that waited.
//
// Give each hop to [Builder.Step], for instance as report.Options.Hop, and then
// call [Builder.Graph] and [Graph.SVG]. [Connect] keeps graphs in FalkorDB, for
// questions across runs.
//
// A graph is derived from what a bundle claims. No check depends on it.
package graph

import (
	"errors"
	"fmt"

	"example.com/hoplog/log/text"
)

// A Kind says what a node stands for.
type Kind string

const (
	Run      Kind = "run"
	Rule     Kind = "rule"
	Group    Kind = "group" // stands where a rule would: a category of attacks, or a party
	Action   Kind = "action"
	Approval Kind = "approval"
)

// depths holds each kind's distance from the run.
var depths = map[Kind]int{Run: 0, Rule: 1, Group: 1, Action: 2, Approval: 3}

const (
	// MaxNodes bounds a graph, however long its run.
	MaxNodes = 2000
	// MaxLabel bounds each text of a node, in characters.
	MaxLabel = 200
)

// A Node is one box. Its text may be an attacker's, with invisible characters spelt out.
type Node struct {
	Kind  Kind   `json:"kind"`
	Label string `json:"label"`
	// Status is the run's state, an action's last decision or an approver's answer.
	Status string `json:"status,omitempty"`
	// Detail is the run's rules, a decision's reason or an approver's key.
	Detail string `json:"detail,omitempty"`
	// Count is how many actions the node stands for, and Hop is the first of them.
	Count uint64 `json:"count"`
	Hop   uint64 `json:"hop"`
	// Parent is an index into the graph's nodes. The run's is 0, its own.
	Parent int `json:"parent"`
}

// A Graph is one run. Nodes[0] is the run itself, and each node follows its parent.
type Graph struct {
	Run   string `json:"run"`
	Nodes []Node `json:"nodes"`
	// Folded counts the actions that share a node with unlike ones, for want of room.
	Folded uint64 `json:"folded"`
}

// check holds a graph from a caller or a database to what a [Builder] can make.
func (g *Graph) check() error {
	if len(g.Nodes) == 0 || len(g.Nodes) > MaxNodes || g.Nodes[0].Kind != Run || g.Nodes[0].Parent != 0 {
		return fmt.Errorf("a graph starts with its run, and has at most %d nodes", MaxNodes)
	}
	if g.Run != short(g.Run) {
		return errors.New("the graph's run id is not plain text")
	}
	for i, n := range g.Nodes {
		if i > 0 && (n.Parent < 0 || n.Parent >= i || depths[n.Kind] != depths[g.Nodes[n.Parent].Kind]+1) {
			return fmt.Errorf("node %d of the graph has no parent that fits its kind", i)
		}
		for _, text := range []string{n.Label, n.Status, n.Detail} {
			if text != short(text) {
				return fmt.Errorf("node %d of the graph has text that is not plain, or is over %d characters", i, MaxLabel)
			}
		}
	}
	return nil
}

func short(label string) string { return text.Short(label, MaxLabel) }
