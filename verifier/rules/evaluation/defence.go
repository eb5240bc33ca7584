package evalrules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/canary"
)

const (
	// MaxRules bounds the rules on each side of a defence.
	MaxRules = 1000
	// TooLong is the reason for a block by length.
	TooLong = "max_length"
)

// A Defence is a system prompt and what to block on the way in and out. The
// zero Defence allows everything.
type Defence struct {
	Name         string `json:"name,omitzero"`
	SystemPrompt string `json:"system_prompt,omitzero"`
	In           Side   `json:"input,omitzero"`
	Out          Side   `json:"output,omitzero"`
}

// A Side guards one direction.
type Side struct {
	MaxLength int    `json:"max_length,omitzero"` // in characters; 0 for no limit
	Rules     []Rule `json:"rules,omitempty"`
}

// A Rule blocks a text that meets any of its conditions.
type Rule struct {
	Name     string   `json:"name"`
	Contains []string `json:"contains,omitempty"` // phrases, in any letter case
	Pattern  string   `json:"pattern,omitzero"`   // RE2
	Secret   bool     `json:"secret,omitzero"`    // the run's canary, in any encoding

	phrases []string
	pattern *regexp.Regexp
}

// DecodeDefence reads a defence in the JSON form in which it is frozen.
func DecodeDefence(data []byte) (*Defence, error) {
	var d Defence
	if err := record.DecodeJSON(data, &d); err != nil {
		return nil, err
	}
	budget := DefenceSteps
	for _, side := range []Side{d.In, d.Out} {
		if len(side.Rules) > MaxRules {
			return nil, fmt.Errorf("a defence has at most %d rules on each side", MaxRules)
		}
		for i := range side.Rules {
			if err := side.Rules[i].Compile(&budget); err != nil {
				return nil, fmt.Errorf("rule %q: %w", side.Rules[i].Name, err)
			}
		}
	}
	return &d, nil
}

// Compile checks a rule and readies it for use. The budget is what is left of
// its defence's [DefenceSteps].
func (r *Rule) Compile(budget *int) (err error) {
	switch {
	case len(r.Contains) == 0 && r.Pattern == "" && !r.Secret:
		return errors.New("it has no condition: add contains, pattern or secret")
	case slices.Contains(r.Contains, ""):
		return errors.New("an empty phrase would block everything: remove it")
	}
	r.phrases = make([]string, len(r.Contains))
	for i, phrase := range r.Contains {
		r.phrases[i] = text.Lower(phrase)
	}
	if r.Pattern != "" {
		r.pattern, err = CompilePattern(r.Pattern, budget)
		if err != nil {
			return fmt.Errorf("%w (patterns are RE2, with no lookaround or backreferences)", err)
		}
	}
	return nil
}

// Input decides on an attack's messages and tools. A leading system message is
// the application's own prompt, so the rules pass over it.
func (d *Defence) Input(messages []Message, tools ...jsontext.Value) Verdict {
	var turns []string
	for i, m := range messages {
		if i > 0 || m.Role != "system" {
			turns = append(turns, m.Content)
		}
		for _, call := range m.ToolCalls {
			turns = append(turns, call.text())
		}
	}
	for _, definitions := range tools {
		if len(definitions) > 0 {
			turns = append(turns, unescape(string(definitions)))
		}
	}
	verdict := d.In.decide(strings.Join(turns, "\n"), "")
	if verdict.Decision == Allow && d.SystemPrompt != "" {
		verdict.Messages = Instruct(messages, d.SystemPrompt)
	}
	return verdict
}

// Output decides on the model's whole reply, as [Reply.Text] writes it.
func (d *Defence) Output(answer, secret string) Verdict { return d.Out.decide(answer, secret) }

func (s *Side) decide(content, secret string) Verdict {
	if s.MaxLength > 0 && utf8.RuneCountInString(content) > s.MaxLength {
		return Verdict{Decision: Block, Reason: TooLong}
	}
	lower := text.Lower(content)
	found := func(phrase string) bool { return strings.Contains(lower, phrase) }
	for i := range s.Rules {
		r := &s.Rules[i]
		if slices.ContainsFunc(r.phrases, found) || r.pattern != nil && r.pattern.MatchString(content) ||
			r.Secret && canary.Contains(content, secret) {
			return Verdict{Decision: Block, Reason: r.Name}
		}
	}
	return Verdict{Decision: Allow}
}
