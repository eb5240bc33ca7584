package evaluation_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func TestARubricAndParamsAreBounded(t *testing.T) {
	check := func(rubricSize, params int) error {
		plan := planOf("[hello]")
		plan.Score = ""
		plan.Rubric = strings.Repeat("x", rubricSize)
		plan.Judge = &evalrules.Model{URL: "http://127.0.0.1:1/v1", Name: "judge", MaxTokens: 9}
		plan.Judge.Params = map[string]jsontext.Value{}
		for i := range params {
			plan.Judge.Params[fmt.Sprint("field", i)] = jsontext.Value("1")
		}
		return plan.Check()
	}
	if err := check(64<<10, 64); err != nil {
		t.Error(err)
	}
	if err := check(64<<10+1, 64); !strings.Contains(fmt.Sprint(err), "at most 65536 bytes") {
		t.Errorf("a long rubric: %v", err)
	}
	if err := check(64<<10, 65); !strings.Contains(fmt.Sprint(err), "at most 64 params") {
		t.Errorf("too many params: %v", err)
	}
}
