package forest

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

func logins(n int) (events []*endpointrules.Event) {
	for i := range n {
		events = append(events, &endpointrules.Event{Time: time.Date(2026, 3, 2, 9, 0, i, 0, time.UTC), User: "u", Host: "desk", Type: endpointrules.Login})
	}
	return events
}

func TestFlagsTheOutlierWithItsReason(t *testing.T) {
	events := logins(100)
	if odd := Flag(events, 1); odd != nil {
		t.Fatalf("%d of 100 like events are odd", len(odd))
	}
	events[40].Host = "elsewhere"
	odd := Flag(events, 1)
	want := []string{"the host elsewhere, in 1 of this user's 100 events of this type"}
	if len(odd) != 1 || odd[0].Index != 40 || !slices.Equal(odd[0].Reasons(), want) {
		t.Fatalf("odd: %+v", odd)
	}
	for i, e := range events[:30] {
		e.Time = e.Time.Add(-time.Duration(i%3) * 3 * time.Hour)
	}
	scores := map[float64]bool{}
	for seed := range uint64(5) {
		scores[Flag(events, seed)[0].Score] = true
	}
	if first := Flag(events, 1); first[0].Score != Flag(events, 1)[0].Score || len(scores) == 1 {
		t.Errorf("the score does not follow the seed: %v", scores)
	}
	if odd := Flag(events[40:40+MinEvents-1], 1); odd != nil {
		t.Error("too few events are judged")
	}
}

func TestFlagsAnOutlierThatNoSampleHolds(t *testing.T) {
	events := logins(10_000)
	events[40].Host = "elsewhere"
	if odd := Flag(events, 1); len(odd) != 1 || odd[0].Index != 40 {
		t.Errorf("%d events are odd", len(odd))
	}
}

// The paper's c(n) approximates 2H(n-1) - 2(n-1)/n.
func TestMeanPath(t *testing.T) {
	harmonic := 0.0
	for i := 1.0; i < 256; i++ {
		harmonic += 1 / i
	}
	if got, want := meanPath(256), 2*harmonic-2*255.0/256; math.Abs(got-want) > 0.01 || fmt.Sprint(meanPath(1), meanPath(2)) != "0 1" {
		t.Errorf("meanPath(256) is %v, want %v", got, want)
	}
}
