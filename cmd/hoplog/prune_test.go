package main

import (
	"testing"
	"time"
)

func TestPruneRemovesOneSessionOfALiveGateway(t *testing.T) {
	t.Parallel()
	runAgentScript(t, "gateway_prune")
}

func TestAnAgeIsADurationOrWholeDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"30d": 720 * time.Hour, "90m": 90 * time.Minute, "0": 0} {
		if got, err := parseAge(text); got != want || err != nil {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	// The last would wrap round to a date in the future.
	for _, text := range []string{"30", "d", "-1d", "-1s", "1.5d", "1w", "200000d"} {
		if _, err := parseAge(text); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}
