package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// How many artifacts and characters of a gist are shown.
const listedArtifacts, maxGist = 10, 100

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
		if s.counts[kind]++; len(s.artifacts) < listedArtifacts {
			s.artifacts = append(s.artifacts, fmt.Sprintf("%s (hop %d)", agentGist(hop), hop.Leaf.Seq))
		}
	case agentrules.KindCoverage:
		// The weakest claim counts.
		if s.coverage == "" || hop.Body.Decision != string(agentrules.Gated) {
			s.coverage = hop.Body.Decision + ": " + loosely[agentrules.Coverage](hop, agentrules.ContentCoverage).Detail
		}
	case agentrules.KindNote:
		s.exit = cmp.Or(exitGist(hop), s.exit)
	case record.KindFreeze:
		command := loosely[struct {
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

// loosely reads what it can of a content. Judging it is the verifier's job.
func loosely[T any](hop *record.Hop, name string) (v T) {
	if _, opening, ok := hop.Find(name); ok {
		json.Unmarshal(opening.Data, &v)
	}
	return v
}

// agentGist says in a few words what a hop of an agent's run is. For any other hop it is empty.
func agentGist(hop *record.Hop) string {
	ruling := loosely[agentrules.Ruling](hop, agentrules.ContentRuling)
	switch hop.Body.Kind {
	case agentrules.KindRequest, agentrules.KindObserved:
		request, err := agentrules.ReadRequest(hop)
		if err != nil {
			return ""
		}
		what := request.Method + " " + request.URL
		if actions, err := policy.Derive(request); err == nil && len(actions) > 0 {
			what = actions[len(actions)-1].String()
		}
		if ruling.Rule == "" {
			return what
		}
		// The rule comes first, so that a long path can neither push it out nor pose as it.
		return fmt.Sprintf("[%s] %s", strings.Trim(ruling.Rule, "()"), what)
	case agentrules.KindRefusal:
		return ruling.Reason
	case agentrules.KindSettle:
		return fmt.Sprintf("hop %d: %s", hop.Body.Ref, ruling.Reason)
	case record.KindApproval:
		if approver := loosely[agentrules.Approval](hop, agentrules.ContentApproval).Approver; approver != "" {
			return fmt.Sprintf("hop %d: signed by %s", hop.Body.Ref, record.KeyName(approver))
		}
	case agentrules.KindResult:
		return resultGist(hop)
	case agentrules.KindArtifact:
		if artifact := loosely[agentrules.Artifact](hop, agentrules.ContentArtifact); artifact.Name != "" {
			return fmt.Sprintf("%s, %d bytes", artifact.Name, artifact.Size)
		}
	case agentrules.KindCoverage:
		return loosely[agentrules.Coverage](hop, agentrules.ContentCoverage).Detail
	case agentrules.KindNote:
		return exitGist(hop)
	}
	return ""
}

func resultGist(hop *record.Hop) string {
	if _, _, ok := hop.Find(agentrules.ContentResponse); !ok {
		return ""
	}
	response, parts := loosely[agentrules.Response](hop, agentrules.ContentResponse), []string{}
	if response.Status != 0 {
		parts = append(parts, fmt.Sprint("status ", response.Status))
	}
	if _, reply, ok := hop.Find(agentrules.ContentReply); !ok {
		parts = append(parts, "hidden")
	} else if reply.Form != record.Withheld && hop.Body.Decision != agentrules.NoReply {
		parts = append(parts, fmt.Sprint(reply.Size, " bytes"))
	}
	if response.Error != "" {
		parts = append(parts, response.Error)
	}
	return fmt.Sprintf("hop %d: %s", hop.Body.Ref, strings.Join(parts, ", "))
}

func exitGist(hop *record.Hop) string {
	exit := loosely[*struct {
		Status  int  `json:"status"`
		Stopped bool `json:"stopped"`
	}](hop, "exit")
	switch {
	case exit == nil:
		return ""
	case exit.Stopped:
		return fmt.Sprintf("stopped by hoplog, with status %d", exit.Status)
	}
	return fmt.Sprint("exit status ", exit.Status)
}
