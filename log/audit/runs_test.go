package audit_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
)

func TestRunsAndWhoIsBlamed(t *testing.T) {
	start := open(alice, "s")
	two := start.hops(2)
	four := two.hops(2)
	sealed := four.seal()
	released := sealed.release()
	failed := two.end(record.Failed)
	foreign := four
	foreign.last.Recorder = record.NewKeyID(bob.VKey())
	forgedEnd := four.add(record.Leaf{Class: record.ClassTerminal, State: record.Failed}, bob)
	forgedRelease := sealed.add(record.Leaf{Class: record.ClassRelease, Key: reviewer.VKey()}, bob)
	forgedOpen := slices.Clone(start.leaves[0])
	forgedOpen[len(forgedOpen)-1] ^= 1

	type parts = [][][]byte
	const either = " by log or recorder"
	for _, c := range []struct {
		name  string
		parts parts
		want  string
	}{
		{"an empty log", nil, ""},
		{"every state", parts{released.leaves, open(bob, "s").seal().leaves, open(bob, "s").end(record.Failed).leaves,
			open(alice, "t").hops(1).leaves}, "RELEASED/7 SEALED/2 FAILED/2 UNFINISHED/2"},
		{"a batch sent twice", parts{four.leaves, sealed.leaves[2:]}, "SEALED/6"},
		{"the last leaf sent again", parts{sealed.leaves, sealed.tail(), released.tail(), released.tail()}, "RELEASED/7"},
		{"a retry that arrives late", parts{released.leaves, two.leaves}, "RELEASED/7"},

		{"two signed endings", parts{sealed.leaves, failed.tail()}, "SEALED/6; fork by recorder"},
		{"two signed chains", parts{sealed.leaves, two.hops(5).seal().leaves[3:]}, "SEALED/6; fork by recorder"},
		{"a second ending after the first", parts{sealed.seal().leaves}, "SEALED/6; fork by recorder, gap" + either},
		{"a reused id", parts{sealed.leaves, openWith(alice, "other", start.last.Nonce).hops(1).seal().leaves},
			"SEALED/6 SEALED/3; reused-run-id by recorder, fork by recorder"},

		{"a hop slipped in ahead", parts{two.leaves, two.hops(9).leaves[3:], released.leaves[3:]}, "RELEASED/7; fork" + either},
		{"an unsigned branch", parts{four.leaves, two.hops(1).tail()}, "UNFINISHED/5; fork" + either},
		{"a branch that passes for a retry", parts{four.leaves, start.hops(1).tail(), sealed.leaves[2:]},
			"SEALED/6; fork" + either},
		{"a hop after the ending", parts{sealed.hops(1).leaves}, "SEALED/6; after-terminal" + either},
		{"a hop before the release", parts{sealed.hops(1).leaves, released.tail()}, "RELEASED/7; after-terminal" + either},
		{"two releases", parts{released.leaves, sealed.release().tail()}, "RELEASED/7; after-terminal" + either},
		{"a release of a release", parts{released.release().leaves}, "RELEASED/7; after-terminal" + either},
		{"a release of a failed run", parts{failed.release().leaves}, "FAILED/4; after-terminal" + either},
		{"a release with no ending", parts{four.release().leaves}, "UNFINISHED/5; stray" + either},
		{"a missing hop", parts{two.leaves, sealed.leaves[4:]}, "SEALED/6; gap" + either},
		{"hops out of order", parts{two.leaves, four.tail(), sealed.leaves[3:4], sealed.tail()},
			"SEALED/6; gap" + either},
		{"an ending signed by another", parts{forgedEnd.leaves, sealed.tail()}, "SEALED/6; signature" + either},
		{"a forged release", parts{forgedRelease.leaves}, "SEALED/6; signature" + either},
		{"a forged open leaf", parts{{forgedOpen}, sealed.leaves}, "SEALED/6; signature" + either},
		{"no open leaf", parts{sealed.leaves[1:]}, "stray" + either},
		{"another recorder's leaf", parts{four.leaves, foreign.hops(1).tail(), sealed.tail()}, "SEALED/6; stray" + either},
		{"not a leaf", parts{{[]byte("\x00junk"), {}}}, "malformed by log"},
	} {
		t.Run(c.name, func(t *testing.T) {
			verdict := audit.Valid
			if strings.Contains(c.want, " by ") {
				verdict = audit.Invalid
			}
			expect(t, check(t, audit.Config{Log: newLog(t, c.parts...).dir}), verdict, c.want)

			// A monitor that sees the log grow must come to the same result.
			l := newLog(t)
			a := must(audit.Open(audit.Config{Log: l.dir, Trust: pins}))
			for _, part := range c.parts {
				l.append(part).publish()
				must(a.Check(t.Context()))
			}
			expect(t, must(a.Check(t.Context())), verdict, c.want)
		})
	}
}

// Honest shippers, interleaved, retrying and delayed at random, never cause a
// fault. One made-up hop anywhere always does, and changes no run.
func TestRandomInterleavings(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		runs := []run{open(alice, "a").hops(90).seal().release(), open(alice, "b").hops(200).seal(), open(bob, "c").hops(40).seal()}
		sent := []int{1, 1, 1}
		entries := slices.Concat(runs[0].leaves[:1], runs[1].leaves[:1], runs[2].leaves[:1])
		for len(entries) < 3000 && sent[0]+sent[1]+sent[2] < 93+202+42 {
			i := random.IntN(len(runs))
			from := sent[i]
			if random.IntN(4) == 0 {
				from = random.IntN(from)
			}
			to := min(from+random.IntN(30), len(runs[i].leaves))
			entries, sent[i] = append(entries, runs[i].leaves[from:to]...), max(sent[i], to)
		}
		const want = "RELEASED/93 SEALED/202 SEALED/42"
		expect(t, check(t, audit.Config{Log: newLog(t, entries).dir}), audit.Valid, want)

		victim := runs[1]
		victim.leaves = victim.leaves[:1+random.IntN(200)]
		entries = slices.Insert(entries, random.IntN(len(entries)), victim.hops(1).tail()...)
		r := check(t, audit.Config{Log: newLog(t, entries).dir})
		if !strings.HasPrefix(gist(r), want) || len(r.Faults) != 1 || r.Faults[0].Blame != "log or recorder" {
			t.Errorf("seed %d: %s", seed, gist(r))
		}
	}
}

func TestJunkUnderManyRunIDsGivesABoundedReport(t *testing.T) {
	var junk [][]byte
	for range 1000 {
		nonce := record.NewNonce()
		junk = append(junk, (&record.Leaf{Class: record.ClassHop, Seq: 1, Run: record.RunID(nonce[:])}).Append(nil))
	}
	faults := check(t, audit.Config{Log: newLog(t, junk).dir}).Faults
	if len(faults) != 201 || faults[200].Count != 800 {
		t.Errorf("%d faults, ending in %+v", len(faults), faults[len(faults)-1])
	}
}

func TestANewerLeafCannotBeChecked(t *testing.T) {
	a := must(audit.Open(audit.Config{Log: newLog(t, [][]byte{{record.Version + 1}}).dir, Trust: pins}))
	if _, err := a.Check(t.Context()); !errors.Is(err, record.ErrNewerFormat) {
		t.Error(err)
	}
}

func TestSubjectsStayText(t *testing.T) {
	var text strings.Builder
	check(t, audit.Config{Log: newLog(t, open(alice, "a\u202eb\u200b").leaves).dir}).WriteText(&text)
	if !strings.Contains(text.String(), `a\u202eb\u200b`) {
		t.Error(text.String())
	}
}
