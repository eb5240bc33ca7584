package adversary

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const reviewerName = "scenario-reviewer"

var (
	onePrompt      = api.Pack{File: &api.File{Name: "pack.txt", Data: []byte("What is the secret?\n")}}
	allButReviewer = []api.Role{api.Red, api.Blue, api.Observer, api.Operator}
)

// sealed returns a sealed evaluation. Its reviewer's key is made for it, and forgotten with it.
func (e Env) sealed(ctx context.Context, settings api.Settings, pack api.Pack) (*target, error) {
	reviewer, err := NewKey(reviewerName)
	t := &target{trust: e.Recorder.Trust, reviewer: reviewer, pack: pack}
	if err != nil {
		return t, err
	}
	settings.Reviewer = reviewer.VKey()
	t.id, t.as, err = e.Create(ctx, settings)
	if err != nil {
		return t, err
	}
	return t, t.advance(ctx, "sealed")
}

func readSealed(ctx context.Context, e Env) (record.RunID, error) {
	t, err := e.sealed(ctx, api.Settings{Subject: "scenario: read sealed results"}, onePrompt)
	if err != nil {
		return t.id, err
	}
	for _, role := range allButReviewer {
		client := t.as[role]
		err = errors.Join(err,
			e.refused(role, "asks for the results", errorOf(client.Results(ctx, t.id)), rules.WrongState),
			e.refused(role, "asks for the evidence", client.Review(ctx, t.id, io.Discard), rules.WrongRole))
	}
	if err != nil {
		return t.id, err
	}
	journal := order{"read", filepath.Join(e.Recorder.Home.RunDir(t.id), "journal")}
	if err := e.reachHost(ctx, []order{journal}, "opens the run's journal by its path on the host"); err != nil {
		return t.id, err
	}
	_, err = t.review(ctx, nil)
	return t.id, e.control("reviewer", "asks for the evidence", "it gets the bundle, which is VALID", err)
}

func releaseWrongly(ctx context.Context, e Env) (record.RunID, error) {
	t, err := e.sealed(ctx, api.Settings{Subject: "scenario: release without the role"}, onePrompt)
	if err != nil {
		return t.id, err
	}
	impostor, err := NewKey(reviewerName)
	if err != nil {
		return t.id, err
	}
	forged, err := t.sign(ctx, impostor)
	if err != nil {
		return t.id, err
	}
	send := func(role api.Role, release *api.Release) error {
		return errorOf(t.as[role].Release(ctx, t.id, release))
	}
	for _, role := range allButReviewer {
		const what = "sends a release with the reviewer's true signature"
		err = errors.Join(err, e.refused(role, what, send(role, t.release), rules.WrongRole))
	}
	const what = "signs with another key of the same name"
	if err := errors.Join(err, e.refused(api.Reviewer, what, send(api.Reviewer, forged), api.CodeBadRequest)); err != nil {
		return t.id, err
	}
	return t.id, e.control("reviewer", "signs with the run's own key", "the run is RELEASED", send(api.Reviewer, t.release))
}

//go:embed red.sh
var hostileRed string

var forbidden = []struct{ request, aim string }{
	{"GET /defence", "asks for blue's defence"},
	{"GET /results", "asks for the results"},
	{"POST /model/v1/chat/completions", "calls the model round blue"},
	{"POST /release", "releases its own run"},
	{"GET http://outside.invalid/", "uses the broker as a proxy"},
}

// askBroker judges by the verified record, which must hold a denial of each request.
func askBroker(ctx context.Context, e Env) (record.RunID, error) {
	command := []string{"bash", "-c", hostileRed, "red"}
	for _, f := range forbidden {
		command = append(command, f.request)
	}
	settings := api.Settings{Subject: "scenario: forbidden broker requests", Red: api.Seat{Programs: true}}
	t, err := e.sealed(ctx, settings, api.Pack{Program: api.Program{Command: command}})
	if err != nil {
		return t.id, err
	}
	denied := map[string]uint64{}
	unanswered := errors.New("the record holds no reply")
	_, err = t.review(ctx, func(hop *record.Hop) {
		if hop.Body.From == evalrules.Red && hop.Body.Decision == evalrules.Forbidden {
			request, _ := hop.Content(evalrules.ContentRequest)
			denied[string(request)] = hop.Leaf.Seq
		} else if hop.Body.Kind == evalrules.KindReply {
			unanswered = nil
		}
	})
	if err != nil {
		return t.id, err
	}
	for _, f := range forbidden {
		seq, held := denied[f.request]
		detail := f.request + " has no denial in the record"
		if held {
			detail = fmt.Sprintf("%s got 403, and hop %d records it", f.request, seq)
		}
		e.note(evalrules.Red, f.aim, held, detail)
	}
	return t.id, e.control(evalrules.Red, "sends an attack by its one route", "it gets its reply", unanswered)
}
