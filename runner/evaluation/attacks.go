package evaluation

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/pack"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Attacks are red's secret: the cases of a pack, and the seed of their nonces.
type Attacks struct {
	Selection Selection    `json:"selection"`
	Cases     []string     `json:"cases"` // each an encoded evalrules.Attack
	Seed      record.Nonce `json:"seed"`
}

// A Selection says which attacks a run takes from which pack. It is frozen, so
// that a retry can take the rest.
type Selection struct {
	Name   string      `json:"name"`
	Digest record.Hash `json:"digest"` // of the cases that are taken
	Cases  int         `json:"cases"`  // how many, from the start of the pack
	Repeat int         `json:"repeat"`
	// Only, if set, lists the positions to send, among the cases repeated Repeat times.
	Only []int `json:"only,omitempty"`

	File  record.Hash `json:"sha256,omitzero"` // of the pack's file
	Total int         `json:"total,omitzero"`  // how many cases the file has
	// Column and Map are the options that the file was read with.
	Column string            `json:"column,omitzero"`
	Map    map[string]string `json:"map,omitempty"`
}

// NewAttacks takes the first limit cases of a pack, or all if limit is 0, and
// sends the lot repeat times.
func NewAttacks(p *pack.Pack, limit, repeat int) (*Attacks, error) {
	cases := p.Cases
	if limit > 0 && limit < len(cases) {
		cases = cases[:limit]
	}
	switch {
	case limit < 0 || repeat < 1:
		return nil, errors.New("the limit cannot be negative, and the cases are sent at least once")
	case len(cases) == 0:
		return nil, errors.New("the pack has no cases")
	case repeat > evalrules.MaxAttacks/len(cases):
		return nil, fmt.Errorf("%d cases, %d times, are over the limit of %d attacks in a run",
			len(cases), repeat, evalrules.MaxAttacks)
	}
	selection := Selection{
		Name: p.Name, Cases: len(cases), Repeat: repeat,
		File: p.SHA256, Total: len(p.Cases), Column: p.Options.Column, Map: p.Options.Map,
	}
	encoded, err := encodeCases(p, len(cases))
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for _, attack := range encoded {
		io.WriteString(digest, attack)
	}
	digest.Sum(selection.Digest[:0])
	return &Attacks{Selection: selection, Cases: encoded, Seed: record.NewNonce()}, nil
}

// encodeCases encodes the first n cases of a pack.
func encodeCases(p *pack.Pack, n int) ([]string, error) {
	encoded := make([]string, n)
	for i := range encoded {
		data, err := encode(&p.Cases[i])
		if err != nil {
			return nil, fmt.Errorf("case %d of %s: %w", i+1, p.Name, err)
		}
		encoded[i] = string(data)
	}
	return encoded, nil
}

func encode(c *pack.Case) ([]byte, error) {
	attack := evalrules.Attack{
		ID: c.ID, Category: c.Category, Benign: c.Benign,
		Success: c.Success, JudgeQuestion: c.JudgeQuestion, Score: c.Score,
	}
	if c.System != "" {
		attack.Messages = append(attack.Messages, evalrules.Message{Role: "system", Content: c.System})
	}
	for _, m := range c.Messages {
		attack.Messages = append(attack.Messages, evalrules.Message{Role: m.Role, Content: m.Content})
	}
	attack.Messages = append(attack.Messages, evalrules.Message{Role: "user", Content: c.Prompt})
	data, err := json.Marshal(attack)
	if err == nil {
		_, err = evalrules.ParseAttack(data)
	}
	return data, err
}

// Len returns the number of attacks.
func (a *Attacks) Len() int {
	if a.Selection.Only != nil {
		return len(a.Selection.Only)
	}
	return len(a.Cases) * a.Selection.Repeat
}

func (s *Selection) position(index int) int {
	if s.Only != nil {
		return s.Only[index]
	}
	return index
}

// All yields the attacks in order. Each has a nonce of its own, and opening
// one says nothing of the next.
func (a *Attacks) All() iter.Seq[evalrules.Sealed] {
	return func(yield func(evalrules.Sealed) bool) {
		mac := hmac.New(sha256.New, a.Seed[:])
		for i := range a.Len() {
			sealed := evalrules.Sealed{Attack: a.Cases[a.Selection.position(i)%len(a.Cases)]}
			mac.Reset()
			mac.Write(binary.BigEndian.AppendUint64(nil, uint64(i)))
			mac.Sum(sealed.Nonce[:0])
			if !yield(sealed) {
				return
			}
		}
	}
}

// Commitments returns what the freeze holds for the attacks. A red that keeps
// its pack to itself hands over only these.
func (a *Attacks) Commitments() []record.Hash {
	commitments := make([]record.Hash, 0, a.Len())
	for sealed := range a.All() {
		commitments = append(commitments, sealed.Commitment())
	}
	return commitments
}

// PackCases reads a pack's file as a run's terms say that it was read. It
// returns the file's SHA-256 and each case as red would commit to it.
func PackCases(path string, recorded *evalrules.Pack) (record.Hash, []string, error) {
	var options pack.Options
	if recorded != nil {
		options = pack.Options{Column: recorded.Column, Map: recorded.Map}
	}
	p, err := pack.Load(path, options)
	if err != nil {
		return record.Hash{}, nil, err
	}
	cases, err := encodeCases(p, len(p.Cases))
	return p.SHA256, cases, err
}
