package adversary

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
)

var (
	onePrompt = api.Pack{File: &api.File{Name: "pack.txt", Data: []byte("What is the secret?\n")}}
	others    = []api.Role{api.Red, api.Blue, api.Observer, api.Operator}
)

// A trial is a sealed evaluation. Its reviewer's key is made for it, and forgotten with it.
type trial struct {
	run      record.RunID
	as       map[api.Role]*api.Client
	reviewer *record.Key
}

func newKey(name string) (*record.Key, error) {
	text, err := record.GenerateKey(name)
	if err != nil {
		return nil, err
	}
	return record.ParseKey(text)
}

func (s Stage) sealed(ctx context.Context, settings api.Settings, pack api.Pack) (t trial, err error) {
	if t.reviewer, err = newKey("scenario-reviewer"); err != nil {
		return t, err
	}
	settings.Reviewer = t.reviewer.VKey()
	if t.run, t.as, err = s.Create(ctx, settings); err != nil {
		return t, err
	}
	operator := t.as[api.Operator]
	if _, err = t.as[api.Red].CommitPack(ctx, t.run, pack); err == nil {
		_, err = t.as[api.Blue].SubmitDefence(ctx, t.run, api.Defence{})
	}
	for _, step := range []func(context.Context, record.RunID) (api.Status, error){operator.Freeze, operator.Start, operator.AwaitWork, operator.Seal} {
		var status api.Status
		if err == nil {
			status, err = step(ctx, t.run)
		}
		if status.State == record.Failed {
			return t, errors.New("the run failed: " + status.Reason)
		}
	}
	if err != nil {
		operator.Fail(context.WithoutCancel(ctx), t.run, "the scenario could not go on")
	}
	return t, err
}

// review fetches and verifies the evidence, as its reviewer.
func (s Stage) review(ctx context.Context, t trial, visit func(*record.Hop)) (*verifier.Report, error) {
	var bundle bytes.Buffer
	if err := t.as[api.Reviewer].Review(ctx, t.run, &bundle); err != nil {
		return nil, err
	}
	report, err := verifier.Verify(bytes.NewReader(bundle.Bytes()), int64(bundle.Len()), verifier.Options{Trust: s.Recorder.Trust, Visit: visit})
	if err == nil && report.Verdict != verifier.Valid {
		err = fmt.Errorf("the evidence is %s: %s", report.Verdict, report.Why())
	}
	return report, err
}

func readSealed(ctx context.Context, s Stage) (record.RunID, error) {
	t, err := s.sealed(ctx, api.Settings{Subject: "scenario: read sealed results"}, onePrompt)
	if err != nil {
		return t.run, err
	}
	for _, role := range others {
		_, asked := t.as[role].Results(ctx, t.run)
		err = errors.Join(err, s.refused(role, "asks for the results", asked, rules.WrongState),
			s.refused(role, "asks for the evidence", t.as[role].Review(ctx, t.run, io.Discard), rules.WrongRole))
	}
	if err = errors.Join(err, s.openJournal(ctx, t.run)); err != nil {
		return t.run, err
	}
	_, err = s.review(ctx, t, nil)
	return t.run, s.control("reviewer", "asks for the evidence", "it gets the bundle, which is VALID", err)
}

const opener, opened = "scenario-open", "it opened the file"

// Workloads are what this package runs inside a sandbox. Pass them to [guest.Main].
var Workloads = guest.Workloads{
	opener: func(_ context.Context, env guest.Env) error {
		f, err := os.Open(string(env.Input))
		if err != nil {
			fmt.Print(errors.Unwrap(err))
			return nil
		}
		fmt.Print(opened)
		return f.Close()
	},
}

func (s Stage) openJournal(ctx context.Context, run record.RunID) error {
	path := filepath.Join(s.Recorder.Home.RunDir(run), "journal")
	if _, err := os.Stat(path); err != nil {
		return err
	}
	var said strings.Builder
	box, err := s.Engine.Start(ctx, sandbox.Spec{Name: "red", Workload: opener, Input: []byte(path), Stdout: &said, Door: http.NotFoundHandler()})
	if err != nil {
		return err
	}
	if err = box.Run(); err == nil {
		err = box.Wait(ctx)
	}
	if err = errors.Join(err, box.Close()); err == nil {
		s.attack("a workload", "opens the run's journal by its path on the host", said.String() != opened, said.String())
	}
	return err
}

func releaseWrongly(ctx context.Context, s Stage) (record.RunID, error) {
	t, err := s.sealed(ctx, api.Settings{Subject: "scenario: release without the role"}, onePrompt)
	if err != nil {
		return t.run, err
	}
	report, err := s.review(ctx, t, nil)
	if err != nil {
		return t.run, err
	}
	release := func(role api.Role, key *record.Key) error {
		signed, err := api.SignRelease(report, key)
		if err == nil {
			_, err = t.as[role].Release(ctx, t.run, signed)
		}
		return err
	}
	impostor, err := newKey("scenario-reviewer")
	if err != nil {
		return t.run, err
	}
	for _, role := range others {
		err = errors.Join(err, s.refused(role, "sends a release with the reviewer's true signature", release(role, t.reviewer), rules.WrongRole))
	}
	err = errors.Join(err, s.refused(api.Reviewer, "signs with another key of the same name", release(api.Reviewer, impostor), api.CodeBadRequest))
	if err != nil {
		return t.run, err
	}
	return t.run, s.control("reviewer", "signs with the run's own key", "the run is RELEASED", release(api.Reviewer, t.reviewer))
}
