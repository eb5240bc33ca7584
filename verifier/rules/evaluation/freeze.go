package evalrules

import (
	"crypto/sha256"
	"fmt"
	"unique"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/canary"
	"example.com/hoplog/verifier/rules/replay"
)

// newScoring starts a replay from a freeze hop.
func newScoring(l *replay.Ledger, freeze *record.Hop, onCase func(Case)) *Scoring {
	s := &Scoring{
		Run: freeze.Leaf.Run, Version: l.Version, ledger: l, onCase: onCase,
		open: map[uint64]*attempt{}, frozen: map[string]record.Hash{}, usageKnown: true,
	}
	if err := s.readTerms(freeze); err != nil {
		s.needPublic(replay.Commitments, err)
		s.needPublic(replay.Results, err)
		return s
	}
	s.readSecrets(freeze)
	s.expectCountersignatures()
	s.tally = &Tally{results: &s.Results}
	if s.Version == replay.V1 {
		s.readPack1(freeze)
	} else {
		s.tally = NewTally(s.Terms, &s.Results)
		s.groups = NewGroups(s.Terms)
	}
	if pack := s.Terms.Pack; pack != nil {
		s.caseHashes = make([]record.Hash, pack.Distinct)
		s.summaries = make([]unique.Handle[summary], s.Terms.Attacks)
	}
	return s
}

func (s *Scoring) readTerms(freeze *record.Hop) error {
	terms := new(Terms)
	if err := freeze.Decode(ContentTerms, terms); err != nil {
		return err
	}
	check := terms.Check
	if s.Version == replay.V1 {
		check = terms.check1
	}
	if err := check(); err != nil {
		return fmt.Errorf("the frozen terms are not valid: %w", err)
	}
	if terms.Commitment == EachAttack {
		if err := s.readCommitments(freeze, terms.Attacks); err != nil {
			return err
		}
	}
	if terms.Pack != nil {
		_, name, _ := freeze.Find(ContentPackName)
		terms.Pack.Name = string(name.Data)
	}
	s.Terms = terms
	return nil
}

func (s *Scoring) readCommitments(freeze *record.Hop, n int) error {
	const size = len(record.Hash{})
	data, err := freeze.Content(ContentCommitments)
	if err != nil {
		return err
	}
	if len(data) != n*size {
		return fmt.Errorf("the frozen terms count %d attacks, but the commitments have %d bytes", n, len(data))
	}
	s.committed = make(map[record.Hash]int, n)
	s.taken = make([]bool, n)
	for i := range n {
		s.committed[record.Hash(data[i*size:])] = i
		if len(s.committed) != i+1 {
			return fmt.Errorf("the freeze repeats a commitment at index %d", i)
		}
	}
	return nil
}

// readSecrets reads the contents of the freeze that not every audience gets.
func (s *Scoring) readSecrets(freeze *record.Hop) {
	for _, role := range []string{Red, Blue, Target} {
		if party, _ := s.Terms.Party(role); party.Kind == Own {
			s.readConfiguration(freeze, role)
		}
	}
	for _, name := range []string{ContentDefence, Blue, Target} {
		if data, err := freeze.Content(name); err == nil {
			s.frozen[name] = sha256.Sum256(data)
		}
	}
	if secret, ok := s.content(freeze, ContentCanary); ok {
		s.secret = string(secret)
		if !canary.Valid(s.secret) {
			s.fail(replay.Results, freeze, "holds a canary that no answer could ever match")
		}
	}
	if s.Terms.Blue.Kind != BuiltIn {
		return
	}
	if data, ok := s.content(freeze, ContentDefence); ok {
		defence, err := DecodeDefence(data)
		if err != nil {
			s.fail(replay.Results, freeze, "holds a malformed defence: %v", err)
		}
		s.defence = defence
	}
}

// readConfiguration checks what the freeze holds of a party that is a program.
func (s *Scoring) readConfiguration(freeze *record.Hop, role string) {
	if _, _, frozen := freeze.Find(role); !frozen {
		s.fail(replay.Commitments, freeze, "does not commit to the configuration of %s", role)
		return
	}
	if data, ok := s.content(freeze, role); ok && !isConfiguration(data) {
		s.fail(replay.Results, freeze, "holds a malformed configuration of %s", role)
	}
}

// isConfiguration reports whether data is an object with no null member. No rule reads more of it.
func isConfiguration(data []byte) bool {
	var members map[string]jsontext.Value
	if record.DecodeJSON(data, &members) != nil {
		return false
	}
	for _, value := range members {
		if value.Kind() == 'n' {
			return false
		}
	}
	return true
}
