package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// A Step is a hop as a timeline shows it.
type Step struct {
	Seq      uint64    `json:"hop"`
	Time     time.Time `json:"time"`
	From     string    `json:"from"`
	To       string    `json:"to"`
	Kind     string    `json:"kind"`
	Decision string    `json:"decision,omitzero"`
	Ref      uint64    `json:"ref,omitzero"`
	Content  []Piece   `json:"content"`
	// Gist says in a few words what an agent's hop is. It is safe for a terminal.
	Gist string `json:"gist,omitzero"`
}

// A Piece is one named content of a hop.
type Piece struct {
	Name string `json:"name"`
	Form string `json:"form"` // inline, blob, withheld or hidden
	Size uint64 `json:"size"`
	Text string `json:"text,omitzero"` // of inline content, or its beginning; not always UTF-8
}

// NewStep copies a hop, with up to keep bytes of each inline content.
func NewStep(hop *record.Hop, keep int) Step {
	b := &hop.Body
	s := Step{hop.Leaf.Seq, b.Time, b.From, b.To, b.Kind, b.Decision, b.Ref, make([]Piece, len(b.Content)),
		text.Short(agentGist(hop), maxGist)}
	for i, c := range b.Content {
		o := hop.Openings[i]
		s.Content[i] = Piece{c.Name, "withheld", o.Size, string(o.Data[:min(len(o.Data), keep)])}
		switch {
		case o.Form == record.Inline:
			s.Content[i].Form = "inline"
		case o.Form == record.Blob:
			s.Content[i].Form = "blob"
		case c.Hidden():
			s.Content[i].Form = "hidden"
		}
	}
	return s
}

// Preview is how much of each content [Step.Line] can use.
const Preview = 256

// TimelineHeading goes above the lines of [Step.Line].
const TimelineHeading = "    hop  time (UTC)    from > to            kind       decision        content"

// Line returns the step on one line, for a terminal.
func (s *Step) Line() string {
	pieces := make([]string, len(s.Content))
	for i, p := range s.Content {
		if pieces[i] = p.Name; p.Form != "inline" {
			pieces[i] += " (" + p.Form + ")"
		} else if len(s.Content) == 1 {
			pieces[i] += ": " + p.Text
		}
	}
	return strings.TrimRight(fmt.Sprintf("%7d  %s  %-19s  %-9s  %-14s  %s", s.Seq, s.Time.UTC().Format("15:04:05.000"),
		s.From+" > "+s.To, s.Kind, s.Decision, cmp.Or(s.Gist, text.Short(strings.Join(pieces, ", "), 48))), " ")
}

// Print writes the step with all the content that it holds, for a terminal.
func (s *Step) Print(w io.Writer) {
	fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("hop %d at %s: %s > %s, %s %s",
		s.Seq, s.Time.UTC().Format(time.RFC3339Nano), s.From, s.To, s.Kind, s.Decision)))
	for _, p := range s.Content {
		if p.Form != "inline" {
			fmt.Fprintf(w, "  %s: %s\n", p.Name, p.Form)
			continue
		}
		// The bar keeps a party's text from passing for a line of ours.
		fmt.Fprintf(w, "  %s:\n  | %s\n", p.Name, strings.ReplaceAll(text.Block(p.Text), "\n", "\n  | "))
	}
}
