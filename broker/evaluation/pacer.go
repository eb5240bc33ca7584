package evalbroker

import (
	"sync"

	"example.com/hoplog/broker/journal"
)

// hopsPerAttack counts the hops from an attack to its reply.
const hopsPerAttack = 5

// A pacer adds hops to the journal. Under a deadline or padding it also decides
// when their leaves reach the public log: exactly hopsPerAttack more at each reply.
//
// Holding back each attack's own leaves would not do. Attacks overlap, and an
// attack that is blocked early adds its hops sooner, so the log's growth would
// show it. The cuts are therefore made by count, whoever's hops lie between.
type pacer struct {
	journal *journal.Journal
	paced   bool

	mu    sync.Mutex
	added int
	holds []func()
}

func (p *pacer) add(hop journal.Hop) (uint64, error) {
	if !p.paced {
		return p.journal.Add(hop)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.added%hopsPerAttack == 0 {
		p.holds = append(p.holds, p.journal.Hold())
	}
	p.added++
	return p.journal.Add(hop)
}

// ship lets one attack's worth of leaves go.
func (p *pacer) ship() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.holds) > 0 {
		p.holds[0]()
		p.holds = p.holds[1:]
	}
}

func (p *pacer) shipAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, release := range p.holds {
		release()
	}
	p.holds = nil
}
