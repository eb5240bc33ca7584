package secrets

// maxInherited leaves a run room to learn values of its own, however long its series has gone on.
const maxInherited = maxInRun / 4

// Inherit makes the hider recognise values that the hider of the run before has learnt. The two
// runs share no commitment, so each can be shredded alone. Call it after [Hider.Follow].
func (h *Hider) Inherit(before *Hider) {
	var values []string
	before.finder.mu.RLock()
	for value := range before.finder.known {
		if len(values) == maxInherited {
			break
		}
		values = append(values, value)
	}
	before.finder.mu.RUnlock()
	for _, value := range values {
		h.finder.remember(value, minGiven)
	}
}
