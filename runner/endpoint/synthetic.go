package endpoint

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// SyntheticOptions describe a made-up office. The generator and the default rules have one
// author, so its figures say how the methods differ, and not how they would do in a real one.
type SyntheticOptions struct {
	Seed        uint64
	Users, Days int
	// Of every thousand user-days, about Attacks have an attack, and about
	// Oddities have something harmless that looks like one.
	Attacks, Oddities int
}

// A Day is one user's events on one day, in no order.
type Day struct {
	Events []*endpointrules.Event
	// Attack names the day's attack, if it has one, whose events are Events[Start:].
	Attack string
	Start  int
}

// Generate returns each user's days. The same options give the same events.
func Generate(o SyntheticOptions) []Day {
	random := rand.New(rand.NewPCG(o.Seed, 0))
	var days []Day
	for day := range o.Days {
		for user := range o.Users {
			a := &actor{
				Rand: random, user: fmt.Sprintf("user%04d", user), host: fmt.Sprintf("pc-%04d", user), developer: user%4 == 0,
				midnight: time.Date(2026, 3, 2+day, 0, 0, 0, 0, time.UTC),
			}
			a.work()
			if a.IntN(1000) < o.Oddities {
				a.at(8, 18)
				oddities[a.IntN(len(oddities))](a)
			}
			d := Day{Start: len(a.events)}
			if a.IntN(1000) < o.Attacks {
				attack := attacks[a.IntN(len(attacks))]
				a.at(8, 18)
				attack.play(a)
				d.Attack = attack.name
			}
			d.Events = a.events
			days = append(days, d)
		}
	}
	return days
}

// Events returns the events of all the days, in the order that a review needs.
func Events(days []Day) []*endpointrules.Event {
	var events []*endpointrules.Event
	for _, day := range days {
		events = append(events, day.Events...)
	}
	slices.SortFunc(events, endpointrules.Compare)
	return events
}

// An actor plays one user's day.
type actor struct {
	*rand.Rand
	user, host    string
	developer     bool
	midnight, now time.Time
	events        []*endpointrules.Event
}

// at moves the clock to some time between two hours.
func (a *actor) at(from, to int) {
	a.now = a.midnight.Add(time.Duration(from*3600+a.IntN((to-from)*3600)) * time.Second)
}

func (a *actor) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *actor) letters(from string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = from[a.IntN(len(from))]
	}
	return string(text)
}

// word returns a name that can be spoken.
func (a *actor) word() (word string) {
	for range 2 + a.IntN(4) {
		word += a.letters("bcdfghklmnprstvz", 1) + a.letters("aeiou", 1)
	}
	return word
}

// site returns a site that nobody else visits.
func (a *actor) site() string { return "https://" + a.word() + ".example" }

func (a *actor) base64() string {
	return a.letters("AAAABCEGHIQUYcgkw0489", 40+4*a.IntN(100))
}

func (a *actor) add(e endpointrules.Event) {
	a.now = a.now.Add(time.Duration(2+a.IntN(90)) * time.Second)
	e.Time = a.now
	e.User, e.Host = a.user, a.host
	a.events = append(a.events, &e)
}

func (a *actor) login() { a.add(endpointrules.Event{Type: endpointrules.Login}) }

func (a *actor) click(link string) {
	a.add(endpointrules.Event{Type: endpointrules.LinkClick, URL: link})
}

// download returns the file's path.
func (a *actor) download(site, name string) string {
	path := `C:\Users\` + a.user + `\Downloads\` + name
	a.add(endpointrules.Event{Type: endpointrules.Download, URL: site + "/" + name, Path: path})
	return path
}

// fetch follows a link and downloads from where it leads.
func (a *actor) fetch(site, name string) string {
	a.click(site + "/" + a.word())
	return a.download(site, name)
}

func (a *actor) start(parent, process, arguments string) {
	a.add(endpointrules.Event{Type: endpointrules.ProcessStart, Parent: parent, Process: process, Command: process + " " + arguments})
}
