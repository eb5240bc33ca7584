package vectors

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
)

// A mutation describes one change to a run.
type mutation struct {
	verb string // change, null, drop, repeat or swap
	// target is a kind of hop, then any field of its body or name of its content, then any path in that.
	target string
	detail string
}

func (m mutation) String() string { return m.verb + " " + m.target }

// A mutator makes one seeded change to the hops of a run.
type mutator struct {
	*rand.Rand
	hops []*record.Hop
	// words holds, by field of a body, the values that honest runs of these rules give it.
	words map[string][]string
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// other returns one of the values that is not the current one.
func other(r *rand.Rand, values []string, current string) string {
	others := slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == current })
	return pick(r, append(others, "unheard"))
}

func (m *mutator) mutate() mutation {
	at := m.IntN(len(m.hops))
	hop := m.hops[at]
	var done mutation
	switch choice := m.IntN(10); {
	case choice < 2:
		done = m.moveHop(at)
	case choice < 4 || len(hop.Openings) == 0:
		done = m.changeBody(hop)
	default:
		done = m.changeContent(hop)
	}
	done.detail = fmt.Sprintf("hop %d %s", at, done.detail)
	return done
}

// moveHop drops or repeats a hop, or swaps it with the one before.
func (m *mutator) moveHop(at int) mutation {
	hop := m.hops[at]
	switch choice := m.IntN(3); {
	case choice == 0 && hop.Leaf.Class != record.ClassTerminal:
		m.hops = slices.Delete(m.hops, at, at+1)
		if hop.Body.Kind == record.KindApproval {
			return mutation{verb: "drop", target: hop.Body.Kind + "=" + hop.Body.Decision}
		}
		return mutation{verb: "drop", target: hop.Body.Kind}
	case choice == 1 || at == 0:
		m.hops = slices.Insert(m.hops, at, forge.CopyHop(hop))
		return mutation{verb: "repeat", target: hop.Body.Kind}
	}
	before := m.hops[at-1]
	m.hops[at-1], m.hops[at] = hop, before
	hop.Body.Time, before.Body.Time = before.Body.Time, hop.Body.Time
	return mutation{verb: "swap", target: before.Body.Kind + "+" + hop.Body.Kind}
}

func bodyWords(b *record.Body) map[string]*string {
	return map[string]*string{"from": &b.From, "to": &b.To, "kind": &b.Kind, "decision": &b.Decision}
}

func (m *mutator) changeBody(hop *record.Hop) mutation {
	b := &hop.Body
	field := pick(m.Rand, []string{"from", "to", "kind", "decision", "decision", "ref", "time"})
	done := mutation{verb: "change", target: b.Kind + "." + field}
	switch field {
	case "ref":
		old := b.Ref
		b.Ref = m.Uint64N(hop.Leaf.Seq + 1)
		if b.Ref == old {
			b.Ref++
		}
		done.detail = fmt.Sprint("to ", b.Ref)
	case "time":
		// The open hop has no cosignature before it, so it can only be too late.
		shift := 24 * time.Hour
		if hop.Leaf.Class != record.ClassOpen && m.IntN(2) == 0 {
			shift = -shift
		}
		b.Time = b.Time.Add(shift)
	default:
		word := bodyWords(b)[field]
		*word = other(m.Rand, m.words[field], *word)
		done.detail = "to " + *word
		if field == "decision" {
			done.target += "=" + *word
		}
	}
	return done
}

func (m *mutator) changeContent(hop *record.Hop) mutation {
	i := m.IntN(len(hop.Openings))
	opening := &hop.Openings[i]
	done := mutation{verb: "change", target: hop.Body.Kind + "/" + hop.Body.Content[i].Name}
	if opening.Form != record.Inline || m.IntN(8) == 0 {
		hop.Body.Content = slices.Delete(hop.Body.Content, i, i+1)
		hop.Openings = slices.Delete(hop.Openings, i, i+1)
		done.verb = "drop"
		return done
	}
	var document any
	structured := bytes.HasPrefix(opening.Data, []byte("{")) || bytes.HasPrefix(opening.Data, []byte("["))
	if structured && json.Unmarshal(opening.Data, &document) == nil {
		var path string
		document, done.verb, path = m.changeJSON(document)
		done.target += path
		opening.Data = must(json.Marshal(document, json.Deterministic(true)))
	} else {
		opening.Data = []byte(m.changeText(string(opening.Data)))
	}
	opening.Size = uint64(len(opening.Data))
	hop.Body.Content[i].Hash = record.Commit(opening.Nonce, opening.Data)
	done.detail = fmt.Sprintf("to %.400s", opening.Data)
	return done
}

// changeJSON changes one part of a value. It returns the new value, what it did, and where.
func (m *mutator) changeJSON(value any) (changed any, verb, path string) {
	if m.IntN(12) == 0 && value != nil {
		return nil, "null", ""
	}
	switch v := value.(type) {
	case map[string]any:
		if len(v) == 0 {
			return map[string]any{"x": 1}, "change", ""
		}
		key := pick(m.Rand, slices.Sorted(maps.Keys(v)))
		if m.IntN(5) == 0 {
			delete(v, key)
			return v, "drop", "/" + key
		}
		v[key], verb, path = m.changeJSON(v[key])
		return v, verb, "/" + key + path
	case []any:
		if len(v) == 0 {
			return []any{pick(m.Rand, []any{"x", 1})}, "change", ""
		}
		i := m.IntN(len(v))
		switch m.IntN(6) {
		case 0:
			return slices.Delete(v, i, i+1), "drop", "/n"
		case 1:
			return slices.Insert(v, i, v[i]), "repeat", "/n"
		}
		v[i], verb, path = m.changeJSON(v[i])
		return v, verb, "/n" + path
	case bool:
		return !v, "change", ""
	case float64:
		return pick(m.Rand, []float64{v + 1, v - 1, -v - 1, 10*v + 5}), "change", ""
	case string:
		return m.changeText(v), "change", ""
	}
	return false, "change", ""
}

// changeText changes one character, or empties the text.
func (m *mutator) changeText(text string) string {
	if text == "" {
		return "x"
	}
	if m.IntN(4) == 0 {
		return ""
	}
	at := m.IntN(len(text))
	return strings.ToValidUTF8(text[:at]+other(m.Rand, []string{"0", "1", "a", "B"}, text[at:at+1])+text[at+1:], "?")
}
