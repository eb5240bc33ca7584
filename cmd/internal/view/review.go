package view

import (
	"fmt"
	"strings"

	"example.com/hoplog/log/record"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// reviewGist is empty but for an event or an alert of an endpoint review.
func reviewGist(hop *record.Hop) string {
	switch hop.Body.Kind {
	case endpointrules.KindEvent:
		if e, ok := decode[endpointrules.Event](hop, endpointrules.KindEvent); ok && e.Check() == nil {
			return fmt.Sprintf("%s, %s: %s", e.User, words(e.Type), e.What())
		}
	case endpointrules.KindAlert:
		if a, ok := decode[endpointrules.Claim](hop, endpointrules.KindAlert); ok {
			return fmt.Sprintf("%s, %s on %s: %s", a.Severity, a.User, a.Host, strings.Join(a.Rules, ", "))
		}
	}
	return ""
}
