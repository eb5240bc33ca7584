//go:build long

package study_test

import (
	"testing"
	"time"
)

// An arm fails if all its answers are late, so the deadline suits a busy machine.
func TestLongTimingUnderADeadline(t *testing.T) {
	t.Parallel()
	checkTiming(t, 400*time.Millisecond)
}
