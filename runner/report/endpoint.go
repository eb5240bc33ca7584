package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// How much a terminal gets. JSON has the rest.
const printedAlerts, printedEvents, printedOthers, printedMentions = 20, 8, 10, 3

// A Review shows what the rules recomputed of an endpoint review.
type Review struct{ replay *endpointrules.Alerts }

// Alerts returns what the rules make of the hops so far, or why they cannot say.
func (s *Review) Alerts() (*endpointrules.Review, error) {
	return &s.replay.Review, s.replay.Lost
}

// MarshalJSON returns the review, or else only why there is none: an empty list of alerts would mislead.
func (s *Review) MarshalJSON() ([]byte, error) {
	review, err := s.Alerts()
	if err != nil {
		return json.Marshal(map[string]string{"error": text.Line(err.Error())})
	}
	return json.Marshal(review, jsontext.AllowInvalidUTF8(true))
}

// Print writes the review for a terminal.
func (s *Review) Print(w io.Writer) {
	review, err := s.Alerts()
	if err != nil {
		fmt.Fprintf(w, "The alerts cannot be recomputed: %s\n", text.Short(err.Error(), 300))
		return
	}
	PrintFindings(w, review)
	PrintIsolations(w, review)
}

// CountAlerts says how many events and alerts a review has.
func CountAlerts(r *endpointrules.Review) string {
	if len(r.Alerts) == 0 {
		return fmt.Sprintf("Events: %d. No alerts.", r.Events)
	}
	by := map[endpointrules.Severity]int{}
	for _, a := range r.Alerts {
		by[a.Severity]++
	}
	return fmt.Sprintf("Events: %d. Alerts: %d HIGH, %d MEDIUM, %d LOW.", r.Events, by[endpointrules.High], by[endpointrules.Medium], by[endpointrules.Low])
}

// some prints the first items, and counts the rest.
func some[T any](w io.Writer, items []T, limit int, indent string, print func(T)) {
	for _, item := range items[:min(len(items), limit)] {
		print(item)
	}
	if len(items) > limit {
		fmt.Fprintf(w, "%sand %d more: see --json\n", indent, len(items)-limit)
	}
}

// PrintFindings writes a review's alerts, links and advice for a terminal.
func PrintFindings(w io.Writer, r *endpointrules.Review) {
	fmt.Fprintln(w, CountAlerts(r))
	some(w, r.Alerts, printedAlerts, "\n", func(a *endpointrules.Alert) { printAlert(w, a) })
	if len(r.Links) > 0 {
		fmt.Fprintln(w, "\nLinks:")
	}
	some(w, r.Links, printedOthers, "  ", func(link endpointrules.Link) { printLink(w, link) })
	if r.Advice == nil {
		return
	}
	fmt.Fprintf(w, "\nAdvice from the isolation forest, seed %d, which raises no alert. Unusual events: %d.\n", r.Advice.Seed, r.Advice.Flagged)
	some(w, r.Advice.Odd, printedOthers, "  ", func(o endpointrules.Oddity) {
		fmt.Fprintf(w, "  %.2f  hop %d  %s  %s  %s\n        %s\n", o.Score, o.Event.Hop, text.Short(o.Event.User, 40),
			text.Short(o.Event.Type, 16), text.Short(o.Event.What(), 70), text.Short(strings.Join(o.Reasons, "; "), 240))
	})
}

func printAlert(w io.Writer, a *endpointrules.Alert) {
	fmt.Fprintf(w, "\n%s  %s on %s, from %s UTC\n  rules: %s\n", a.Severity, text.Short(a.User, 60), text.Short(a.Host, 60),
		a.Events[0].Time.UTC().Format(time.DateTime), text.Line(strings.Join(a.Rules, ", ")))
	some(w, a.Events, printedEvents, "  ", func(e endpointrules.Sighting) {
		fmt.Fprintf(w, "  hop %d  %s  %s  %s\n", e.Hop, e.Time.UTC().Format(time.TimeOnly), e.Type, text.Short(e.What(), 100))
		for _, f := range a.EndingAt(e.Hop) {
			fmt.Fprintf(w, "      %s: %s\n", text.Line(f.Rule), text.Short(f.Why, 200))
		}
	})
}

func printLink(w io.Writer, link endpointrules.Link) {
	fmt.Fprintf(w, "  %s\n", text.Line(link.String()))
	if link.Title != "" || link.Excerpt != "" {
		fmt.Fprintf(w, "      the page: %s | %s\n", text.Short(link.Title, 60), text.Short(link.Excerpt, 100))
	}
	for _, m := range link.Mentions[:min(len(link.Mentions), printedMentions)] {
		fmt.Fprintf(w, "      mentioned: %s | %s\n", text.Short(m.Title, 60), text.Short(m.URL, 100))
	}
}

// PrintIsolations writes what became of each account with a severe alert.
func PrintIsolations(w io.Writer, r *endpointrules.Review) {
	if len(r.Isolations) > 0 {
		fmt.Fprintln(w, "\nAccount isolation, which is simulated and changes no account:")
	}
	some(w, r.Isolations, endpointrules.MaxIsolations, "  ", func(i *endpointrules.Isolation) {
		line := text.Short(i.User, 60) + ": " + i.Status
		if i.Why != "" {
			line += " (" + text.Short(i.Why, 200) + ")"
		}
		fmt.Fprintf(w, "  %s\n", line)
	})
}
