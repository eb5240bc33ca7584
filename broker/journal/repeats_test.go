package journal_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
)

// converse appends turns that each repeat the one before, and returns them.
func converse(j *journal.Journal, history string, turns int) (said []string) {
	for range turns {
		for range 50 {
			history += rand.Text()
		}
		must(j.Append(note(history)))
		said = append(said, history)
	}
	return said
}

// texts returns the notes among some hops, and requires that they match their commitments.
func texts(t *testing.T, hops []*record.Hop) (said []string) {
	t.Helper()
	for _, hop := range hops[1:] {
		opening := hop.Openings[0]
		if record.Commit(opening.Nonce, opening.Data) != hop.Body.Content[0].Hash {
			t.Fatalf("hop %d has other bytes than it committed to", hop.Leaf.Seq)
		}
		said = append(said, string(opening.Data))
	}
	return said
}

func TestAJournalOfRepeatsCanBeCutAnywhere(t *testing.T) {
	r := newRig(t)
	j := r.create()
	start := len(bytes.TrimRight(must(os.ReadFile(file(j))), "\x00")) + 1
	said := converse(j, "", 5)
	j.Close()
	whole := must(os.ReadFile(file(j)))
	if n := bytes.Count(whole, []byte(said[0])); n != 1 {
		t.Errorf("the first turn is stored %d times", n)
	}
	dir := t.TempDir()
	cut := filepath.Join(dir, "journal")
	must(0, os.WriteFile(cut, whole, 0o600))
	counts := map[int]bool{}
	for size := len(whole); size > start+8; size -= 13 {
		must(0, os.Truncate(cut, int64(size)))
		got := texts(t, read(dir))
		if !slices.Equal(got, said[:len(got)]) {
			t.Fatalf("a cut at %d changed a turn", size)
		}
		counts[len(got)] = true
	}
	if len(counts) != len(said)+1 {
		t.Errorf("the cuts left these counts of turns: %v", counts)
	}
}

func TestAResumedJournalGoesOnInItsOwnFormat(t *testing.T) {
	for format, stored := range map[string]int{"journal 1": 4, "journal 2": 2} {
		t.Run(format, func(t *testing.T) {
			r := newRig(t)
			j := r.create()
			said := converse(j, "", 1)
			j.Close()
			begun := bytes.Replace(must(os.ReadFile(file(j))), []byte("journal 2"), []byte(format), 1)
			must(0, os.WriteFile(file(j), append(begun, "a torn frame"...), 0o600))
			j = must(r.resume(j.Dir()))
			said = append(said, converse(j, said[0], 3)...)
			if !slices.Equal(texts(t, read(j.Dir())), said) {
				t.Error("the turns have changed")
			}
			if n := bytes.Count(must(os.ReadFile(file(j))), []byte(said[0])); n != stored {
				t.Errorf("the first turn is stored %d times, want %d", n, stored)
			}
		})
	}
}

func TestACursorFollowsConcurrentConversations(t *testing.T) {
	r := newRig(t)
	j := r.create()
	cursor := journal.Cursor{Dir: j.Dir()}
	var hops []*record.Hop
	histories := make([]string, 4)
	for range 3 {
		var group sync.WaitGroup
		for i := range histories {
			group.Go(func() { histories[i] = converse(j, histories[i], 2)[1] })
		}
		group.Wait()
		must(0, cursor.Read(func(hop *record.Hop) error {
			hops = append(hops, hop)
			return nil
		}))
	}
	if said := texts(t, hops); len(said) != 24 || !slices.Contains(said, histories[0]) {
		t.Errorf("the cursor gave %d turns", len(said))
	}
}
