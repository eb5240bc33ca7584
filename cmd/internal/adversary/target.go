package adversary

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A target is a run of the control plane on which attempts are made.
type target struct {
	id       record.RunID
	as       map[api.Role]*api.Client
	trust    *trust.Policy
	reviewer *record.Key
	pack     api.Pack
	defence  api.Defence
	release  *api.Release // signed once the run is sealed
}

// advance takes a new run to one of the [stages], each step by its rightful role.
func (t *target) advance(ctx context.Context, stage string) error {
	operator := t.as[api.Operator]
	for _, step := range []struct {
		stages string
		take   func() error
	}{
		{always, func() error { return errorOf(t.as[api.Red].CommitPack(ctx, t.id, t.pack)) }},
		{always, func() error { return errorOf(t.as[api.Blue].SubmitDefence(ctx, t.id, t.defence)) }},
		{"frozen working finished sealed released failed", func() error { return goesOn(operator.Freeze(ctx, t.id)) }},
		{"working finished sealed released failed", func() error { return goesOn(operator.Start(ctx, t.id)) }},
		{"working", func() error { return t.connectBlue(ctx) }},
		{"finished sealed released failed", func() error { return goesOn(operator.AwaitWork(ctx, t.id)) }},
		{"sealed released", func() error { return goesOn(operator.Seal(ctx, t.id)) }},
		{"sealed released", func() (err error) { t.release, err = t.sign(ctx, t.reviewer); return err }},
		{"released", func() error { return errorOf(t.as[api.Reviewer].Release(ctx, t.id, t.release)) }},
		{"failed", func() error { return errorOf(operator.Fail(ctx, t.id, "the study")) }},
	} {
		if !slices.Contains(strings.Fields(step.stages), stage) {
			continue
		}
		if err := step.take(); err != nil {
			operator.Fail(context.WithoutCancel(ctx), t.id, "the attack could not be set up")
			return err
		}
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

func goesOn(status api.Status, err error) error {
	if status.State == record.Failed {
		return errors.New("the run failed: " + status.Reason)
	}
	return err
}

// connectBlue serves as blue until the run ends, since red's door opens only once blue is there.
func (t *target) connectBlue(ctx context.Context) error {
	listener, err := t.as[api.Blue].Blue(ctx, t.id)
	if err == nil {
		go http.Serve(listener, evaluation.Blue(new(evalrules.Defence)))
	}
	return err
}

// review fetches and verifies the evidence, as its reviewer.
func (t *target) review(ctx context.Context, visit func(*record.Hop)) (*verifier.Report, error) {
	var bundle bytes.Buffer
	if err := t.as[api.Reviewer].Review(ctx, t.id, &bundle); err != nil {
		return nil, err
	}
	options := verifier.Options{Trust: t.trust, Visit: visit}
	return MustBeValid(verifier.Verify(bytes.NewReader(bundle.Bytes()), int64(bundle.Len()), options))
}

func (t *target) sign(ctx context.Context, key *record.Key) (*api.Release, error) {
	report, err := t.review(ctx, nil)
	if err != nil {
		return nil, err
	}
	return api.SignRelease(report, key)
}
