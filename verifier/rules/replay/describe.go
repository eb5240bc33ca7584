package replay

import (
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
)

// A Description says in a few words what a hop is. The terminal, the console, the
// graph and the report all show it. It is the bundle's own claim and may quote an
// attacker, so escape it.
type Description struct {
	// Action is the type of a decided action, such as "tool". It is empty for any other hop.
	Action string
	// Summary is what like hops have in common, such as "tool pay". Detail is what
	// tells them apart, such as the arguments.
	Summary, Detail string
	// Rule and Reason are the recorded grounds of the hop's decision.
	Rule, Reason string
	// Signer is the key that the hop names. Only the verifier can say whether it signed.
	Signer string
}

// Text returns the description on one line. It says "signed" only if the verifier checked the signature.
func (d Description) Text(signatureChecked bool) string {
	switch {
	case d.Signer != "" && signatureChecked:
		return "signed by " + record.KeyName(d.Signer)
	case d.Signer != "":
		return "unchecked, in the name of " + record.KeyName(d.Signer)
	}
	return strings.TrimSpace(d.Summary + " " + d.Detail)
}

// Peek reads what it can of a hop's JSON content, for display. Judging it is the replay's job.
func Peek[T any](hop *record.Hop, name string) (value T, ok bool) {
	data, err := hop.Content(name)
	return value, err == nil && json.Unmarshal(data, &value) == nil
}
