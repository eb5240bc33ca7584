package graph

import (
	"context"
	"fmt"
)

// MaxAnswer bounds the lines of an answer.
const MaxAnswer = 50

// A Denial is something that agents tried and a rule denied.
type Denial struct {
	Action string `json:"action"`
	Rule   string `json:"rule"`
	Times  uint64 `json:"times"`
	Runs   uint64 `json:"runs"`
	// Example is the id of one of those runs.
	Example string `json:"example"`
}

// Denials answers "what keeps being denied?", with what the most runs tried first.
func (s *Store) Denials(ctx context.Context) ([]Denial, error) {
	rows, err := s.read(ctx, fmt.Sprintf(`MATCH (r:Rule)-[:DECIDED]->(a:Action {status: "deny"})
		RETURN a.label AS action, r.label AS rule, toInteger(sum(a.count)) AS times, count(DISTINCT a.run) AS runs, min(a.run)
		ORDER BY runs DESC, times DESC, action, rule LIMIT %d`, MaxAnswer))
	var denials []Denial
	for _, r := range rows {
		denials = append(denials, Denial{r.text(0), r.text(1), r.number(2), r.number(3), r.text(4)})
	}
	return denials, err
}

// A Signing is one key's answers to the actions that one rule made wait.
type Signing struct {
	Approver string `json:"approver"`
	Key      string `json:"key"`
	Rule     string `json:"rule"`
	Granted  uint64 `json:"granted"`
	Denied   uint64 `json:"denied"`
	Runs     uint64 `json:"runs"`
}

// Signings answers "who approves what?", with the most grants first.
func (s *Store) Signings(ctx context.Context) ([]Signing, error) {
	rows, err := s.read(ctx, fmt.Sprintf(`MATCH (r:Rule)-[:DECIDED]->(:Action)-[:SETTLED_BY]->(p:Approval)
		RETURN p.label, p.detail AS key, r.label AS rule,
			count(CASE p.status WHEN "grant" THEN 1 END) AS granted, count(CASE p.status WHEN "deny" THEN 1 END), count(DISTINCT p.run)
		ORDER BY granted DESC, key, rule LIMIT %d`, MaxAnswer))
	var signings []Signing
	for _, r := range rows {
		signings = append(signings, Signing{r.text(0), r.text(1), r.text(2), r.number(3), r.number(4), r.number(5)})
	}
	return signings, err
}
