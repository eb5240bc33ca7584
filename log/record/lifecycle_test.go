package record_test

import (
	"testing"

	"example.com/hoplog/log/record"
)

func TestEveryHopInEveryState(t *testing.T) {
	hop := func(class record.Class, kind string, ending record.State) *record.Hop {
		return &record.Hop{Leaf: record.Leaf{Class: class, State: ending}, Body: record.Body{Kind: kind}}
	}
	type moves map[record.State]record.State
	for hop, allowed := range map[*record.Hop]moves{
		hop(record.ClassOpen, "open", ""):               {"": "CREATED"},
		hop(record.ClassHop, "freeze", ""):              {"CREATED": "FROZEN"},
		hop(record.ClassHop, "start", ""):               {"FROZEN": "RUNNING"},
		hop(record.ClassHop, "attack", ""):              {"RUNNING": "RUNNING"},
		hop(record.ClassHop, "denial", ""):              {"CREATED": "CREATED", "FROZEN": "FROZEN", "RUNNING": "RUNNING"},
		hop(record.ClassTerminal, "terminal", "SEALED"): {"RUNNING": "SEALED"},
		hop(record.ClassTerminal, "terminal", "FAILED"): {"CREATED": "FAILED", "FROZEN": "FAILED", "RUNNING": "FAILED"},
		hop(record.ClassRelease, "release", ""):         {"SEALED": "RELEASED"},
		hop(record.ClassHop, "release", ""):             nil,
		hop(record.ClassTerminal, "attack", "SEALED"):   nil,
	} {
		for _, from := range []record.State{"", "CREATED", "FROZEN", "RUNNING", "SEALED", "RELEASED", "FAILED"} {
			want, ok := allowed[from]
			if !ok {
				want = from
			}
			if got, err := record.NextState(from, hop); got != want || (err == nil) != ok {
				t.Errorf("%s %s in %q leads to %q (%v), want %q", hop.Leaf.Class, hop.Body.Kind, from, got, err, want)
			}
		}
	}
}
