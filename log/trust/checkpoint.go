package trust

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ErrUnpinned marks a checkpoint that is well formed, but not signed by any
// log that the policy pins under its origin.
var ErrUnpinned = errors.New("the checkpoint is not signed by a pinned log")

// MaxSkew is how far the clocks of a recorder, a witness and a reader may differ.
const MaxSkew = 5 * time.Minute

// A Checkpoint is the head of a log's tree. It has no field for extension
// lines: witnesses do not vouch for them, so nothing may rest on one.
type Checkpoint struct {
	Origin string
	Size   uint64
	Root   [32]byte
	// Signed is the whole note, as it was given.
	Signed []byte

	// LogKey is the first pinned key of this origin that signed.
	LogKey string
	// Cosignatures are those of pinned witnesses, all verified.
	Cosignatures []Cosignature
	// Postdated are those that [Policy.OpenAt] left out of Cosignatures.
	Postdated []Cosignature
	// Unpinned lists the other signers as name+hash. It is not authenticated.
	Unpinned []string
	// Quorum reports whether Cosignatures satisfy the policy.
	Quorum bool
}

// A Cosignature is a witness's word that, at Time by its own clock, this was
// the largest tree that it had seen, and extended all those before.
type Cosignature struct {
	Name    string    // what the trust file calls the witness
	KeyName string    // the name in its key
	Time    time.Time // zero if the witness gave none
}

// CosignedBy reports whether the witness of this name in the trust file cosigned.
func (c *Checkpoint) CosignedBy(name string) bool {
	return slices.ContainsFunc(c.Cosignatures, func(s Cosignature) bool { return s.Name == name })
}

// Open verifies a checkpoint. A pinned log whose key is named as the origin
// must have signed it, and every signature by a pinned key must be good.
// Falling short of the quorum is not an error: see [Checkpoint.Quorum].
func (p *Policy) Open(signed []byte) (*Checkpoint, error) {
	c, n, err := parseCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	for _, s := range n.signatures {
		key := p.keys[s.key]
		switch {
		case key == nil:
			c.Unpinned = append(c.Unpinned, s.key.String())
		case !key.Verify(n.text, s.data):
			return nil, fmt.Errorf("the checkpoint's signature by %s does not verify", s.key)
		case key.witness != "":
			when, err := cosignedAt(s.data)
			if err != nil {
				return nil, fmt.Errorf("the cosignature by %s %w", s.key, err)
			}
			c.Cosignatures = append(c.Cosignatures, Cosignature{key.witness, key.Name(), when})
		case key.Name() == c.Origin && c.LogKey == "":
			c.LogKey = key.vkey
		}
	}
	if c.LogKey == "" {
		return nil, p.unpinned(c.Origin)
	}
	c.Quorum = p.Satisfied(func(w Witness) bool { return c.CosignedBy(w.Name) })
	return c, nil
}

// OpenAt is [Policy.Open] for a reader whose clock says now. A cosignature
// dated more than [MaxSkew] later does not count: it would vouch for hops that
// are dated in the future.
func (p *Policy) OpenAt(signed []byte, now time.Time) (*Checkpoint, error) {
	c, err := p.Open(signed)
	if err != nil {
		return nil, err
	}
	all := c.Cosignatures
	c.Cosignatures = nil
	for _, s := range all {
		if s.Time.Sub(now) > MaxSkew {
			c.Postdated = append(c.Postdated, s)
		} else {
			c.Cosignatures = append(c.Cosignatures, s)
		}
	}
	c.Quorum = p.Satisfied(func(w Witness) bool { return c.CosignedBy(w.Name) })
	return c, nil
}

// Peek reads a checkpoint's origin, size and root. It authenticates nothing.
func Peek(signed []byte) (*Checkpoint, error) {
	c, _, err := parseCheckpoint(signed)
	return c, err
}

// CosignedAt returns the latest time by which the quorum's witnesses are known
// to have still seen c as the newest tree: the greatest t such that the
// cosignatures dated t or later satisfy the quorum. So one witness with a fast
// clock cannot make a checkpoint look fresh. It is zero with no quorum.
func (p *Policy) CosignedAt(c *Checkpoint) time.Time { return p.quorumDate(c, time.Time.After) }

// FirstSeenAt returns the earliest time by which the quorum's witnesses are
// known to have seen c: the least t such that the cosignatures dated t or
// earlier satisfy the quorum. It is zero if the dated ones are no quorum.
func (p *Policy) FirstSeenAt(c *Checkpoint) time.Time { return p.quorumDate(c, time.Time.Before) }

// quorumDate drops cosignatures from one end of their dates for as long as the
// quorum holds, and returns the date at that end.
func (p *Policy) quorumDate(c *Checkpoint, beyond func(a, b time.Time) bool) time.Time {
	var found time.Time
	if !p.NeedsWitnesses() {
		return found
	}
	dates := map[string]time.Time{}
	for _, s := range c.Cosignatures {
		if !s.Time.IsZero() {
			dates[s.Name] = s.Time
		}
	}
	for _, t := range dates {
		remains := func(w Witness) bool {
			date, dated := dates[w.Name]
			return dated && !beyond(t, date)
		}
		if (found.IsZero() || beyond(t, found)) && p.Satisfied(remains) {
			found = t
		}
	}
	return found
}

func (p *Policy) unpinned(origin string) error {
	var origins []string
	for _, l := range p.Logs {
		if l.Origin == origin {
			return fmt.Errorf("%w: it names %q, but the key pinned for that log did not sign it", ErrUnpinned, origin)
		}
		origins = append(origins, l.Origin)
	}
	return fmt.Errorf("%w: it is from %.200q, and the pin is for %s", ErrUnpinned, origin, strings.Join(origins, ", "))
}

func cosignedAt(signature []byte) (time.Time, error) {
	const year10000 = 253402300800 // later times cannot be written in RFC 3339
	switch seconds := binary.BigEndian.Uint64(signature); {
	case seconds >= year10000:
		return time.Time{}, errors.New("has an impossible date")
	case seconds == 0:
		return time.Time{}, nil
	default:
		return time.Unix(int64(seconds), 0).UTC(), nil
	}
}
