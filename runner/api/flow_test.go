package api

import (
	"net/http"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api/rules"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/runner/score"
	"example.com/hoplog/verifier"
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
	if counts[score.BlockedInput] != 1 || counts.Total() != 2 {
		t.Errorf("counts: %v", counts)
	}
	recorder := must(r.recorder.Home.Key(home.Recorder)).VKey()
	r.review(verifier.Options{ExpectState: record.Released, Signers: []string{recorder, r.reviewer.VKey()}, Require: []string{"signers"}})
}
