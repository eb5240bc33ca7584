package forest

import (
	"fmt"
	"math/bits"
	"strings"
	"time"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

const (
	maxFeatures = 6
	// recent is how soon an event must follow another for the two to be read together.
	recent = 5 * time.Minute
)

// An item is an event, with the same user's one before it on that host if that was recent.
type item struct {
	*endpointrules.Event
	index  int
	before *endpointrules.Event
}

func items(events []*endpointrules.Event) map[string][]item {
	byType, last := map[string][]item{}, map[[2]string]*endpointrules.Event{}
	for i, e := range events {
		seat := [2]string{strings.ToLower(e.User), strings.ToLower(e.Host)}
		it := item{e, i, last[seat]}
		if it.before != nil && e.Time.Sub(it.before.Time) > recent {
			it.before = nil
		}
		byType[e.Type], last[seat] = append(byType[e.Type], it), e
	}
	return byType
}

func extension(e *endpointrules.Event) string {
	last, _ := endpointrules.Extensions(e.File())
	return "." + last
}

func prelude(e item) string {
	switch {
	case e.before == nil:
		return "a pause"
	case e.before.Type == endpointrules.Download:
		return "a download of " + extension(e.before)
	}
	return "a " + e.before.Type
}

// A feature is higher the stranger an event is. It is either a size or a rarity.
type feature struct {
	says string // a format, for the value
	size func(item) int
	// value is rare among the events of the type, or of the type and user.
	value   func(item) string
	perUser bool
}

var (
	hours = [...]string{"00-03", "03-06", "06-09", "09-12", "12-15", "15-18", "18-21", "21-24"}

	hour   = feature{says: "the hours %s UTC", value: func(e item) string { return hours[e.Time.Hour()/3] }}
	host   = feature{says: "the host %s", value: func(e item) string { return strings.ToLower(e.Host) }, perUser: true}
	domain = feature{says: "the domain %s", value: func(e item) string { return endpointrules.ParseTarget(e.URL).Domain }}
)

var features = map[string][]feature{
	endpointrules.Login: {hour, host},
	endpointrules.LinkClick: {hour, domain,
		{says: "a domain of %d characters", size: func(e item) int { return len(endpointrules.ParseTarget(e.URL).Domain) }},
		{says: "a link of %d characters", size: func(e item) int { return len(e.URL) }},
	},
	endpointrules.Download: {hour, domain,
		{says: "the extension %s", value: func(e item) string { return extension(e.Event) }},
	},
	endpointrules.ProcessStart: {hour, host,
		{says: "the program %s", value: func(e item) string { return endpointrules.Program(e.Process) }},
		{says: "the launch %s", value: func(e item) string { return endpointrules.Program(e.Parent) + " > " + endpointrules.Program(e.Process) }},
		{says: "a launch after %s", value: prelude},
		{says: "a command of %d characters", size: func(e item) int { return len(e.Command) }},
	},
}

// A tally measures one feature of the events of one type.
type tally struct {
	feature
	counts map[[2]string]int // by user, if that matters, and value
	totals map[string]int
}

func (t *tally) key(e item) [2]string {
	if t.perUser {
		return [2]string{strings.ToLower(e.User), t.value(e)}
	}
	return [2]string{"", t.value(e)}
}

func newTally(f feature, events []item) *tally {
	t := &tally{f, map[[2]string]int{}, map[string]int{}}
	if f.value != nil {
		for _, e := range events {
			key := t.key(e)
			t.counts[key]++
			t.totals[key[0]]++
		}
	}
	return t
}

// measure is in doublings: of a size, or of how rare a value is.
func (t *tally) measure(e item) int8 {
	if t.size != nil {
		return int8(bits.Len(uint(t.size(e))))
	}
	key := t.key(e)
	return int8(bits.Len(uint(t.totals[key[0]] / t.counts[key])))
}

func (t *tally) explain(e item) string {
	if t.size != nil {
		return fmt.Sprintf(t.says, t.size(e))
	}
	key, whose := t.key(e), "the"
	if t.perUser {
		whose = "this user's"
	}
	value := fmt.Sprintf("%.80s", key[1])
	return fmt.Sprintf(t.says+", in %d of %s %d events of this type", value, t.counts[key], whose, t.totals[key[0]])
}
