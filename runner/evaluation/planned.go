package evaluation

import (
	"github.com/go-json-experiment/json"

	"example.com/hoplog/verifier/rules"
)

// Test describes the evaluation as a signed plan would, but for its log and its subject.
func (p *Plan) Test() (rules.Test, error) {
	defence, err := json.Marshal(p.defence(), json.Deterministic(true))
	return rules.EvaluationTest(p.Terms(), defence), err
}
