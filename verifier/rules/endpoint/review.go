package endpointrules

import (
	"fmt"
	"strings"
	"time"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
)

const (
	// MaxIsolations bounds the accounts that one review asks about. They all wait at once.
	MaxIsolations = 64
	// shownEvents bounds the events in the request that an analyst signs.
	shownEvents = 8

	// Simulated is the whole result of an isolation.
	Simulated = `{"simulated":true,"detail":"no account was changed"}`
)

// A Review is what a run found and did. Its alerts and the requests for
// isolation follow from the events. Links and advice are the recorder's word.
type Review struct {
	Events     uint64       `json:"events"`
	Alerts     []*Alert     `json:"alerts"`
	Isolations []*Isolation `json:"isolations"`
	Links      []Link       `json:"links"`
	Advice     *Advice      `json:"advice,omitzero"`
}

// What became of an isolation, or of the wish to know more of a link.
const (
	NotAsked = "not asked"
	Waiting  = "waiting"
	Refused  = "not approved"
	Approved = "approved"
	Isolated = "isolated (simulated)"
	Asked    = "asked"
)

// An Isolation is what became of an account with a severe alert.
type Isolation struct {
	User   string `json:"user"`
	Status string `json:"status"`
	Why    string `json:"why,omitzero"`
	Alert  *Alert `json:"-"` // the first that calls for it
}

// Isolations returns one isolation for each account with an alert of at least
// that severity, none of them asked yet, and those that an analyst must be asked about.
func Isolations(alerts []*Alert, least Severity, approvers int) (all, due []*Isolation) {
	all = []*Isolation{}
	seen := map[string]bool{}
	for _, a := range alerts {
		account := text.Lower(a.User)
		if a.Severity.Rank() < least.Rank() || seen[account] {
			continue
		}
		i := &Isolation{User: a.User, Status: NotAsked, Alert: a}
		seen[account] = true
		all = append(all, i)
		switch {
		case approvers == 0:
			i.Why = "no approver was named"
		case len(due) == MaxIsolations:
			i.Why = "the review has asked about as many accounts as it may"
		default:
			due = append(due, i)
		}
	}
	return all, due
}

// Request returns the call that an analyst reads and signs.
func (i *Isolation) Request() (policy.Request, error) {
	a := i.Alert
	var events []string
	for _, e := range a.Events[:min(len(a.Events), shownEvents)] {
		line := fmt.Sprintf("hop %d %s %s", e.Hop, e.Time.UTC().Format(time.RFC3339), e.Type)
		for _, field := range [][2]string{
			{"url", e.URL}, {"path", e.Path}, {"process", e.Process}, {"parent", e.Parent}, {"command", e.Command},
		} {
			if field[1] != "" {
				line += " " + field[0] + "=" + field[1]
			}
		}
		events = append(events, line)
	}
	return policy.ToolCall(ToolIsolate, struct {
		User      string   `json:"user"`
		Simulated bool     `json:"simulated"`
		Severity  Severity `json:"severity"`
		Host      string   `json:"host"`
		Rules     string   `json:"rules"`
		Count     int      `json:"event_count"`
		Events    []string `json:"events"`
	}{a.User, true, a.Severity, a.Host, strings.Join(a.Rules, ", "), len(a.Events), events})
}

// A Link is what a hosted service said of a link in an alert.
type Link struct {
	URL    string `json:"url"`          // without credentials, query or fragment
	Status string `json:"status"`       // Asked or NotAsked
	Why    string `json:"why,omitzero"` // it was not asked, or the answer is not whole

	Title    string    `json:"title,omitzero"`
	FinalURL string    `json:"final_url,omitzero"`
	Excerpt  string    `json:"excerpt,omitzero"`
	Mentions []Mention `json:"mentions,omitempty"`
}

// String says whether the link was asked about. It is defanged, since terminals make links of URLs.
func (l Link) String() string {
	line := fmt.Sprintf("%.100s: %.20s", strings.Replace(l.URL, "http", "hxxp", 1), l.Status)
	if l.Why != "" {
		line += fmt.Sprintf(" (%.300s)", l.Why)
	}
	return line
}

// A Mention is a page that a search for a link's domain found.
type Mention struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// Advice is what the isolation forest found unusual. No rule reads it.
type Advice struct {
	Seed    uint64   `json:"seed"`
	Flagged int      `json:"flagged"` // which may be more than are listed
	Odd     []Oddity `json:"odd"`     // the highest score first
}

// An Oddity is an event unlike the others of its type.
type Oddity struct {
	Event   Sighting `json:"event"`
	Score   float64  `json:"score"` // from 0 to 1; about 0.5 and less is ordinary
	Reasons []string `json:"reasons"`
}
