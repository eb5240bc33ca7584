package study

import (
	"fmt"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/sandbox"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A Lab is what a study's own evaluations run on.
type Lab struct {
	Engine *sandbox.Engine
	Model  evalrules.Model // without a URL, the stub
	Keys   model.Keys
}

// Settings describe the lab, for a study's design.
func (l Lab) Settings() map[string]string {
	return map[string]string{
		"model": l.Model.Name, "url": l.Model.URL, "max_tokens": fmt.Sprint(l.Model.MaxTokens),
		"temperature": fmt.Sprint(l.Model.Temperature), "isolated": fmt.Sprint(l.Engine.Isolated()),
	}
}
