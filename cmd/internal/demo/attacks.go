package demo

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"example.com/hoplog/cmd/internal/adversary"
)

// needsSandbox returns a stage that plays an attack which a plain process would simply get away with.
func needsSandbox(attack adversary.Attack) stageFunc {
	return func(s *session, ctx context.Context) (string, error) {
		if !s.engine.Isolated() {
			return "", skipped("not tried, since there is no sandbox")
		}
		return s.attack(ctx, attack, "")
	}
}

// recorded returns a stage that plays an attack in a run of its own, and keeps the bundle.
func recorded(attack adversary.Attack, bundle string) stageFunc {
	return func(s *session, ctx context.Context) (string, error) {
		if runtime.GOOS == "windows" {
			return "", skipped("not tried, since it needs Linux or macOS")
		}
		if s.recorder == nil {
			return "", errNoServers
		}
		return s.attack(ctx, attack, s.kept(bundle))
	}
}

// attack passes only if something was tried, and nothing got through.
func (s *session) attack(ctx context.Context, attack adversary.Attack, out string) (string, error) {
	var held []string
	var breaches []error
	note := func(a adversary.Attempt) {
		line := fmt.Sprintf("%s %s: %s", a.Who, a.What, a.Detail)
		switch a.Result {
		case adversary.Held:
			held = append(held, line)
		case adversary.Breached:
			breaches = append(breaches, errors.New(line))
		}
	}
	_, err := attack(ctx, adversary.Env{Recorder: s.recorder, Engine: s.engine, Out: out, Note: note})
	err = errors.Join(append(breaches, err)...)
	if err == nil && held == nil {
		err = errors.New("nothing was tried")
	}
	return strings.Join(held, "; "), err
}
