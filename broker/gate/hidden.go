package gate

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
)

const (
	// maxHidden bounds the distinct hidden values in one hop.
	maxHidden = 200
	// maxRemembered bounds the values that a run recognises again.
	maxRemembered = 4096
	// A shorter value would be found in every reply, and a longer one is no secret but a document.
	minEcho, maxEcho = 6, 512
)

// secrets remembers what a run has hidden. A value that comes again, such as a
// cookie, keeps its commitment and so costs no second write to disk.
type secrets struct {
	mu     sync.RWMutex
	stored map[record.Hash]journal.Content // by the value's SHA-256
	values [][]byte                        // to look for in replies
}

// echoes reports whether text holds a value that was hidden earlier.
func (s *secrets) echoes(text []byte) bool {
	s.mu.RLock()
	values := s.values
	s.mu.RUnlock()
	return slices.ContainsFunc(values, func(value []byte) bool { return bytes.Contains(text, value) })
}

// A secretStore stores the hidden values of one hop.
type secretStore struct {
	gate    *Gate
	content []journal.Content
	seen    map[record.Hash]record.Hash // from a value's SHA-256 to its commitment
	fresh   []secret
	whole   *journal.Content // a reply that is hidden whole
	err     error
}

type secret struct {
	digest  record.Hash
	value   []byte
	content journal.Content
}

func (g *Gate) newKeeper() *secretStore { return &secretStore{gate: g} }

// commit is a [policy.Commit].
func (k *secretStore) commit(value []byte) record.Hash {
	digest := record.Hash(sha256.Sum256(value))
	if commitment, ok := k.seen[digest]; ok || k.err != nil {
		return commitment
	}
	if len(k.content) == maxHidden {
		k.err = fmt.Errorf("a request has at most %d different hidden values", maxHidden)
		return record.Hash{}
	}
	name := record.HiddenPrefix + strconv.Itoa(len(k.content)+1)
	s := &k.gate.secrets
	s.mu.RLock()
	content, ok := s.stored[digest]
	s.mu.RUnlock()
	if !ok {
		if content, k.err = k.gate.journal.Hide(name, value); k.gate.broken(k.err) != nil {
			return record.Hash{}
		}
		k.fresh = append(k.fresh, secret{digest, value, content})
	}
	if k.seen == nil {
		k.seen = map[record.Hash]record.Hash{}
	}
	k.content, k.seen[digest] = append(k.content, content.As(name)), content.Hash()
	return content.Hash()
}

// recorded shares the new values with later hops, now that one refers to them.
func (k *secretStore) recorded() {
	if k.fresh == nil {
		return
	}
	s := &k.gate.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored == nil {
		s.stored = map[record.Hash]journal.Content{}
	}
	for _, f := range k.fresh[:min(len(k.fresh), maxRemembered-len(s.stored))] {
		s.stored[f.digest] = f.content
		if len(f.value) >= minEcho && len(f.value) <= maxEcho {
			s.values = append(s.values, bytes.Clone(f.value))
		}
	}
}

// abandon removes values that no hop will refer to: hoplog shred could not find them.
func (k *secretStore) abandon() {
	if k.whole != nil {
		k.fresh = append(k.fresh, secret{content: *k.whole})
	}
	for _, f := range k.fresh {
		k.gate.broken(journal.Shred(k.gate.journal.Dir(), f.content.Hash()))
	}
}
