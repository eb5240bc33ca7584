package adversary

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"example.com/hoplog/sandbox"
	studyrules "example.com/hoplog/verifier/rules/study"
)

var callers = slices.Concat(outsiders, insiders)

// RolesDesign returns the design of a study of [TryRoles].
func RolesDesign() studyrules.Design {
	return studyrules.Design{
		Study: "roles", Method: studyrules.MethodAttempts,
		Observations: len(callers) * len(operations) * len(stages),
		Settings: map[string]string{
			"callers":    strings.Join(callers, " "),
			"operations": strconv.Itoa(len(operations)),
			"stages":     strconv.Itoa(len(stages)),
		},
	}
}

// TryRoles has every caller ask the control plane for every operation in every
// state, over real HTTP. Each attempt is judged by its answer, by the state that
// it leaves the run in, and by which secrets the answer holds. The server is its
// own, on loopback, with a temporary home and log. It calls note concurrently.
func TryRoles(ctx context.Context, engine *sandbox.Engine, note func(studyrules.Attempt) error) error {
	return tryRoles(ctx, engine, stages, func(h http.Handler) http.Handler { return h }, note)
}

// tryRoles lets a test choose the stages, and put a fault in front of the server.
func tryRoles(ctx context.Context, engine *sandbox.Engine, stages []stage, wrap middleware, note noteFunc) error {
	return withServer(ctx, engine, wrap, func(s *server) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, at := range stages {
			group.Go(func() error { return s.observe(ctx, at, note) })
		}
		return group.Wait()
	})
}

type (
	middleware func(http.Handler) http.Handler
	noteFunc   func(studyrules.Attempt) error
)

// observe makes one stage's attempts. Whenever one moves the run on, rightly or not, the next gets a fresh run.
func (s *server) observe(ctx context.Context, at stage, note noteFunc) (err error) {
	var run *probedRun
	for _, op := range operations {
		for _, caller := range callers {
			if run == nil {
				if run, err = s.prepare(ctx, at); err != nil {
					return fmt.Errorf("making a run that is %s: %w", at.name, err)
				}
			}
			name := fmt.Sprintf("%s, %s, %s", caller, op.name, at.name)
			got, err := s.attempt(ctx, run, caller, op)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			want := expect(caller, op, at)
			if err := note(studyrules.Attempt{Name: name, Want: want.String(), Got: got.String()}); err != nil {
				return err
			}
			if got.state != at.state {
				run = nil
			}
		}
	}
	return nil
}

func (s *server) attempt(ctx context.Context, run *probedRun, caller string, op operation) (got result, _ error) {
	path := strings.NewReplacer("RUN", run.id.String(), "SPARE", run.spare).Replace(op.path)
	req, err := http.NewRequestWithContext(ctx, op.method, s.url+path, bytes.NewReader(run.bodies[op.name]))
	if err != nil {
		return got, err
	}
	if token := s.token(run, caller, op); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if op.name == "connect-blue" {
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", "hoplog-tunnel/1")
	}
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return got, err
	}
	defer resp.Body.Close()
	var body []byte
	if resp.StatusCode != http.StatusSwitchingProtocols {
		if body, err = unpack(resp); err != nil {
			return got, err
		}
	}

	got.answer = "ok"
	if resp.StatusCode >= 300 {
		var refusal map[string]string
		if json.Unmarshal(body, &refusal) != nil || refusal["reason"] == "" {
			refusal = map[string]string{"code": "with no JSON reason"}
		}
		got.answer = fmt.Sprintf("%d %s", resp.StatusCode, refusal["code"])
	}
	signs := [][2]string{{thePack, packMark}, {theDefence, defenceMark}, {theResults, "blocked_input"}, {aToken, "hoplog_"}}
	if slices.Contains(outsiders, caller) {
		signs = append(signs, [2]string{theRun, run.id.String()})
	}
	for _, sign := range signs {
		if bytes.Contains(body, []byte(sign[1])) {
			got.shows = append(got.shows, sign[0])
		}
	}
	status, err := s.host.Status(ctx, run.id)
	got.state = string(status.State)
	return got, err
}

// unpack returns an answer's text, which for a bundle is that of all its members.
func unpack(resp *http.Response) ([]byte, error) {
	body, err := io.ReadAll(resp.Body)
	if err != nil || !bytes.HasPrefix(body, []byte("PK")) {
		return body, err
	}
	archive, err := zip.NewReader(bytes.NewReader(body), int64(len(body)))
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			return nil, err
		}
		if _, err := text.ReadFrom(content); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}
