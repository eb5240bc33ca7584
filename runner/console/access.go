package console

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/lifecycle"
	"example.com/hoplog/runner/report"
)

// An unended error names a run that has no bundle yet.
type unended struct{ runner.Summary }

func (*unended) Error() string { return "the run has not ended" }

// evidenceOf is the one way to a bundle, and asks anew each time whether it may
// be shown. A key is a run's id or an upload's name.
func (c *Console) evidenceOf(key string) (*evidence, error) {
	if strings.HasPrefix(key, uploadPrefix) {
		if e := c.shelf.find(key, 0); e != nil {
			return e, nil
		}
		return nil, refuse(http.StatusNotFound, "That upload is no longer here",
			"The console keeps the last %d until it stops. Upload the bundle again.", shelfSize)
	}
	id, err := record.ParseRunID(key)
	if err != nil {
		return nil, errNoPage
	}
	run, err := runner.Summarize(c.Recorder.Home, id)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, refuse(http.StatusNotFound, "There is no such run", "This home holds no run %s. If you have its bundle, upload that.", id)
	case err != nil:
		return nil, err
	case !run.Solo:
		return nil, refuse(http.StatusForbidden, "This run belongs to its parties", "Ask its reviewer for the bundle, and upload that.")
	case !lifecycle.Ended(run.State):
		return nil, &unended{run}
	}
	if e := c.shelf.find(key, run.Hops); e != nil {
		return e, nil
	}
	e, err := c.shelf.newEvidence(key, id.String()+".hoplog", report.Options{Trust: c.Recorder.Trust})
	if err != nil {
		return nil, err
	}
	e.edition, e.public = run.Hops, true
	return e, c.examine(e, func(ctx context.Context, w io.Writer) error {
		return c.Recorder.Export(ctx, id, w, runner.ExportOptions{})
	})
}
