package console

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"example.com/hoplog/cmd/internal/archive"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// A noBundleError names a run that has no bundle yet, or none for this role.
type noBundleError struct {
	runner.Summary
	Controlled bool     // it is the control plane's
	Role       api.Role // the one that was asked for, if any
}

func (*noBundleError) Error() string { return "the run has no bundle to show" }

// evidenceOf is the one way to a bundle, and asks anew each time whether it may
// be shown. A key is an upload's name, a run's id, or that with a dot and a role.
func (c *Console) evidenceOf(ctx context.Context, key string) (*evidence, error) {
	if strings.HasPrefix(key, uploadPrefix) {
		if e := c.cache.find(key, 0); e != nil {
			return e, nil
		}
		return nil, refuse(http.StatusNotFound, "That upload is no longer here",
			"The console keeps the last %d until it stops. Upload the bundle again.", cacheSize)
	}
	name, role, _ := strings.Cut(key, ".")
	id, err := record.ParseRunID(name)
	if err != nil {
		return nil, errNoPage
	}
	run, err := runner.Summarize(c.Recorder.Home, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse(http.StatusNotFound, "There is no such run", "This home holds no run %s. If you have its bundle, upload that.", id)
	} else if err != nil {
		return nil, err
	}
	source, err := c.sourceOf(ctx, run, api.Role(role))
	if err != nil {
		return nil, err
	}
	c.cache.admitting.Lock()
	defer c.cache.admitting.Unlock()
	if e := c.cache.find(key, run.Hops); e != nil {
		return e, nil
	}
	e, err := c.cache.newEvidence(key, id.String()+".hoplog", report.Options{Trust: c.Recorder.Trust, AllowWithheld: source.redacted})
	if err != nil {
		return nil, err
	}
	e.edition, e.Role = run.Hops, source.role
	e.public = !source.redacted && (source.role == "" || run.State == record.Released)
	return e, c.examine(e, source.export)
}

// A source is where a run's bundle comes from.
type source struct {
	role     api.Role
	redacted bool
	export   func(context.Context, io.Writer) error
}

// sourceOf reads from the home only what no party is blind to: a run that one
// person made, or the control plane's record of its own denials. For any other
// it asks the control plane, with the token of one role.
func (c *Console) sourceOf(ctx context.Context, run runner.Summary, asked api.Role) (source, error) {
	if run.Interrupted {
		return source{}, &noBundleError{Summary: run}
	}
	if run.Solo || run.Rules == rules.Control1 {
		if !record.Ended(run.State) {
			return source{}, &noBundleError{Summary: run}
		}
		return source{export: func(ctx context.Context, w io.Writer) error {
			return c.Recorder.Export(ctx, run.Run, w, runner.ExportOptions{
				Blob: archive.Blobs(ctx, c.Recorder.Home.RunDir(run.Run)),
			})
		}}, nil
	}
	role := c.roles.choose(run.Run, asked, api.Reviewer)
	client, err := c.roles.client(ctx, run.Run, role)
	if err != nil {
		return source{}, err
	}
	status, err := client.Status(ctx, run.Run)
	if err != nil {
		return source{}, err
	}
	audience, redacted := evalrules.PublicAudience, true
	switch may := func(op api.Operation) bool { return slices.Contains(status.May, op) }; {
	case may(api.OpReview):
		redacted = false
	case may(api.OpExportRed):
		audience = evalrules.RedAudience
	case may(api.OpExportBlue):
		audience = evalrules.BlueAudience
	case !may(api.OpExportPublic):
		return source{}, &noBundleError{run, true, asked}
	}
	return source{role, redacted, func(ctx context.Context, w io.Writer) error {
		if redacted {
			return client.Export(ctx, run.Run, audience, w)
		}
		return client.Review(ctx, run.Run, w)
	}}, nil
}
