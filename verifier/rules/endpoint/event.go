package endpointrules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// MaxEvent bounds the text of one event, in bytes.
	MaxEvent = 64 << 10
	maxName  = 256
)

// The types of event.
const (
	Login        = "login"
	LinkClick    = "link_click"
	Download     = "download"
	ProcessStart = "process_start"
)

// Types lists the types of event, in the order that those of one instant take.
var Types = []string{Login, LinkClick, Download, ProcessStart}

// An Event is one thing that a user did on a host.
type Event struct {
	Time    time.Time `json:"time"`
	User    string    `json:"user"`
	Host    string    `json:"host"`
	Type    string    `json:"type"`
	URL     string    `json:"url,omitempty"`
	Path    string    `json:"path,omitempty"`
	Process string    `json:"process,omitempty"`
	Parent  string    `json:"parent,omitempty"`
	Command string    `json:"command,omitempty"`
	// Hidden is set, under /2, where hiding a secret took away something that the rules read.
	Hidden *Hidden `json:"hidden,omitzero"`
}

// Check says what keeps the rules from reading an event.
func (e *Event) Check() error {
	switch {
	case e.Time.Year() < 1970 || e.Time.Year() > 2200:
		return errors.New("the event needs a time between the years 1970 and 2200")
	case e.User == "":
		return errors.New("the event has no user")
	case e.Host == "":
		return errors.New("the event has no host")
	case len(e.User) > maxName || len(e.Host) > maxName:
		return fmt.Errorf("a user and a host have at most %d bytes each", maxName)
	case len(e.URL)+len(e.Path)+len(e.Process)+len(e.Parent)+len(e.Command) > MaxEvent:
		return fmt.Errorf("an event has at most %d KiB of text; shorten it", MaxEvent>>10)
	case !slices.Contains(Types, e.Type):
		return fmt.Errorf("the type is %.40q; it must be one of %s", e.Type, strings.Join(Types, ", "))
	case e.Type == LinkClick && e.URL == "":
		return errors.New("a link_click needs a url")
	case e.Type == Download && e.Path == "" && e.URL == "":
		return errors.New("a download needs a path or a url")
	case e.Type == ProcessStart && e.Process == "":
		return errors.New("a process_start needs a process")
	}
	return nil
}

// Compare orders events by time and then by all else, so that the same events
// have one order however they came.
func Compare(a, b *Event) int {
	if order := a.Time.Compare(b.Time); order != 0 {
		return order
	}
	return cmp.Or(
		slices.Index(Types, a.Type)-slices.Index(Types, b.Type),
		strings.Compare(a.User, b.User), strings.Compare(a.Host, b.Host),
		strings.Compare(a.URL, b.URL), strings.Compare(a.Path, b.Path),
		strings.Compare(a.Process, b.Process), strings.Compare(a.Parent, b.Parent),
		strings.Compare(a.Command, b.Command),
	)
}

// What says what the event touched. It holds the source's own text.
func (e *Event) What() string {
	switch {
	case e.Type == ProcessStart && e.Parent != "":
		return baseName(e.Parent) + " > " + cmp.Or(e.Command, e.Process)
	case e.Type == ProcessStart:
		return cmp.Or(e.Command, e.Process)
	case e.Type == Login:
		return e.Host
	}
	return cmp.Or(e.Path, e.URL)
}
