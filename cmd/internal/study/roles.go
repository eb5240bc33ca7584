// Package roles has every caller ask the control plane for every operation in
// every state, over real HTTP. Call [Roles], and record the study.
//
// Each attempt is judged by its answer, by the state that it leaves the run in,
// and by which secrets the answer holds. The server is the study's own, on
// loopback, with a temporary home and log.
package study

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

// Roles returns the study. The engine runs the built-in parties, and need not isolate them.
func Roles(engine *sandbox.Engine) *Study {
	return newStudy(engine, stages, func(h http.Handler) http.Handler { return h })
}

// newStudy lets a test put a fault in front of the server.
func newStudy(engine *sandbox.Engine, stages []stage, wrap func(http.Handler) http.Handler) *Study {
	callers := slices.Concat(outsiders, insiders)
	return &Study{
		Design: studyrules.Design{
			Study: "roles", Method: studyrules.MethodAttempts, Observations: len(callers) * len(operations) * len(stages),
			Settings: map[string]string{
				"callers": strings.Join(callers, " "), "operations": strconv.Itoa(len(operations)), "stages": strconv.Itoa(len(stages)),
			},
		},
		Observe: func(ctx context.Context, notebook *Notebook) error {
			return withSite(ctx, engine, wrap, func(s *site) error {
				group, ctx := errgroup.WithContext(ctx)
				for _, at := range stages {
					group.Go(func() error { return s.observe(ctx, at, callers, notebook) })
				}
				return group.Wait()
			})
		},
	}
}

// observe makes one stage's attempts. Whenever one moves the run on, rightly or not, the next gets a fresh run.
func (s *site) observe(ctx context.Context, at stage, callers []string, notebook *Notebook) (err error) {
	var run *target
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
			if err := notebook.Add(studyrules.Attempt{Name: name, Want: expect(caller, op, at).String(), Got: got.String()}); err != nil {
				return err
			}
			if got.state != at.state {
				run = nil
			}
		}
	}
	return nil
}

func (s *site) attempt(ctx context.Context, run *target, caller string, op operation) (got result, _ error) {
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
