package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

const listedArtifacts = 10

// An agentSummary adds up the run of an agent.
type agentSummary struct {
	command, coverage, exit string
	counts                  map[string]int // by kind, and by kind and decision
	artifacts               []string
}

func (s *agentSummary) Step(hop *record.Hop) {
	switch kind := hop.Body.Kind; kind {
	case agentrules.KindRequest, agentrules.KindSettle, agentrules.KindRefusal:
		if decision := policy.Decision(hop.Body.Decision); decision == policy.Allow || decision == policy.Ask || decision == policy.Deny {
			s.counts[kind+" "+string(decision)]++
		}
	case agentrules.KindArtifact:
		s.counts[kind]++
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
			fmt.Fprintf(w, "%-9s %s\n", name, text.Short(value, 200))
		}
	}
	field("command", s.command)
	field("ended", s.exit)
	field("coverage", s.coverage)
	actions := fmt.Sprintf("%d allowed, %d denied", s.counts["request allow"], s.counts["request deny"]+s.counts["refusal deny"])
	if asked := s.counts["request ask"]; asked > 0 {
		actions += fmt.Sprintf(", %d asked (%d of them approved)", asked, s.counts["settle allow"])
	}
	field("actions", actions)
	name := "artifacts"
	for _, artifact := range s.artifacts {
		field(name, artifact)
		name = ""
	}
	if more := s.counts[agentrules.KindArtifact] - len(s.artifacts); more > 0 {
		field("", fmt.Sprintf("and %d more: see --timeline", more))
	}
}
