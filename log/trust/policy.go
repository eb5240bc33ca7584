// Package trust decides which checkpoints to believe. Call [Load] on a trust
// file, or [FromKey] on a log's key, and then [Policy.Open] on a checkpoint.
//
// A trust file is a C2SP tlog-policy:
//
//	log example.com/log+1f2e3d4c+AQ… https://log.example.com
//	witness a a.example/w+0a1b2c3d+BA… https://a.example
//	witness b b.example/w+4e5f6a7b+Bg…
//	group both all a b
//	quorum both
//
// Logs sign with Ed25519. Witnesses cosign with Ed25519 or ML-DSA-44. A key
// appears once and a name is listed in one group at most, so no signature can
// count twice.
package trust

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// A Policy is a parsed trust file. Treat its fields as read-only.
type Policy struct {
	Logs      []Log
	Witnesses []Witness
	Groups    []Group // each names only witnesses and the groups before it
	Quorum    string  // the name of a witness or a group, or [None]

	keys map[keyRef]*pinnedKey
	text []byte
}

// None is the quorum that needs no witness.
const None = "none"

// A Log is a pinned log. Several may share an origin, as after a change of key.
type Log struct {
	Origin string // the name in its key
	VKey   string
	URL    string // may be empty
}

// A Witness is a pinned cosigner.
type Witness struct {
	Name    string // what this trust file calls it
	KeyName string // the name in its key
	VKey    string // of type 0x04 (Ed25519) or 0x06 (ML-DSA-44)
	URL     string // its submission prefix; may be empty
}

// A Group has witnessed a checkpoint when Threshold of its Members have.
type Group struct {
	Name      string
	Threshold int
	Members   []string
}

// Load reads a trust file.
func Load(path string) (*Policy, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the trust file: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the trust file: %w", err)
	}
	return Parse(path, data)
}

// FromKey returns the policy that pins one log and needs no witness.
func FromKey(logVKey string) (*Policy, error) {
	logVKey = strings.TrimSpace(logVKey)
	if _, err := parseLogKey(logVKey); err != nil {
		return nil, fmt.Errorf("the log's key: %w", err)
	}
	return Parse("the log's key", []byte("log "+logVKey+"\nquorum none\n"))
}

// Text returns the trust file, with its comments, in the form that every
// reader of tlog-policy accepts.
func (p *Policy) Text() []byte { return slices.Clone(p.text) }

// NeedsWitnesses reports whether a checkpoint needs any cosignature.
func (p *Policy) NeedsWitnesses() bool { return p.Quorum != None }

// Satisfied reports whether the quorum holds when exactly those witnesses have
// cosigned for which cosigned returns true.
func (p *Policy) Satisfied(cosigned func(Witness) bool) bool {
	holds := map[string]bool{None: true}
	for _, w := range p.Witnesses {
		holds[w.Name] = cosigned(w)
	}
	for _, g := range p.Groups {
		count := 0
		for _, member := range g.Members {
			if holds[member] {
				count++
			}
		}
		holds[g.Name] = count >= g.Threshold
	}
	return holds[p.Quorum]
}

// Independent reports whether the quorum needs witnesses, and holds for c
// without those whose keys are named under localhost.
func (p *Policy) Independent(c *Checkpoint) bool {
	return p.NeedsWitnesses() && p.Satisfied(func(w Witness) bool { return c.CosignedBy(w.Name) && !w.Local() })
}

// Local reports whether the witness's key is named under localhost, which
// declares that it runs beside the log.
func (w Witness) Local() bool {
	host, _, _ := strings.Cut(strings.ToLower(w.KeyName), "/")
	host, _, _ = strings.Cut(host, ":")
	return strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost")
}

// Describe spells out the quorum, as in "2 of (a, b, 1 of (c, d))".
func (p *Policy) Describe() string {
	words := map[string]string{None: None}
	for _, w := range p.Witnesses {
		words[w.Name] = w.Name
	}
	for _, g := range p.Groups {
		members := make([]string, len(g.Members))
		for i, member := range g.Members {
			members[i] = words[member]
		}
		words[g.Name] = fmt.Sprintf("%d of (%s)", g.Threshold, strings.Join(members, ", "))
	}
	return words[p.Quorum]
}
