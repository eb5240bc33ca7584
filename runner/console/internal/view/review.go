package view

import (
	"fmt"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/endpoint/rules"
)

// reviewGist is empty but for an event or an alert of an endpoint review.
func reviewGist(hop *record.Hop) string {
	switch hop.Body.Kind {
	case rules.KindEvent:
		if e, ok := decode[rules.Event](hop, rules.KindEvent); ok && e.Check() == nil {
			return fmt.Sprintf("%s, %s: %s", e.User, words(e.Type), e.What())
		}
	case rules.KindAlert:
		if a, ok := decode[rules.Claim](hop, rules.KindAlert); ok {
			return fmt.Sprintf("%s, %s on %s: %s", a.Severity, a.User, a.Host, strings.Join(a.Rules, ", "))
		}
	}
	return ""
}
