package api

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func TestWaitingRunsSurviveRestarts(t *testing.T) {
	r := newRig(t).create(Settings{})
	ctx := t.Context()
	must(r.as(Red).CommitPack(ctx, r.id, somePack))
	r.restart()
	must(r.as(Blue).SubmitDefence(ctx, r.id, someDefence))
	must(r.as(Operator).Freeze(ctx, r.id))
	r.restart()
	r.refused(errorOf(r.as(Red).Start(ctx, r.id)), http.StatusForbidden, rules.WrongRole)
	if status := r.start().await(); status.Done != 2 || status.Total != 2 || !status.Finished {
		t.Fatalf("%+v", status)
	}
	// Finished work is sealed on the way down, and not lost.
	r.restart()
	r.release()
	r.restart()
	counts := must(r.server.Client(r.tokens[Observer].Secret).Results(ctx, r.id)).Counts.Attacks
	if counts[evalrules.BlockedInput] != 1 || counts.Total() != 2 {
		t.Errorf("counts: %v", counts)
	}
	recorder := must(r.recorder.Home.Key(home.Recorder)).VKey()
	r.review(verifier.Options{ExpectState: record.Released, Signers: []string{recorder, r.reviewer.VKey()}, Require: []string{"signers"}})
}

func TestARestartFailsOnlyTheRunsAtWork(t *testing.T) {
	g := newRig(t)
	working, waiting := g.create(bothOutside).freeze(somePack, Defence{}).start(), g.create(Settings{})
	if _, err := New(Config{Recorder: g.recorder, Engine: g.engine}); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("a second server in one home: %v", err)
	}
	damaged := g.create(Settings{})
	if err := os.WriteFile(filepath.Join(g.home, "control", damaged.id.String(), runFile), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	g.restart()
	if report := working.review(verifier.Options{ExpectState: record.Failed}); report.Reason != errStopping.Error() {
		t.Errorf("reason: %s", report.Reason)
	}
	if list := must(g.host.List(t.Context())); len(list) != 2 || list[0].Run != waiting.id || list[0].State != record.Created {
		t.Errorf("%+v", list)
	}
	// An ended run's secrets are in its journal alone.
	if files := must(os.ReadDir(filepath.Join(g.home, "control", working.id.String()))); len(files) != 1 {
		t.Errorf("left: %v", files)
	}
}

func TestOnlyTheNamedKeyReleasesAndOnlyThisEnding(t *testing.T) {
	g := newRig(t)
	ctx := t.Context()
	early := g.create(Settings{}).freeze(somePack, someDefence).start().seal().review(verifier.Options{})
	r := g.create(Settings{}).freeze(somePack, someDefence).start().seal()
	report := r.review(verifier.Options{})
	good := must(SignRelease(report, g.reviewer))
	draft := must(DraftRelease(report, g.reviewer.VKey()))
	stale := *report
	stale.Checkpoint = early.Checkpoint
	for name, release := range map[string]*Release{
		"another key":        must(SignRelease(report, newKey("reviewer"))),
		"the recorder's key": must(SignRelease(report, must(g.recorder.Home.Key(home.Recorder)))),
		"another run":        must(SignRelease(early, g.reviewer)),
		"a bad signature":    must(draft.Signed(make([]byte, 64))),
		"an old checkpoint":  must(SignRelease(&stale, g.reviewer)),
		"another body":       {good.Leaf, draft.unsigned.Body},
		"the terminal leaf":  {report.Terminal, good.Body},
		"nothing":            {},
	} {
		t.Log(name)
		r.refused(errorOf(r.as(Reviewer).Release(ctx, r.id, release)), http.StatusBadRequest, CodeBadRequest)
	}
	if state := r.status().State; state != record.Sealed {
		t.Fatal(state)
	}
	must(r.as(Reviewer).Release(ctx, r.id, must(draft.Signed(must(g.reviewer.Sign(draft.Message))))))
	r.review(verifier.Options{ExpectState: record.Released, Signers: []string{g.reviewer.VKey()}})

	for name, spoil := range map[string]func(*verifier.Report){
		"INVALID":  func(r *verifier.Report) { r.Verdict = verifier.Invalid },
		"RELEASED": func(r *verifier.Report) { r.State = record.Released },
		"withheld": func(r *verifier.Report) { r.Withheld = map[string]uint64{"attack/attack": 1} },
	} {
		spoilt := *report
		spoil(&spoilt)
		if _, err := SignRelease(&spoilt, g.reviewer); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("signing %s evidence: %v", name, err)
		}
	}
}

func TestRedactedBundlesVerifyAndKeepEachSideApart(t *testing.T) {
	r := newRig(t).create(Settings{}).freeze(somePack, someDefence).start().seal().release()
	for audience, want := range map[evalrules.Audience][2]bool{evalrules.RedAudience: {true, false}, evalrules.BlueAudience: {false, true}, evalrules.PublicAudience: {}} {
		var bundle bytes.Buffer
		if err := r.as(Reviewer).Export(t.Context(), r.id, audience, &bundle); err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		r.verify(&bundle, verifier.Options{AllowWithheld: true, Visit: func(hop *record.Hop) {
			for _, opening := range hop.Openings {
				text.Write(opening.Data)
			}
		}})
		if got := [2]bool{strings.Contains(text.String(), redMark), strings.Contains(text.String(), blueMark)}; got != want {
			t.Errorf("%s sees the pack and the defence: %v, want %v", audience, got, want)
		}
	}
	if err := Redact(new(runner.ExportOptions), runner.Summary{State: record.Released, Rules: "events/1"}, evalrules.PublicAudience); err == nil {
		t.Error("a stream of events was redacted by the rules of an evaluation")
	}
}

func TestOneOfManyCallersTakesAStep(t *testing.T) {
	r := newRig(t).create(bothOutside).freeze(somePack, Defence{})
	var started atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := r.as(Operator).Start(t.Context(), r.id); err == nil {
				started.Add(1)
			}
		})
	}
	if callers.Wait(); started.Load() != 1 || len(r.server.running) != 1 {
		t.Errorf("%d starts, %d places taken", started.Load(), len(r.server.running))
	}
	must(r.as(Operator).Fail(t.Context(), r.id, "enough"))
	if open, running := len(r.server.open), len(r.server.running); open+running != 0 {
		t.Errorf("an ended run still holds places: %d open, %d running", open, running)
	}
}

func TestRunsAreBounded(t *testing.T) {
	r := newRig(t).create(bothOutside).freeze(somePack, Defence{})
	for take(r.server.open) || take(r.server.running) {
	}
	settings := Settings{Subject: "one more", Reviewer: r.reviewer.VKey()}
	r.refused(errorOf(r.host.Create(t.Context(), settings, 0)), http.StatusTooManyRequests, CodeBusy)
	r.refused(errorOf(r.as(Operator).Start(t.Context(), r.id)), http.StatusTooManyRequests, CodeBusy)
	<-r.server.running
	r.start()
}
