package agentrules

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// checkHidden checks a hop's hidden content against the places where markers
// stand. parts are the hop's request, or its reply's header.
func (a *Replay) checkHidden(hop *record.Hop, parts policy.Request) {
	found, exposed := a.terms.Policy.Markers(parts)
	if exposed {
		a.l.Fail(replay.Policy, "hop %d records in the clear a value that the policy hides", hop.Leaf.Seq)
	}
	if a.l.Version < replay.V2 {
		a.excuseByPolicy(hop, found)
	} else if hop.Body.Kind == KindRequest {
		a.Secrets.countAction(hop, parts)
	}
}

// excuseByPolicy excuses hidden content under /1 rules, which hide only what the policy names.
func (a *Replay) excuseByPolicy(hop *record.Hop, found map[record.Hash]bool) {
	p, seq := a.terms.Policy, hop.Leaf.Seq
	excused := true
	for i, c := range hop.Body.Content {
		byPattern, ok := found[c.Hash]
		opening := hop.Openings[i]
		switch {
		case !c.Hidden():
		case c.Name == HiddenReply && hop.Body.Kind != KindRequest && p.HidesContent():
		case !ok:
			excused = false
			a.l.Withheld(replay.Policy, "hop %d hides %s without the policy's word", seq, c.Name)
		case byPattern && opening.Form != record.Withheld && !p.MatchesPattern(opening.Data):
			a.l.Fail(replay.Policy, "hop %d hides %s from the rules, and no hidden pattern matches it", seq, c.Name)
		}
	}
	if excused {
		a.l.AllowHidden()
	}
}

// Secrets counts the values that a recorder hid as secrets. A verifier has no
// scanner and lacks the values, so it cannot tell whether they were secrets. It
// can only tell the reader how many there are, and where.
type Secrets struct {
	values map[record.Hash]bool
	// inActions counts the decided requests that hold a value which is not disclosed.
	inActions   uint64
	firstAction uint64
}

// valueName matches the name of one hidden value, as opposed to a whole reply or file.
var valueName = regexp.MustCompile(`^hidden\.[1-9][0-9]*$`)

// IsHiddenValue reports whether content is one hidden value.
func IsHiddenValue(c record.Commitment) bool { return c.Hidden() && valueName.MatchString(c.Name) }

// Count excuses the hidden values of a hop under /2 rules. It excuses nothing
// if the hop hides anything else, since no such rules hide a reply or a file whole.
func (s *Secrets) Count(l *replay.Ledger, hop *record.Hop) {
	if l.Version < replay.V2 {
		return
	}
	for _, c := range hop.Body.Content {
		if !c.Hidden() {
			continue
		}
		if !IsHiddenValue(c) {
			return
		}
		s.add(c.Hash)
	}
	l.AllowHidden()
}

func (s *Secrets) add(commitment record.Hash) {
	if s.values == nil {
		s.values = map[record.Hash]bool{}
	}
	s.values[commitment] = true
}

// countAction counts the markers in what rules read of a request. It goes by the markers
// and not by the hop's content, so that a recorder cannot keep one out of the count.
func (s *Secrets) countAction(hop *record.Hop, r policy.Request) {
	values := disclosedIn(hop)
	undisclosed := false
	for _, part := range [][]byte{[]byte(r.URL), r.Body} {
		for _, at := range policy.FindMarkers(part) {
			commitment := commitmentOf(part[at[0]:at[1]])
			s.add(commitment)
			_, ok := values[commitment]
			undisclosed = undisclosed || !ok
		}
	}
	if !undisclosed {
		return
	}
	if s.inActions == 0 {
		s.firstAction = hop.Leaf.Seq
	}
	s.inActions++
}

// commitmentOf returns the commitment in a marker.
func commitmentOf(marker []byte) (commitment record.Hash) {
	commitment.UnmarshalText(marker[bytes.IndexByte(marker, ':')+1:]) // a marker has only hex digits there
	return commitment
}

// Report says what the reader takes on trust.
func (s *Secrets) Report(l *replay.Ledger) {
	if len(s.values) > 0 {
		l.Pass(replay.Disclosure, "the recorder hid %s as secret; that a hidden value is no more than that rests on its word",
			text.Count(len(s.values), "value"))
	}
	if s.inActions > 0 {
		l.Pass(replay.Policy, "%s replayed with markers for hidden values, first in hop %d; "+
			"that the rules also allowed the real values rests on the recorder's word",
			text.Count(s.inActions, "action"), s.firstAction)
	}
}

// withDisclosed returns a request with the values that its hop discloses put
// back. It reports false if there are none.
func withDisclosed(hop *record.Hop, r *policy.Request) (*policy.Request, bool) {
	values := disclosedIn(hop)
	if len(values) == 0 {
		return r, false
	}
	restored := *r
	restored.URL = string(values.restore([]byte(r.URL), 0))
	restored.Body = values.restore(r.Body, 0)
	return &restored, true
}

// disclosed holds hidden values by commitment.
type disclosed map[record.Hash][]byte

func disclosedIn(hop *record.Hop) disclosed {
	values := disclosed{}
	for i, c := range hop.Body.Content {
		if opening := hop.Openings[i]; IsHiddenValue(c) && opening.Form == record.Inline {
			values[c.Hash] = opening.Data
		}
	}
	return values
}

// maxRestored bounds what a text may grow to, since a marker can stand many times for a long value.
const maxRestored = 2 * policy.MaxBody

// restore puts values back into a text. A value is kept with its escapes undone,
// so in JSON each string is read, restored and written again.
func (d disclosed) restore(data []byte, depth int) []byte {
	const maxDepth = 4
	markers := policy.FindMarkers(data)
	if len(markers) == 0 {
		return data
	}
	if kind := jsontext.Value(data).Kind(); (kind == '{' || kind == '[') && depth < maxDepth && jsontext.Value(data).IsValid() {
		return d.restoreJSON(data, depth)
	}
	var out []byte
	at := 0
	for _, marker := range markers {
		if value, ok := d.find(data[marker[0]:marker[1]]); ok && len(out)+len(value) < maxRestored {
			out = append(append(out, data[at:marker[0]]...), value...)
			at = marker[1]
		}
	}
	return append(out, data[at:]...)
}

func (d disclosed) restoreJSON(data []byte, depth int) []byte {
	var out []byte
	at := 0
	for dec := jsontext.NewDecoder(bytes.NewBuffer(data)); dec.PeekKind() != 0 && len(out) < maxRestored; {
		if dec.PeekKind() != '"' {
			dec.ReadToken()
			continue
		}
		literal, _ := dec.ReadValue()
		end := int(dec.InputOffset())
		out = append(out, data[at:end-len(literal)]...)
		at = end
		plain, _ := jsontext.AppendUnquote(nil, literal)
		if value, ok := d.find(plain); ok && bytes.HasPrefix(plain, []byte("hidden-json:")) {
			out = append(out, value...)
		} else {
			out, _ = jsontext.AppendQuote(out, d.restore(plain, depth+1))
		}
	}
	return append(out, data[at:]...)
}

// find returns the value for which a text is the marker.
func (d disclosed) find(marker []byte) ([]byte, bool) {
	if !policy.IsMarker(string(marker)) {
		return nil, false
	}
	value, ok := d[commitmentOf(marker)]
	return value, ok
}
