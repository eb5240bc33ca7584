package evalrules

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

// This file binds the pack that a freeze names to the attacks that red opened.
// That takes content which the public does not get, so it is charged to results.

// checkPositions reports whether a run of so many attacks takes what it says from its pack.
func checkPositions(p *Pack, only []int, attacks int) error {
	total := p.Distinct * p.Repeat
	for i, position := range only {
		if position < 0 || position >= total || i > 0 && position <= only[i-1] {
			return errors.New("the attacks that it resumes are not in the pack, in order and each once")
		}
	}
	if len(only) > 0 {
		total = len(only)
	}
	if total != attacks {
		return fmt.Errorf("it names %s of a pack, and commits to %d", text.Count(total, "attack"), attacks)
	}
	return nil
}

// readPack1 reads the content in which evaluation/1 names its pack, if it has one.
func (s *Scoring) readPack1(freeze *record.Hop) {
	if _, _, ok := freeze.Find(ContentPack); !ok {
		return
	}
	data, ok := s.content(freeze, ContentPack)
	if !ok {
		return
	}
	var selection struct {
		Name   string      `json:"name"`
		Digest record.Hash `json:"digest"`
		Cases  int         `json:"cases"`
		Repeat int         `json:"repeat"`
		Only   []int       `json:"only,omitempty"`
	}
	err := record.DecodeJSON(data, &selection)
	terms := *s.Terms
	terms.Pack = &Pack{Name: selection.Name, Distinct: selection.Cases, Repeat: selection.Repeat}
	terms.Only = selection.Only
	if err == nil {
		err = terms.checkPack()
	}
	if err != nil {
		s.fail(replay.Results, freeze, "has a pack that is not valid: %v", err)
		return
	}
	s.Terms = &terms
	if len(terms.Only) == 0 {
		s.digest1 = &orderedDigest{want: selection.Digest, hash: sha256.New(), early: map[int][]byte{}}
	}
}

// openCase notes the bytes with which red opened one of the pack's cases.
func (s *Scoring) openCase(hop *record.Hop, number int, data []byte) {
	sum := record.Hash(sha256.Sum256(data))
	switch s.caseHashes[number] {
	case sum:
	case record.Hash{}:
		s.caseHashes[number] = sum
		if s.digest1 != nil {
			s.digest1.add(number, data)
		}
	default:
		s.fail(replay.Results, hop, "repeats case %d of the pack with other bytes", number+1)
	}
}

// checkCases holds the cases that red opened to the frozen digest, if it opened them all.
func (s *Scoring) checkCases() {
	var err error
	if s.Version == replay.V2 {
		err = checkHashes(s.Terms.Pack, s.caseHashes)
	} else if s.digest1 != nil && s.digest1.next == len(s.caseHashes) {
		err = s.digest1.check()
	} else if s.digest1 != nil && s.digest1.overflowed {
		s.ledger.Weak(replay.Results, "the attacks came too far out of order to check them against the pack's digest")
	}
	s.ledger.Holds(replay.Results, err)
}

var errOtherCases = errors.New("the attacks are not the cases of the pack that the freeze names")

func checkHashes(p *Pack, hashes []record.Hash) error {
	seen := make(map[record.Hash]bool, len(hashes))
	for _, sum := range hashes {
		if seen[sum] && sum != (record.Hash{}) {
			return errors.New("two of the pack's distinct cases are the same attack")
		}
		seen[sum] = true
	}
	if !seen[record.Hash{}] && digestHashes(hashes) != p.Digest {
		return errOtherCases
	}
	return nil
}

// maxEarly bounds the cases that wait for an earlier one, in bytes.
const maxEarly = 32 << 20

// An orderedDigest hashes cases in the pack's order, as evaluation/1 does, in
// whichever order they arrive.
type orderedDigest struct {
	want       record.Hash
	hash       hash.Hash
	next       int
	early      map[int][]byte
	earlySize  int
	overflowed bool
}

func (d *orderedDigest) add(number int, data []byte) {
	if number != d.next {
		d.overflowed = d.overflowed || d.earlySize+len(data) > maxEarly
		if !d.overflowed {
			d.early[number] = slices.Clone(data)
			d.earlySize += len(data)
		}
		return
	}
	for data != nil {
		d.hash.Write(data)
		d.next++
		data = d.early[d.next]
		d.earlySize -= len(data)
		delete(d.early, d.next)
	}
}

func (d *orderedDigest) check() error {
	if record.Hash(d.hash.Sum(nil)) != d.want {
		return errOtherCases
	}
	return nil
}

// MatchesPack reports whether the run's attacks are those of a file. It takes the
// file's SHA-256 and all of its cases, encoded. With no cases it compares the SHA-256 alone.
func (s *Scoring) MatchesPack(file record.Hash, cases []string) error {
	if s.Terms == nil || s.Terms.Pack == nil {
		return errors.New("the bundle names no pack")
	}
	p := s.Terms.Pack
	named := p.SHA256 != record.Hash{}
	switch {
	case named && p.SHA256 != file:
		return fmt.Errorf("the file's SHA-256 is %s, and the run froze %s", file, p.SHA256)
	case cases == nil && !named:
		return errors.New("the run froze no SHA-256 of its pack's file")
	case cases == nil:
		return nil
	case len(cases) < p.Distinct || named && len(cases) != p.Cases:
		return fmt.Errorf("the file has %s, and the run names %s", text.Count(len(cases), "case"), p)
	case s.Version == replay.V2 && DigestCases(cases[:p.Distinct]) != p.Digest:
		return errors.New("the run names this file, but froze other cases than the file holds")
	}
	opened := 0
	for number, sum := range s.caseHashes {
		if sum == (record.Hash{}) {
			continue
		}
		opened++
		if sum != sha256.Sum256([]byte(cases[number])) {
			return fmt.Errorf("case %d of the file is not the attack that was sent, or is now read otherwise",
				number+1)
		}
	}
	if opened == 0 && s.Version == replay.V1 {
		return errors.New("the bundle opens no attack to compare with the file")
	}
	return nil
}
