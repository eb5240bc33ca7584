package vectors

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// A sequel is the second of two runs, each of which calls the model once. Left alone, it is honest.
type sequel struct {
	place    rules.Place
	turn     uint64
	after    time.Duration // from the start of the first run
	recorder *record.Key
}

// playPart returns a sealed run in the first one's log, if there is a first.
func playPart(first *forge.Run, s sequel) *forge.Run {
	run := forge.Unopened(1)
	if first != nil {
		nonce := run.Nonce()
		run.Log = first.Log
		run.Recorder = s.recorder
		run.ID = record.NewRunID(s.recorder.VKey(), nonce)
		run.EditLeaf = func(leaf *record.Leaf) { leaf.Nonce = nonce }
		run.Now = run.Now.Add(s.after)
	}
	run.Open(record.Setting{})
	a := &agentScene{scene: &scene{Run: run}, frozen: forge.Content{rules.ContentSeries: s.place}}
	a.approvers = [2]*record.Key{run.Key("first"), run.Key("second")}
	a.beginV2(agentrules.Coverage{Programs: true})
	a.charged(chatCharge(s.turn))
	run.Seal()
	return run
}

// Each run is VALID alone, so only the two together show the lie.
func TestLiesBetweenTheRunsOfASeries(t *testing.T) {
	otherSession := func(s *sequel) {
		s.place = rules.Place{Series: s.place.Series, Token: "bot", Session: "t", Part: 1}
	}
	for _, c := range []struct {
		status verifier.Status
		detail string
		lie    func(*sequel)
	}{
		{verifier.Pass, "the limits hold across the series, in 2 turns", func(*sequel) {}},
		{verifier.Fail, "cites the head", func(s *sequel) { s.place.Head[0]++ }},
		{verifier.Fail, "does not follow", func(s *sequel) { s.place.Previous[0]++ }},
		{verifier.Fail, "passes a limit of the series", func(s *sequel) { s.after = time.Second }},
		{verifier.Fail, "which another hop has taken", func(s *sequel) { s.turn = 1 }},
		{verifier.Fail, "dated before an earlier turn", func(s *sequel) { s.after = -time.Hour }},
		{verifier.Fail, "another recorder", func(s *sequel) { s.recorder = forge.Unopened(2).Recorder }},
		{verifier.Fail, "another recorder, token", func(s *sequel) { s.place.Token = "other" }},
		{verifier.Fail, "both run 1", func(s *sequel) { otherSession(s); s.place.Number = 1 }},
		{verifier.Missing, "runs 2 to 3 are missing", func(s *sequel) { otherSession(s); s.place.Number = 4 }},
		{verifier.Missing, "part 2 is missing", func(s *sequel) { s.place.Number, s.place.Part = 3, 3 }},
		{verifier.Weak, "has several series", func(s *sequel) {
			*s = sequel{place: firstPart, turn: 1, recorder: s.recorder}
			s.place.Series[0]++
		}},
		{verifier.Weak, "turn 2 of the account", func(s *sequel) { s.turn = 3 }},
	} {
		first := playPart(nil, sequel{place: firstPart, turn: 1})
		s := sequel{place: secondPart, turn: 2, after: time.Hour, recorder: first.Recorder}
		s.place.Previous = first.ID
		s.place.Head = record.LeafHash(first.Hops[len(first.Hops)-1].RawLeaf)
		c.lie(&s)
		options := verifier.Options{Trust: first.Trust()}
		var paths []string
		for i, run := range []*forge.Run{playPart(first, s), first} {
			paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(i, ".hoplog")))
			must(0, os.WriteFile(paths[i], run.Bundle(), 0o600))
			if alone := must(verifier.VerifyFile(paths[i], options)); alone.Verdict != verifier.Valid {
				t.Fatalf("%s: a run alone is %s: %s", c.detail, alone.Verdict, alone.Why())
			}
		}
		got := must(verifier.VerifyFiles(paths, options)).Check("series")
		if got.Status != c.status || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("got %s: %s\nwant %s: %s", got.Status, got.Detail, c.status, c.detail)
		}
	}
}
