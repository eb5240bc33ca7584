package endpointrules

import (
	"fmt"
	"strings"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// Describe says what a hop of a review is.
func Describe(hop *record.Hop, version replay.Version) (d replay.Description) {
	switch hop.Body.Kind {
	case KindEvent:
		if e, ok := replay.Peek[Event](hop, KindEvent); ok && e.Check() == nil {
			d.Summary = fmt.Sprintf("%s, %s: %s", e.User, strings.ReplaceAll(e.Type, "_", " "), e.What())
		}
	case KindAlert:
		if a, ok := replay.Peek[Claim](hop, KindAlert); ok {
			d.Summary = fmt.Sprintf("%s, %s on %s: %s", a.Severity, a.User, a.Host, strings.Join(a.Rules, ", "))
		}
	default:
		d = agentrules.Describe(hop, version)
	}
	return d
}
