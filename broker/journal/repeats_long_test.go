//go:build long

package journal_test

import (
	"bytes"
	"crypto/rand"
	"testing"

	"example.com/hoplog/broker/journal"
)

func TestLongIdleJournalsTogetherKeepToTheSharedMemory(t *testing.T) {
	r := newRig(t)
	before := journal.HeldHistory()
	turn := string(bytes.Repeat([]byte(rand.Text()), 10_000))
	var open []*journal.Journal
	for _, turns := range []int{130, 130, 60} {
		j := r.create()
		open = append(open, j)
		for range turns {
			must(j.Add(note(turn)))
		}
	}
	if held := journal.HeldHistory() - before; held > 65<<20 || held < 32<<20 {
		t.Errorf("three journals hold %d bytes", held)
	}
	for _, j := range open {
		j.Close()
	}
	if held := journal.HeldHistory(); held > before {
		t.Errorf("closed journals still count for %d bytes", held-before)
	}
}
