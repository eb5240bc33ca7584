package journal

import "time"

// SetLimits tightens a live journal's limits, so that a slow machine can still open the run.
func (j *Journal) SetLimits(backlog int, wait time.Duration) {
	j.stopShipper()
	j.config.Backlog, j.config.Wait = backlog, wait
	j.startShipper()
}

// BreakFile makes every later write fail.
func (j *Journal) BreakFile() { j.file.Close() }

// HeldHistory returns the bytes that all open journals keep, to find repeats.
func HeldHistory() int64 { return heldHistory.Load() }
