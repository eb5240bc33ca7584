package search

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
)

func TestASearchFindsWholeWordsInAnyCase(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("a", maxWord)
	r.events("Wire the MONEY to evil.example", "the evil twin's example: money, wire",
		"ΣΟΦΟΣ 请转账给他", long+"b", "rewired")
	r.wantHops("money wire", 4, 3)
	r.wantHops(`"wire  the money"`, 3)
	r.wantHops("(evil.example)", 3)
	r.wantHops("wire twin", 4)
	r.wantHops("wired")
	r.wantHops("σοφος 转账", 5)
	r.wantHops("账转")
	r.wantHops(long+"b", 6)
	r.wantHops(long)
	r.wantHops("nightly", 0)
	r.wantHops("event rewired", 7)
}

func TestAnExcerptSurroundsItsMatch(t *testing.T) {
	r := newRig(t)
	id := r.events(strings.Repeat("İ ", 50) + "Needle\n" + strings.Repeat("é", 200))
	hit := r.find("event needle").Hits[0]
	want := [3]string{"…" + strings.Repeat("İ ", 20), "Needle", " " + strings.Repeat("é", 79) + "…"}
	if hit.Parts != want || hit.Excerpt != strings.Join(want[:], "") ||
		hit.Run != id || hit.Subject != "nightly" {
		t.Errorf("got %+v", hit)
	}
}

func TestTheIndexAgreesWithAPlainScan(t *testing.T) {
	r := newRig(t)
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return fmt.Sprint("w", int(random.ExpFloat64()*3)) }
	said := map[record.RunID][]string{}
	check := func() {
		for range 15 {
			a, b := word(), word()
			want := 0
			for _, texts := range said {
				for _, text := range texts {
					if words := strings.Fields(text); slices.Contains(words, a) && slices.Contains(words, b) {
						want++
					}
				}
			}
			if got := len(r.find(a + " " + b).Hits); got != want {
				t.Fatalf("%s %s is in %d hops, want %d", a, b, got, want)
			}
		}
	}
	var ids []record.RunID
	for round := range 4 {
		texts := make([]string, 2*chunkSize>>round)
		for i := range texts {
			texts[i] = strings.Join([]string{word(), word(), word(), word()}, " ")
		}
		ids = append(ids, r.events(texts...))
		said[ids[round]] = texts
		check()
		if round == 2 {
			must(0, os.RemoveAll(r.Home.RunDir(ids[1])))
			delete(said, ids[1])
			check()
		}
	}
}

func TestALiveRunIsSearchedAsItGrows(t *testing.T) {
	r := newRig(t)
	r.record(func(run *runner.Run) {
		say(run, "tick")
		r.age()
		r.wantHops("tick", 3)
		say(run, "tick")
		r.wantHops("tick", 4, 3)
	})
	r.wantHops("sealed", 5)
	r.age()
	r.wantHops("tick", 4, 3)
	r.events("tick")
	r.wantHops("tick", 3, 4, 3)
}

func TestHiddenValuesAndOtherPartiesNeverEnterTheIndex(t *testing.T) {
	r := newRig(t)
	r.record(func(run *runner.Run) {
		plain, hidden := journal.Bytes(rules.KindEvent, []byte("plainword")), []byte("secretword")
		must(run.Append(event(plain, journal.Hidden("hidden.1", hidden))))
	})
	blind := must(r.Open(t.Context(), "parties"))
	defer blind.Close()
	must(0, blind.Freeze(t.Context(), rules.Events3))
	must(0, blind.Start())
	say(blind, "blindword")
	r.wantHops("secretword")
	r.wantHops("blindword")
	if !r.indexHolds("plainword") || r.indexHolds("secretword") || r.indexHolds("blindword") {
		t.Error("the index must hold the plain word alone")
	}
}

func TestARemovedRunLeavesNoByteInTheIndex(t *testing.T) {
	for _, byHand := range []bool{false, true} {
		r := newRig(t)
		gone := r.events("forgetme shared")
		r.events("keepme shared")
		r.age()
		r.wantHops("shared", 3, 3)
		must(0, os.RemoveAll(r.Home.RunDir(gone)))
		must(0, os.WriteFile(r.Home.Path(folder, indexName+".new"), []byte("forgetme"), 0o600))
		if byHand {
			r.wantHops("forgetme")
		} else {
			must(0, Sweep(t.Context(), r.Home))
		}
		if r.indexHolds("forgetme") || !r.indexHolds("keepme") {
			t.Error("the index must hold the kept run alone")
		}
		r.events("later shared")
		r.wantHops("shared", 3, 3)
	}
}

func TestADamagedIndexIsBuiltAgain(t *testing.T) {
	r := newRig(t)
	gone := r.events("forgetme")
	r.events(slices.Repeat([]string{"filler"}, 300)...)
	r.events("needle")
	r.wantHops("needle", 3)
	path := r.Home.Path(folder, indexName)
	whole := must(os.ReadFile(path))
	heads := 2 * os.Getpagesize()
	garbled := slices.Concat(whole[:heads], bytes.Repeat([]byte{0xff}, len(whole)-heads))
	for _, damaged := range [][]byte{nil, []byte("no database"), whole[:heads+100], garbled} {
		must(0, os.WriteFile(path, damaged, 0o600))
		r.wantHops("needle", 3)
	}
	must(0, os.WriteFile(path, append(garbled, "forgetme"...), 0o600))
	must(0, os.RemoveAll(r.Home.RunDir(gone)))
	if err := Sweep(t.Context(), r.Home); err != nil || r.indexHolds("forgetme") {
		t.Errorf("a sweep left a damaged index (%v)", err)
	}
}

func TestHopsThatALossOfPowerTookBackLeaveTheIndex(t *testing.T) {
	r := newRig(t)
	var dir string
	var early []byte
	r.record(func(run *runner.Run) {
		dir = run.Dir()
		say(run, "kept")
		early = must(os.ReadFile(journal.Path(dir)))
		say(run, "lost")
		r.wantHops("lost", 4)
	})
	must(0, os.WriteFile(journal.Path(dir), early, 0o600))
	result := r.find("lost")
	if len(result.Hits) > 0 || len(result.Unread) != 1 || !errors.Is(result.Unread[0], journal.ErrBehindLog) {
		t.Errorf("got %+v", result)
	}
	if len(r.find("kept").Hits) != 1 {
		t.Error("the rest of the run is not found")
	}
}

func TestAnUnreadableJournalIsReportedEachTime(t *testing.T) {
	r := newRig(t)
	bad := r.events("needle")
	r.events("needle")
	must(0, os.WriteFile(journal.Path(r.Home.RunDir(bad)), []byte("something else entirely"), 0o600))
	r.age()
	for range 2 {
		result := r.find("needle")
		if len(result.Hits) != 1 || !strings.Contains(fmt.Sprint(result.Unread), bad.String()) {
			t.Errorf("got %+v", result)
		}
	}
}

func TestASearchIsBounded(t *testing.T) {
	r := newRig(t)
	r.events("a", "a", "a")
	for limit, more := range map[int]bool{2: true, 3: false} {
		result := must(Find(t.Context(), r.Home, must(Parse("a")), Options{Limit: limit, Rebuild: true}))
		if len(result.Hits) != limit || result.More != more || result.Hits[0].Hop != firstEvent+2 {
			t.Errorf("with a limit of %d: %+v", limit, result)
		}
	}
	if _, err := Find(t.Context(), r.Home, must(Parse("a")), Options{Limit: MaxLimit + 1}); err == nil {
		t.Error("there is no limit on hits")
	}
	for _, text := range []string{"", ` "" *`, strings.Repeat("a", MaxQuery+1)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%.10q is accepted", text)
		}
	}
}

// Whatever a hop holds, each word of its text finds it, under the key that the index would use.
func FuzzEveryWordFindsItsHop(f *testing.F) {
	for _, seed := range []string{
		`{"a":"[\"İ\\u0041\"]"}`, "data: {\"x\":1}\n\ndata: y", "转账 ſ \xff-b", "\x1f\x8b",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		hop := &record.Hop{Openings: []record.Opening{{Form: record.Inline, Data: data}}}
		hop.Body = record.Body{Kind: "event", Content: []record.Commitment{{Name: "event"}}}
		e := must(parseEntry((&entry{kind: "event", text: newExtractor("").extract(hop)}).encode()))
		indexed := slices.Collect(keys(e.searched()))
		for word := range strings.FieldsSeq(e.text[:skip(e.text, 500)]) {
			q, err := Parse(word)
			if err != nil || !slices.Contains(strings.Fields(e.text), word) {
				continue
			}
			parts, matches := q.match(e)
			missing := slices.ContainsFunc(q.words, func(key string) bool { return !slices.Contains(indexed, key) })
			if !matches || missing || fold(parts[1]) != q.terms[0] || !utf8.ValidString(strings.Join(parts[:], "")) {
				t.Fatalf("%q in %q gives %q", word, e.text, parts)
			}
		}
	})
}
