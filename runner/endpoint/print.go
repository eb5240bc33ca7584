package endpoint

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/record/plain"
	"example.com/hoplog/runner/endpoint/rules"
	"example.com/hoplog/runner/report"
)

// How much a terminal gets. JSON has the rest.
const printedAlerts, printedEvents, printedOthers = 20, 8, 10

func init() { report.Register(rules.Name, func() report.Summary { return new(Summary) }) }

// A Summary gathers a review from its hops, for package report and the console.
type Summary struct{ replay *rules.Replay }

// Step takes each hop of a review. Faults are the verifier's to find.
func (s *Summary) Step(hop *record.Hop) {
	if s.replay != nil {
		s.replay.Step(hop)
	} else if hop.Body.Kind == record.KindFreeze {
		s.replay = rules.NewReplay(hop, func(string, error) {})
	}
}

// Review returns what the rules make of the hops so far, or why they cannot say.
func (s *Summary) Review() (*rules.Review, error) {
	if s.replay == nil {
		return new(rules.Review), nil
	}
	return &s.replay.Review, s.replay.Lost
}

// MarshalJSON returns the review, or else only why there is none: an empty list of alerts would mislead.
func (s *Summary) MarshalJSON() ([]byte, error) {
	review, err := s.Review()
	if err != nil {
		return json.Marshal(map[string]string{"error": plain.Line(err.Error())})
	}
	return json.Marshal(review, jsontext.AllowInvalidUTF8(true))
}

// Print writes the review for a terminal.
func (s *Summary) Print(w io.Writer) {
	review, err := s.Review()
	if err != nil {
		fmt.Fprintf(w, "The alerts cannot be recomputed: %s\n", plain.Short(err.Error(), 300))
		return
	}
	PrintFindings(w, review)
	PrintIsolations(w, review)
}

// Count says how many events and alerts a review has.
func Count(r *rules.Review) string {
	if len(r.Alerts) == 0 {
		return fmt.Sprintf("Events: %d. No alerts.", r.Events)
	}
	by := map[rules.Severity]int{}
	for _, a := range r.Alerts {
		by[a.Severity]++
	}
	return fmt.Sprintf("Events: %d. Alerts: %d HIGH, %d MEDIUM, %d LOW.", r.Events, by[rules.High], by[rules.Medium], by[rules.Low])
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
func PrintFindings(w io.Writer, r *rules.Review) {
	fmt.Fprintln(w, Count(r))
	some(w, r.Alerts, printedAlerts, "\n", func(a *rules.Alert) { printAlert(w, a) })
	if len(r.Links) > 0 {
		fmt.Fprintln(w, "\nLinks:")
	}
	some(w, r.Links, printedOthers, "  ", func(link rules.Link) { printLink(w, link) })
	if r.Advice == nil {
		return
	}
	fmt.Fprintf(w, "\nAdvice from the isolation forest, seed %d, which raises no alert. Unusual events: %d.\n", r.Advice.Seed, r.Advice.Flagged)
	some(w, r.Advice.Odd, printedOthers, "  ", func(o rules.Oddity) {
		fmt.Fprintf(w, "  %.2f  hop %d  %s  %s  %s\n        %s\n", o.Score, o.Event.Hop, plain.Short(o.Event.User, 40),
			plain.Short(o.Event.Type, 16), plain.Short(o.Event.What(), 70), plain.Short(strings.Join(o.Reasons, "; "), 240))
	})
}

func printAlert(w io.Writer, a *rules.Alert) {
	fmt.Fprintf(w, "\n%s  %s on %s, from %s UTC\n  rules: %s\n", a.Severity, plain.Short(a.User, 60), plain.Short(a.Host, 60),
		a.Events[0].Time.UTC().Format(time.DateTime), plain.Line(strings.Join(a.Rules, ", ")))
	some(w, a.Events, printedEvents, "  ", func(e rules.Sighting) {
		fmt.Fprintf(w, "  hop %d  %s  %s  %s\n", e.Hop, e.Time.UTC().Format(time.TimeOnly), e.Type, plain.Short(e.What(), 100))
		for _, f := range a.EndingAt(e.Hop) {
			fmt.Fprintf(w, "      %s: %s\n", plain.Line(f.Rule), plain.Short(f.Why, 200))
		}
	})
}

func printLink(w io.Writer, link rules.Link) {
	fmt.Fprintf(w, "  %s\n", plain.Line(link.String()))
	if link.Title != "" || link.Excerpt != "" {
		fmt.Fprintf(w, "      the page: %s | %s\n", plain.Short(link.Title, 60), plain.Short(link.Excerpt, 100))
	}
	for _, m := range link.Mentions[:min(len(link.Mentions), maxMentions)] {
		fmt.Fprintf(w, "      mentioned: %s | %s\n", plain.Short(m.Title, 60), plain.Short(m.URL, 100))
	}
}

// PrintIsolations writes what became of each account with a severe alert.
func PrintIsolations(w io.Writer, r *rules.Review) {
	if len(r.Isolations) > 0 {
		fmt.Fprintln(w, "\nAccount isolation, which is simulated and changes no account:")
	}
	some(w, r.Isolations, rules.MaxIsolations, "  ", func(i *rules.Isolation) {
		line := plain.Short(i.User, 60) + ": " + i.Status
		if i.Why != "" {
			line += " (" + plain.Short(i.Why, 200) + ")"
		}
		fmt.Fprintf(w, "  %s\n", line)
	})
}
