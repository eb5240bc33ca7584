package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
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
	// Gist is the description on one line, safe for a terminal. [Labeller.Label] sets it.
	Gist        string             `json:"gist,omitzero"`
	Description replay.Description `json:"-"`
	// HeldBack names what kept a reply, or part of it, from the agent.
	HeldBack string `json:"held_back,omitzero"`
}

// A Piece is one named content of a hop.
type Piece struct {
	Name string `json:"name"`
	Form string `json:"form"` // inline, blob, withheld or hidden
	Size uint64 `json:"size"`
	Text string `json:"text,omitzero"` // of inline content, or its beginning; not always UTF-8
}

// NewStep copies a hop, with up to keep bytes of each inline content.
func NewStep(hop *record.Hop, description replay.Description, keep int) Step {
	b := &hop.Body
	s := Step{
		Seq: hop.Leaf.Seq, Time: b.Time, From: b.From, To: b.To, Kind: b.Kind, Decision: b.Decision, Ref: b.Ref,
		Content: make([]Piece, len(b.Content)), Description: description,
	}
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

// maxGist bounds a gist, in characters.
const maxGist = 100

// maxKinds is more kinds of hop than any honest run has.
const maxKinds = 64

// A Labeller sets the gist of each step of a timeline in turn, once the whole bundle has been read.
type Labeller struct {
	*Report
	last map[string]string // the latest gist of each kind of hop
}

// Labeller returns a labeller for the report's steps.
func (r *Report) Labeller() Labeller { return Labeller{r, map[string]string{}} }

// Label sets a step's Gist and HeldBack.
func (l Labeller) Label(s *Step) {
	gist := s.Description.Text(l.Signed(s.Seq))
	s.HeldBack = text.Line(l.HeldBack(s.Kind, s.Ref))
	switch {
	case s.Description.Action != "" && s.Description.Rule != "":
		gist = ruled(s.Description.Rule, gist)
	case s.Ref != 0:
		gist = strings.TrimSuffix(fmt.Sprintf("hop %d: %s", s.Ref, cmp.Or(s.HeldBack, gist)), ": ")
	}
	gist = text.Line(gist)
	s.Gist = Distinguish(gist, l.last[s.Kind], maxGist)
	if len(l.last) < maxKinds {
		l.last[s.Kind] = gist
	}
}

// decision returns the step's decision as a person should read it.
func (s *Step) decision() string {
	if s.HeldBack != "" {
		return HeldBack
	}
	return s.Decision
}

// Signed reports whether the verifier checked the signature of an approval or a release.
func (r *Report) Signed(hop uint64) bool {
	if r.Verification == nil {
		return false
	}
	_, checked := r.Verification.SignedBy[hop]
	return checked
}

// TimelineHeading goes above the lines of [Step.Line].
const TimelineHeading = "    hop  time (UTC)    from > to            kind       decision        content"

// Line returns the step on one line, for a terminal.
func (s *Step) Line() string {
	line := fmt.Sprintf("%7d  %s  %-19s  %-9s  %-14s  %s",
		s.Seq, s.Time.UTC().Format("15:04:05.000"), s.From+" > "+s.To, s.Kind, s.decision(), s.Gist)
	return strings.TrimRight(line, " ")
}

// Print writes the step with all the content that it holds, for a terminal.
func (s *Step) Print(w io.Writer) {
	fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("hop %d at %s: %s > %s, %s %s",
		s.Seq, s.Time.UTC().Format(time.RFC3339Nano), s.From, s.To, s.Kind, s.decision())))
	for _, p := range s.Content {
		if p.Form != "inline" {
			fmt.Fprintf(w, "  %s: %s\n", p.Name, p.Form)
			continue
		}
		fmt.Fprintf(w, "  %s:\n", p.Name)
		quote(w, p.Text)
	}
}
