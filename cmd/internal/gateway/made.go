package gateway

import (
	"os"
	"slices"
	"sync"
)

// maxMade is how many of its latest stored responses and items a token can always refer to.
const maxMade = 50_000

// madeIDs remembers the stored responses that a token has made, across sessions and
// restarts. It keeps two generations, each in a file, and forgets the older when the newer is
// full. The files are not synced: an id that is lost is only refused.
type madeIDs struct {
	path string

	mu           sync.Mutex
	newer, older map[[16]byte]bool // nil until first used
}

func (m *madeIDs) load() {
	if m.newer != nil {
		return
	}
	read := func(path string) map[[16]byte]bool {
		data, _ := os.ReadFile(path) // what cannot be read is refused
		whole := len(data) / 16 * 16
		if whole < len(data) {
			os.Truncate(path, int64(whole))
		}
		ids := map[[16]byte]bool{}
		for id := range slices.Chunk(data[:whole], 16) {
			ids[[16]byte(id)] = true
		}
		return ids
	}
	m.newer = read(m.path)
	m.older = read(m.path + ".older")
}

// Has implements [proxy.Made].
func (m *madeIDs) Has(id [16]byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load()
	return m.newer[id] || m.older[id]
}

// Add implements [proxy.Made].
func (m *madeIDs) Add(id [16]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load()
	if m.newer[id] {
		return
	}
	if len(m.newer) >= maxMade {
		m.older = m.newer
		m.newer = map[[16]byte]bool{}
		os.Rename(m.path, m.path+".older")
	}
	m.newer[id] = true
	if file, err := os.OpenFile(m.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		file.Write(id[:])
		file.Close()
	}
}
