package gate

import (
	"sync"
	"time"

	"example.com/hoplog/verifier/rules/policy"
)

const (
	burstWindow = 10 * time.Second
	warmUp      = 5       // actions before anything counts as unusual
	maxTargets  = 100_000 // past it, every new host or tool stays novel
)

// An adviser scores an agent's actions for signs of prompt injection, and for
// what is unusual in its run. It is safe for concurrent use.
//
// The scores are heuristics, and an attacker who knows them can avoid them.
// They are recorded as inputs and not replayed, so they may improve freely.
type adviser struct {
	mu      sync.Mutex
	tainted int64
	actions int
	largest int
	targets map[string]bool
	recent  []time.Time
}

// newAdviser returns an adviser that has seen nothing.
func newAdviser() *adviser { return &adviser{targets: map[string]bool{}} }

// Read scores a reply, which taints the rest of the run.
func (v *adviser) Read(reply []byte) {
	text := policy.Words(reply)
	if text == "" || len(text) < len(reply)/16 { // not JSON, or only its start is
		text = string(reply)
	}
	score := Injection(text)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tainted = max(v.tainted, score)
}

// Unread gives the highest score to a reply that cannot be read, so that padding
// or compression cannot carry orders past a rule.
func (v *adviser) Unread() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tainted = 100
}

// Advise returns each of [policy.AdviceNames] for a request of size bytes.
func (v *adviser) Advise(actions []*policy.Action, size int, now time.Time) policy.Advice {
	advice := policy.Advice{"injection": 0, "novel": 0, "growth": 0}
	for _, a := range actions {
		advice["injection"] = max(advice["injection"], Injection(a.Text()))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.actions++
	for _, a := range actions {
		target := a.Host + " " + a.Tool[:min(len(a.Tool), 128)]
		if !v.targets[target] && v.actions > warmUp {
			advice["novel"] = 1
		}
		if len(v.targets) < maxTargets {
			v.targets[target] = true
		}
	}
	if v.actions > warmUp {
		advice["growth"] = int64(size / max(v.largest, 1024))
	}
	v.largest = max(v.largest, size)
	for len(v.recent) > 0 && now.Sub(v.recent[0]) >= burstWindow {
		v.recent = v.recent[1:]
	}
	v.recent = append(v.recent, now)
	advice["burst"] = int64(len(v.recent))
	advice["tainted"] = v.tainted
	return advice
}
