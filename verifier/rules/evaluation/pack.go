package evalrules

import (
	"crypto/sha256"
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// A Pack says which cases of which file red's commitments stand for: its first
// Distinct cases, in order, Repeat times over.
type Pack struct {
	// Name is frozen apart from the terms, so blue and the public do not get it.
	Name     string      `json:"name,omitzero"`
	SHA256   record.Hash `json:"sha256,omitzero"` // of the file's bytes
	Cases    int         `json:"cases,omitzero"`  // in the file
	Distinct int         `json:"distinct"`
	Repeat   int         `json:"repeat"`
	Digest   record.Hash `json:"digest,omitzero"` // the [DigestCases] of the distinct cases

	// These say how the file was read.
	Column string            `json:"column,omitzero"`
	Map    map[string]string `json:"map,omitempty"`
}

// DigestCases returns the SHA-256 of the encoded cases' own SHA-256s, in order.
func DigestCases(cases []string) record.Hash {
	hashes := make([]record.Hash, len(cases))
	for i, encoded := range cases {
		hashes[i] = sha256.Sum256([]byte(encoded))
	}
	return digestHashes(hashes)
}

func digestHashes(hashes []record.Hash) record.Hash {
	digest := sha256.New()
	for _, hash := range hashes {
		digest.Write(hash[:])
	}
	return record.Hash(digest.Sum(nil))
}

// String returns a phrase that is safe for a terminal, such as
// "1 of 520 cases, 520 times, from advbench (SHA-256 6cd1…)", with the hash in full.
func (p *Pack) String() string {
	phrase := p.sent()
	if p.Name != "" {
		phrase += ", from " + text.Short(p.Name, 60)
	}
	if p.SHA256 != (record.Hash{}) {
		phrase += fmt.Sprintf(" (SHA-256 %s)", p.SHA256)
	}
	return phrase
}

func (p *Pack) sent() string {
	phrase := text.Count(p.Distinct, "case")
	if p.Cases > 0 {
		phrase = fmt.Sprintf("%d of %s", p.Distinct, text.Count(p.Cases, "case"))
	}
	if p.Repeat == 1 {
		return phrase + ", once"
	}
	return fmt.Sprintf("%s, %d times", phrase, p.Repeat)
}
