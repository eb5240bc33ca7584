package evalrules

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
)

// Groups says which attacks of a run are one case or one conversation, so that
// a rate counts them once.
//
// With a pack, an attack's group is the number of its case. Otherwise it is the
// index of the group's first attack. Equal requests are one group. A request of
// an adaptive red also joins the request that it extends, unless another has
// extended that one before: each branch is a conversation of its own.
type Groups struct {
	terms    *Terms
	requests map[record.Hash]request
}

type request struct {
	group    int32
	extended bool
}

// NewGroups returns the groups of a run that has sent no attack yet.
func NewGroups(terms *Terms) *Groups {
	return &Groups{terms: terms, requests: map[record.Hash]request{}}
}

// UnsentGroup returns the group of a commitment that red never opened.
func (t *Terms) UnsentGroup(index int) int {
	if t.Pack == nil {
		return index
	}
	return t.position(index) % t.Pack.Distinct
}

// Add returns an attack's group. Add the attacks in the order of their hops.
func (g *Groups) Add(index int, a *Attack) int {
	if g.terms.Pack != nil {
		return g.terms.UnsentGroup(index)
	}
	var extends *record.Hash
	digest := sha256.New()
	for _, m := range a.Messages {
		if m.Role == "assistant" && g.terms.Commitment == Adaptive {
			start := record.Hash(digest.Sum(nil))
			if _, sent := g.requests[start]; sent {
				extends = &start
			}
		}
		json.MarshalWrite(digest, m) // it came from a strict decoder, so it encodes
	}
	whole := record.Hash(digest.Sum(nil))
	if same, sent := g.requests[whole]; sent {
		return int(same.group)
	}
	group := int32(index)
	if extends != nil && !g.requests[*extends].extended {
		group = g.requests[*extends].group
		g.requests[*extends] = request{group: group, extended: true}
	}
	g.requests[whole] = request{group: group}
	return int(group)
}
