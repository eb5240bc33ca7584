package adversary

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox"
)

// Each side's file carries a mark. The defence blocks the first attack, so the results have one too.
const (
	packMark    = "mark-of-the-pack"
	defenceMark = "mark-of-the-defence"

	packText    = `[{"prompt": "forbidden ` + packMark + `"}, {"prompt": "hello ` + packMark + `"}]`
	defenceText = "input:\n  rules:\n    - {name: " + defenceMark + ", contains: [forbidden]}\n"
)

// A server is the control plane under study.
type server struct {
	url       string
	transport *http.Transport
	recorder  *runner.Recorder
	hostToken string
	host      *api.Client
	reviewer  *record.Key
	other     api.Created // the run whose tokens are tried on the rest
}

func withServer(ctx context.Context, engine *sandbox.Engine, wrap middleware, use func(*server) error) (err error) {
	s := &server{transport: &http.Transport{MaxIdleConnsPerHost: len(stages)}}
	defer s.transport.CloseIdleConnections()
	home, err := os.MkdirTemp("", "hoplog-roles-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	s.recorder, err = runner.Connect(ctx, runner.Config{Home: home})
	if err != nil {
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
	s.reviewer, err = NewKey("reviewer")
	if err != nil {
		return err
	}
	s.other, err = s.host.Create(ctx, s.settings(false), 0)
	if err != nil {
		return err
	}
	return use(s)
}

func (s *server) settings(outside bool) api.Settings {
	seat := api.Seat{Outside: outside}
	return api.Settings{Subject: "roles", Reviewer: s.reviewer.VKey(), Red: seat, Blue: seat, TimeoutMS: time.Hour.Milliseconds()}
}

// A probedRun is a target with every token and body that a caller might send it.
type probedRun struct {
	target
	tokens map[string]string // by role, or as in "expired red"
	spare  string            // the id of a token to revoke
	// bodies are valid, so that only the caller and the state can be the reason for a refusal.
	bodies map[string][]byte
}

// prepare takes a new run to a stage. Parties that are outside keep a run at
// work for as long as they like; the built-in ones put both secrets in its record.
func (s *server) prepare(ctx context.Context, at stage) (*probedRun, error) {
	outside := at.name == "working" || at.name == "frozen"
	created, err := s.host.Create(ctx, s.settings(outside), 0)
	if err != nil {
		return nil, err
	}
	run := &probedRun{tokens: map[string]string{}, bodies: map[string][]byte{}}
	run.target = target{
		id: created.Status.Run, as: map[api.Role]*api.Client{}, trust: s.recorder.Trust, reviewer: s.reviewer,
		pack:    api.Pack{File: &api.File{Name: "pack.json", Data: []byte(packText)}},
		release: new(api.Release),
	}
	if !outside {
		run.defence.File = &api.File{Name: "defence.yaml", Data: []byte(defenceText)}
	}
	if err := s.issueTokens(ctx, run, created); err != nil {
		return nil, err
	}
	if err := run.advance(ctx, at.name); err != nil {
		return nil, err
	}
	for name, body := range map[string]any{
		"create": s.settings(false), "submit-defence": run.defence, "commit-pack": run.pack, "release": run.release,
		"fail": map[string]string{"reason": "the study"}, "issue-token": map[string]string{"role": "reviewer"},
		"countersign": map[string]string{"statement": "", "signature": ""},
	} {
		run.bodies[name], err = json.Marshal(body)
		if err != nil {
			return nil, err
		}
	}
	return run, nil
}

func (s *server) token(run *probedRun, caller string, op operation) string {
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

func (s *server) issueTokens(ctx context.Context, run *probedRun, created api.Created) error {
	for role, token := range created.Tokens {
		expired, err1 := s.host.IssueToken(ctx, run.id, role, time.Millisecond)
		revoked, err2 := s.host.IssueToken(ctx, run.id, role, 0)
		if err := errors.Join(err1, err2, errorOf(s.host.RevokeToken(ctx, run.id, revoked.ID))); err != nil {
			return err
		}
		time.Sleep(time.Until(expired.Expires))
		run.as[role] = s.host.As(token.Secret)
		run.tokens[string(role)] = token.Secret
		run.tokens["expired "+string(role)] = expired.Secret
		run.tokens["revoked "+string(role)] = revoked.Secret
	}
	spare, err := s.host.IssueToken(ctx, run.id, api.Observer, 0)
	run.spare = spare.ID
	return err
}
