package endpoint

import (
	"slices"
	"strings"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// hiddenValues holds the values behind the markers of each event that has any.
type hiddenValues map[*endpointrules.Event][]journal.Content

// hideEvents returns the events as they are recorded, in order, with the secrets in
// their commands and links hidden. It leaves the events that it is given unchanged.
func hideEvents(hider *secrets.Hider, engine *endpointrules.Engine,
	events []*endpointrules.Event) ([]*endpointrules.Event, hiddenValues) {
	for _, e := range events {
		hider.Learn(e.URL)
		hider.Learn(e.Command)
	}
	recorded := slices.Clone(events)
	hidden := hiddenValues{}
	files := map[string]bool{}
	for i, real := range events {
		if file := real.File(); file != "" {
			files[file] = true
		}
		hop := hider.NewHop()
		link, command := hideLink(hop, real), hop.String(real.Command)
		if link == real.URL && command == real.Command {
			continue
		}
		e := *real
		e.URL, e.Command = link, command
		if e.Check() != nil {
			// Markers have made it too long, so one marker stands for all that a text holds.
			e.Command = hop.Whole(real.Command)
			if path, query, ok := strings.Cut(link, "?"); ok {
				e.URL = path + "?" + hop.Whole(query)
			}
		}
		e.Hidden = engine.Lost(real, &e, func(file string) bool { return files[file] })
		recorded[i] = &e
		hidden[&e] = hop.Content()
	}
	if len(hidden) > 0 {
		// Events of one instant are ordered by their text, which has changed.
		slices.SortStableFunc(recorded, endpointrules.Compare)
	}
	return recorded, hidden
}

// hideLink never hides a link's host, nor the name of a downloaded file: the rules read those.
func hideLink(hop *secrets.Hop, real *endpointrules.Event) string {
	e := *real
	e.URL = hop.String(real.URL)
	if e.URL == real.URL || domain(e.URL) == domain(real.URL) && e.File() == real.File() {
		return e.URL
	}
	end := strings.IndexAny(real.URL+"?", "?#")
	address := real.URL[:end]
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		if hidden := hop.String(address[:at+1]) + address[at+1:]; domain(hidden) == domain(address) {
			address = hidden
		}
	}
	return address + hop.String(real.URL[end:])
}

func domain(link string) string { return endpointrules.ParseTarget(link).Domain }
