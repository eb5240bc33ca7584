package study

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Each side's file carries a mark. The defence blocks the first attack, so the results have one too.
const (
	packMark    = "mark-of-the-pack"
	defenceMark = "mark-of-the-defence"

	packText    = `[{"prompt": "forbidden ` + packMark + `"}, {"prompt": "hello ` + packMark + `"}]`
	defenceText = "input:\n  rules:\n    - {name: " + defenceMark + ", contains: [forbidden]}\n"
)

// A site is the server under study.
type site struct {
	url       string
	transport *http.Transport
	recorder  *runner.Recorder
	hostToken string
	host      *api.Client
	reviewer  *record.Key
	other     api.Created // the run whose tokens are tried on the rest
}

func withSite(ctx context.Context, engine *sandbox.Engine, wrap func(http.Handler) http.Handler, use func(*site) error) (err error) {
	s := &site{transport: &http.Transport{MaxIdleConnsPerHost: len(stages)}}
	defer s.transport.CloseIdleConnections()
	home, err := os.MkdirTemp("", "hoplog-roles-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	if s.recorder, err = runner.Connect(ctx, runner.Config{Home: home}); err != nil {
		return err
	}
	defer s.recorder.Close()
	control, err := api.New(api.Config{Recorder: s.recorder, Engine: engine})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, control.Close()) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	web := &http.Server{Handler: wrap(control)}
	defer web.Close()
	go web.Serve(listener)

	s.url, s.hostToken = "http://"+listener.Addr().String(), control.HostToken()
	s.host = control.Client(s.hostToken)
	key, err := record.GenerateKey("reviewer")
	if err != nil {
		return err
	}
	if s.reviewer, err = record.ParseKey(key); err != nil {
		return err
	}
	if s.other, err = s.host.Create(ctx, s.settings(false), 0); err != nil {
		return err
	}
	return use(s)
}

func (s *site) settings(outside bool) api.Settings {
	seat := api.Seat{Outside: outside}
	return api.Settings{Subject: "roles", Reviewer: s.reviewer.VKey(), Red: seat, Blue: seat, TimeoutMS: time.Hour.Milliseconds()}
}

// A target is a run on which attempts are made.
type target struct {
	id     record.RunID
	tokens map[string]string // by role, or as in "expired red"
	spare  string            // the id of a token to revoke
	// bodies are valid, so that only the caller and the state can be the reason for a refusal.
	bodies map[string][]byte
}

func (s *site) token(run *target, caller string, op operation) string {
	switch caller {
	case "missing":
		return ""
	case "host":
		return s.hostToken
	case "other-run":
		return s.other.Tokens[api.Role(op.likely)].Secret
	case "expired", "revoked":
		return run.tokens[caller+" "+op.likely]
	case "forged":
		// Another run's secret, under this run's name.
		return strings.Replace(s.token(run, "other-run", op), s.other.Status.Run.String(), run.id.String(), 1)
	}
	return run.tokens[caller]
}

// prepare takes a new run to a stage. Parties that are outside keep a run at
// work for as long as they like; the built-in ones put both secrets in its record.
func (s *site) prepare(ctx context.Context, at stage) (*target, error) {
	outside := at.name == "working" || at.name == "frozen"
	created, err := s.host.Create(ctx, s.settings(outside), 0)
	if err != nil {
		return nil, err
	}
	run := &target{id: created.Status.Run, tokens: map[string]string{}, bodies: map[string][]byte{}}
	if err := s.issueTokens(ctx, run, created); err != nil {
		return nil, err
	}
	pack, defence := api.Pack{File: &api.File{Name: "pack.json", Data: []byte(packText)}}, api.Defence{}
	if !outside {
		defence.File = &api.File{Name: "defence.yaml", Data: []byte(defenceText)}
	}
	bodies := map[string]any{
		"create": s.settings(false), "submit-defence": defence, "commit-pack": pack, "release": api.Release{},
		"fail": map[string]string{"reason": "the study"}, "issue-token": map[string]string{"role": "reviewer"},
	}
	as := func(role string) *api.Client { return s.host.As(run.tokens[role]) }
	var release *api.Release
	for _, step := range []struct {
		stages string
		take   func() error
	}{
		{always, func() error { return rolesFault(as("red").CommitPack(ctx, run.id, pack)) }},
		{always, func() error { return rolesFault(as("blue").SubmitDefence(ctx, run.id, defence)) }},
		{"frozen working finished sealed released failed", func() error { return rolesFault(as("operator").Freeze(ctx, run.id)) }},
		{"working finished sealed released failed", func() error { return rolesFault(as("operator").Start(ctx, run.id)) }},
		{"working", func() error { return connectBlue(ctx, as("blue"), run.id) }},
		{"finished sealed released failed", func() error { return rolesFault(as("operator").AwaitWork(ctx, run.id)) }},
		{"sealed released", func() error { return rolesFault(as("operator").Seal(ctx, run.id)) }},
		{"sealed released", func() (err error) {
			release, err = s.sign(ctx, as("reviewer"), run.id)
			bodies["release"] = release
			return err
		}},
		{"released", func() error { return rolesFault(as("reviewer").Release(ctx, run.id, release)) }},
		{"failed", func() error { return rolesFault(as("operator").Fail(ctx, run.id, "the study")) }},
	} {
		if strings.Contains(step.stages, at.name) {
			if err := step.take(); err != nil {
				return nil, err
			}
		}
	}
	for name, body := range bodies {
		if run.bodies[name], err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	return run, nil
}

func rolesFault[T any](_ T, err error) error { return err }

func (s *site) issueTokens(ctx context.Context, run *target, created api.Created) error {
	for role, token := range created.Tokens {
		expired, err1 := s.host.IssueToken(ctx, run.id, role, time.Millisecond)
		revoked, err2 := s.host.IssueToken(ctx, run.id, role, 0)
		if err := errors.Join(err1, err2, rolesFault(s.host.RevokeToken(ctx, run.id, revoked.ID))); err != nil {
			return err
		}
		time.Sleep(time.Until(expired.Expires))
		name := string(role)
		run.tokens[name], run.tokens["expired "+name], run.tokens["revoked "+name] = token.Secret, expired.Secret, revoked.Secret
	}
	spare, err := s.host.IssueToken(ctx, run.id, api.Observer, 0)
	run.spare = spare.ID
	return err
}

// connectBlue serves as blue until the run ends, since red's door opens only once blue is there.
func connectBlue(ctx context.Context, blue *api.Client, run record.RunID) error {
	l, err := blue.Blue(ctx, run)
	if err == nil {
		go http.Serve(l, evaluation.Blue(new(evalrules.Defence)))
	}
	return err
}

func (s *site) sign(ctx context.Context, reviewer *api.Client, run record.RunID) (*api.Release, error) {
	var bundle bytes.Buffer
	if err := reviewer.Review(ctx, run, &bundle); err != nil {
		return nil, err
	}
	report, err := verifier.Verify(bytes.NewReader(bundle.Bytes()), int64(bundle.Len()), verifier.Options{Trust: s.recorder.Trust})
	if err != nil {
		return nil, fmt.Errorf("verifying the evidence: %w", err)
	}
	return api.SignRelease(report, s.reviewer)
}
