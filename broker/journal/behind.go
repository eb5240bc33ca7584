package journal

// Behind returns how many of the run's hops the log has not yet taken.
func (j *Journal) Behind() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.shipper.backlog)
}
