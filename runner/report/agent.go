package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

const listedArtifacts = 10

// An Action is one decision of the gate.
type Action struct {
	Hop      uint64 `json:"hop"`
	Action   string `json:"action"` // its type, such as "tool"
	Summary  string `json:"summary"`
	Decision string `json:"decision"` // allow, ask or deny
	Rule     string `json:"rule"`
	// Settled is what became of an ask: allow or deny.
	Settled string `json:"settled,omitzero"`
}

// An actionList gathers the actions of a run.
type actionList struct {
	actions []Action
	byHop   map[uint64]int
}

func (l *actionList) step(hop *record.Hop, about replay.Description) {
	switch hop.Body.Kind {
	case agentrules.KindRequest, agentrules.KindRefusal:
		l.byHop[hop.Leaf.Seq] = len(l.actions)
		l.actions = append(l.actions, Action{
			Hop: hop.Leaf.Seq, Action: cmp.Or(about.Action, "unreadable"), Summary: about.Text(false),
			Decision: hop.Body.Decision, Rule: about.Rule,
		})
	case agentrules.KindSettle:
		if i, ok := l.byHop[hop.Body.Ref]; ok {
			l.actions[i].Settled = hop.Body.Decision
		}
	}
}

// An agentSummary says what an agent was and how it ended, beside the counts that the replay made.
type agentSummary struct {
	*agentrules.Summary
	command, exit, coverage string
	artifacts               []string
}

func (s *agentSummary) step(hop *record.Hop) {
	switch hop.Body.Kind {
	case agentrules.KindArtifact:
		if len(s.artifacts) < listedArtifacts {
			s.artifacts = append(s.artifacts, fmt.Sprintf("%s (hop %d)", agentrules.Describe(hop, 0).Summary, hop.Leaf.Seq))
		}
	case agentrules.KindCoverage:
		// The weakest claim counts.
		if s.coverage == "" || hop.Body.Decision != string(agentrules.Gated) {
			s.coverage = hop.Body.Decision + ": " + agentrules.Describe(hop, 0).Summary
		}
	case agentrules.KindNote:
		s.exit = cmp.Or(agentrules.DescribeExit(hop), s.exit)
	case record.KindFreeze:
		command, _ := replay.Peek[struct {
			Args     []string `json:"args"`
			Workload string   `json:"workload"`
			Image    string   `json:"image"`
		}](hop, "command")
		s.command = cmp.Or(strings.Join(command.Args, " "), command.Workload, command.Image)
	}
}

func (s *agentSummary) Print(w io.Writer) {
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "%-9s %s\n", name, text.Short(agentrules.ShortenMarkers(value), 200))
		}
	}
	field("command", s.command)
	field("ended", s.exit)
	field("coverage", s.coverage)
	actions := fmt.Sprintf("%d allowed, %d denied", s.Allowed, s.Denied)
	if s.Asked > 0 {
		actions += fmt.Sprintf(", %d asked (%d of them approved)", s.Asked, s.Approved)
	}
	field("actions", actions)
	if s.Commands > 0 {
		field("programs", fmt.Sprint(s.Commands, " started"))
	}
	field("tokens", s.tokens())
	name := "artifacts"
	for _, artifact := range s.artifacts {
		field(name, artifact)
		name = ""
	}
	if more := int(s.Artifacts) - len(s.artifacts); more > 0 {
		field("", fmt.Sprintf("and %d more: see --timeline", more))
	}
}

func (s *agentSummary) tokens() string {
	var parts []string
	if s.Usage.Input+s.Usage.Output > 0 {
		parts = append(parts, fmt.Sprintf("%d in, %d out", s.Usage.Input, s.Usage.Output))
	}
	if s.Unmetered > 0 {
		parts = append(parts, text.Count(s.Unmetered, "reply")+" gave no count")
	}
	return strings.Join(parts, "; ")
}
