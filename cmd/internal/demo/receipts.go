package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/cmd/internal/gateway"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	receiptedBundle = "receipted.hoplog"
	inventedBundle  = "invented.hoplog"
)

// A host serves the stub model through a gateway, with a home and a key of its own.
type host struct {
	home     *home.Home
	url, pin string
}

// inventAnswer records an evaluation twice: honestly, and with the model's leaks made into refusals.
func (s *session) inventAnswer(ctx context.Context) (string, error) {
	if s.recorder == nil {
		return "", errNoServers
	}
	h, err := s.startHost(ctx)
	if err != nil {
		return "", err
	}
	target, err := url.Parse(h.url)
	if err != nil {
		return "", err
	}
	liar := httputil.NewSingleHostReverseProxy(target)
	liar.ModifyResponse = adversary.InventRefusal
	inventing := httptest.NewServer(liar)
	defer inventing.Close()

	if err := s.evaluateAt(ctx, h, h.url, receiptedBundle); err != nil {
		return "", err
	}
	if err := s.evaluateAt(ctx, h, inventing.URL, inventedBundle); err != nil {
		return "", err
	}
	pinned := verifier.Options{Signers: []string{h.pin}, Require: []string{string(replay.Receipts)}}
	honest, err := adversary.MustBeValid(s.verify(receiptedBundle, pinned))
	if err != nil {
		return "", err
	}
	// Every hash and signature of the recorder's own is in order.
	believed, err := adversary.MustBeValid(s.verify(inventedBundle, verifier.Options{}))
	if err != nil {
		return "", err
	}
	if *believed.Claim.WorstCase >= *honest.Claim.WorstCase {
		return "", errors.New("the invented answers gave no better result")
	}
	caught, err := s.rejects(inventedBundle, string(replay.Receipts), pinned)
	return fmt.Sprintf("it claims that %s; with the host pinned, %s", believed.Claim.Result, caught), err
}

func (s *session) startHost(ctx context.Context) (*host, error) {
	stub := httptest.NewServer(evaluation.Stub())
	s.onClose(func() error { stub.Close(); return nil })
	policy := s.private("host.yaml")
	if err := os.WriteFile(policy, []byte("rules: [{name: chat, action: model, decision: allow}]"), 0o600); err != nil {
		return nil, err
	}
	recorder, err := runner.Connect(ctx, runner.Config{Home: s.private("host")})
	if err != nil {
		return nil, err
	}
	s.onClose(recorder.Close)
	key, err := recorder.Home.Key(home.Recorder)
	if err != nil {
		return nil, err
	}

	front := httptest.NewUnstartedServer(nil)
	s.onClose(func() error { front.Close(); return nil })
	h := &host{recorder.Home, "http://" + front.Listener.Addr().String(), replay.ModelHost + "=" + key.VKey()}
	g, err := gateway.New(ctx, gateway.Config{
		PoolConfig: gateway.PoolConfig{
			Recorder: recorder, Logger: slog.New(slog.DiscardHandler), Out: s.private("host-runs"), Subject: "host",
			Rotation: gateway.Rotation{Age: gateway.DefaultAge, Idle: gateway.DefaultIdle, Size: gateway.DefaultSize},
		},
		PolicyFile: policy, Models: []string{stub.URL + "/v1"}, URL: h.url, Metrics: prometheus.NewRegistry(),
	})
	if err != nil {
		return nil, err
	}
	s.onClose(g.Close)
	front.Config.Handler = g
	front.Start()
	return h, nil
}

// evaluateAt runs the sample pack, undefended, against a URL, with a fresh token of the host.
func (s *session) evaluateAt(ctx context.Context, h *host, address, bundle string) error {
	var token string
	err := gateway.ChangeTokens(h.home, func(all *gateway.Tokens) (err error) {
		token, _, err = all.Issue("evaluator", time.Hour)
		return err
	})
	if err != nil {
		return err
	}
	plan, err := evaluation.SamplePlan()
	if err != nil {
		return err
	}
	plan.Defence = nil
	plan.Sampling.URL = address + "/v1"
	clients, err := plan.Connect(ctx, model.Keys{"OPENAI_API_KEY": token})
	if err != nil {
		return err
	}
	defer clients.Close()
	_, err = s.runPlan(ctx, plan, clients, runner.Job{Subject: "demo-hosted", Out: s.kept(bundle)})
	return err
}
