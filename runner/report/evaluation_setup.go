package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A Field is one named fact about a run. Its value is escaped for a terminal.
type Field struct{ Name, Value string }

// ReadParties describes, by role, what an evaluation's freeze holds beside its
// terms: the built-in blue's defence, or the command and files of a party of the
// user's own.
func ReadParties(freeze *record.Hop) map[string]string {
	parties := map[string]string{}
	for _, name := range []string{evalrules.Red, evalrules.Blue, evalrules.Target, evalrules.ContentDefence} {
		if _, _, frozen := freeze.Find(name); !frozen {
			continue
		}
		data, err := freeze.Content(name)
		switch {
		case name == evalrules.ContentDefence && err != nil:
			parties[evalrules.Blue] = "its defence is withheld"
		case name == evalrules.ContentDefence:
			parties[evalrules.Blue] = describeDefence(freeze, data)
		case err != nil:
			parties[name] = "its command is withheld"
		default:
			parties[name] = "command and files " + shortDigest(data)
		}
	}
	return parties
}

func describeDefence(freeze *record.Hop, data []byte) string {
	var defence evalrules.Defence
	if err := freeze.Decode(evalrules.ContentDefence, &defence); err != nil {
		return "a malformed defence"
	}
	var parts []string
	if defence.SystemPrompt != "" {
		parts = append(parts, "a system prompt")
	}
	if rules := len(defence.In.Rules) + len(defence.Out.Rules); rules > 0 {
		parts = append(parts, text.Count(rules, "rule"))
	}
	if defence.In.MaxLength > 0 || defence.Out.MaxLength > 0 {
		parts = append(parts, "a limit of length")
	}
	if parts == nil {
		return "no defence"
	}
	name := "a defence"
	if defence.Name != "" {
		name = `the defence "` + text.Short(defence.Name, 60) + `"`
	}
	return fmt.Sprintf("%s with %s %s", name, strings.Join(parts, " and "), shortDigest(data))
}

// shortDigest tells apart two long values that are described alike.
func shortDigest(data []byte) string {
	digest := sha256.Sum256(data)
	return fmt.Sprintf("(SHA-256 %x…)", digest[:6])
}

// Setup returns what an evaluation tested, and how it scored it. Call it only if r.Terms is set.
func (r *Report) Setup() []Field {
	var fields []Field
	add := func(name, value string) {
		if value != "" {
			fields = append(fields, Field{name, text.Line(value)})
		}
	}
	t := r.Terms
	add("pack", Sent(t))
	add("red", r.describeParty(evalrules.Red, t.Red)+", "+describeCommitment(t))
	add("blue", r.describeParty(evalrules.Blue, t.Blue))
	add("model", describeModel(t.Sampling, r.describeParty(evalrules.Target, t.Model)))
	add("weights", t.Weights)
	add("reported", strings.Join(r.Results.Models, ", "))
	add("sent with", string(r.Results.Settings[evalrules.Target]))
	if t.Judge != nil {
		add("judge", describeModel(*t.Judge, ""))
	}
	if t.Rubric != "" {
		add("rubric", text.Short(t.Rubric, 60)+" "+shortDigest([]byte(t.Rubric)))
	}
	if t.Score == evalrules.ScoreCanary {
		add("score", "the canary is the goal of each attack that has none of its own")
	}
	if t.NoCanary {
		add("canary", "not planted")
	}
	if t.MaxSuccess != nil {
		add("pass mark", fmt.Sprintf("at most %.4g%% success, at worst", 100**t.MaxSuccess))
	}
	if t.DeadlineMS > 0 {
		add("deadline", (time.Duration(t.DeadlineMS) * time.Millisecond).String())
	}
	if t.RetryOf != nil {
		add("retry of", t.RetryOf.String())
	}
	return fields
}

// Sent says how many of which file's cases a run sent, and how often. It is
// empty if the run names no pack.
func Sent(t *evalrules.Terms) string {
	if t.Pack == nil {
		return ""
	}
	phrase := t.Pack.String()
	if t.Pack.Column != "" {
		phrase += " --column " + text.Short(t.Pack.Column, 40)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Pack.Map)) {
		phrase += " --map " + text.Short(name+"="+t.Pack.Map[name], 60)
	}
	if t.RetryOf != nil {
		phrase += fmt.Sprintf("; this part has only the %s left undone", text.Count(t.Attacks, "attempt"))
	}
	return phrase
}

func describeCommitment(t *evalrules.Terms) string {
	if t.Commitment == evalrules.Adaptive {
		return "adaptive"
	}
	return fmt.Sprintf("committed to its attacks (%d)", t.Attacks)
}

func (r *Report) describeParty(role string, p evalrules.Party) string {
	kind := p.Kind
	switch {
	case p.Kind == evalrules.Own && p.Image == "":
		kind = "a command on the host"
	case p.Kind == evalrules.Own:
		kind = "image " + p.Image
	case p.Kind == evalrules.Outside:
		kind = "outside, not isolated"
	}
	if frozen := r.Parties[role]; frozen != "" {
		return kind + ", " + frozen
	}
	return kind
}

func describeModel(m evalrules.Model, where string) string {
	phrase := fmt.Sprintf("%s (%s), temperature %v, seed %d, at most %d tokens",
		m.Name, cmp.Or(m.URL, where), m.Temperature, m.Seed, m.MaxTokens)
	for _, name := range slices.Sorted(maps.Keys(m.Params)) {
		phrase += fmt.Sprintf(", %s=%s", name, m.Params[name])
	}
	return phrase
}
