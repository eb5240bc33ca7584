package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

func (c *call) release() (any, error) {
	var request Release
	if err := c.decode(&request, maxSmall); err != nil {
		return nil, err
	}
	hop, err := record.ParseHop(request.Leaf, request.Body)
	if err != nil {
		return nil, badRequest(fmt.Errorf("this is not a release: %w", err))
	}
	if hop.Leaf.Key != c.run.snapshot().Settings.Reviewer {
		return nil, badRequest(errors.New("the release is not signed by the reviewer's key that the run names"))
	}
	return c.step(func() error {
		return c.run.advance(func(ctx context.Context, j *runner.Run) error {
			if err := c.checkRelease(&hop, j); err != nil {
				return badRequest(err)
			}
			return j.Release(ctx, request.Leaf, request.Body)
		})
	})
}

// checkRelease tells the reviewer's mistakes from the server's troubles, which come later.
func (c *call) checkRelease(hop *record.Hop, j *runner.Run) error {
	leaf, body, terminal := &hop.Leaf, &hop.Body, j.Last()
	switch {
	case leaf.Class != record.ClassRelease || body.Kind != record.KindRelease || len(body.Content) > 0 ||
		leaf.Body != sha256.Sum256(hop.RawBody) || body.Awaited == nil || body.Awaited.Seq != terminal.Seq:
		return errors.New("this is not a release: make one with hoplog release")
	case leaf.Run != terminal.Run || leaf.Recorder != terminal.Recorder || leaf.Seq != terminal.Seq+1 ||
		leaf.Prev != record.LeafHash(terminal.Append(nil)):
		return errors.New("the release is for another ending than this run's: review this run's evidence")
	}
	cited, err := c.config.Recorder.Trust.Open(body.Awaited.Checkpoint)
	if err != nil {
		return fmt.Errorf("the release's checkpoint: %w", err)
	}
	if _, size := journal.Shipped(j.Dir()); cited.Size < size {
		return errors.New("the release's checkpoint does not hold the run's ending: cite the one in its evidence")
	}
	return leaf.Verify(leaf.Key, j.Origin())
}

func (c *call) results() (any, error) {
	if results := c.run.snapshot().Results; results != nil {
		return results, nil
	}
	return nil, errors.New("the run's results were not stored")
}

// Redact makes options leave in a run's bundle only what an audience may see.
// Before the release that is nothing: even a bare hop shows its decision.
func Redact(options *runner.ExportOptions, run runner.Summary, audience evalrules.Audience) error {
	switch {
	case run.State != record.Released:
		return fmt.Errorf("the run is %s, and nobody but its reviewer gets a bundle until it is RELEASED", run.State)
	case rules.Kind(run.Rules) != rules.Kind(evaluation.Rules):
		return errors.New("only an evaluation has a red, a blue and a public part")
	}
	options.Keep = func(hop *record.Hop, name string) bool { return evalrules.Visible(audience, hop.Body.Kind, name) }
	return nil
}

var audiences = map[Operation]evalrules.Audience{
	OpExportPublic: evalrules.PublicAudience,
	OpExportRed:    evalrules.RedAudience,
	OpExportBlue:   evalrules.BlueAudience,
}

// export writes the bundle to disk first, so that a failure is an error and not half a file.
func (c *call) export() (any, error) {
	var options runner.ExportOptions
	if c.op != OpReview {
		summary, err := runner.Summarize(c.config.Recorder.Home, c.run.id)
		if err != nil {
			return nil, err
		}
		if err := Redact(&options, summary, audiences[c.op]); err != nil {
			return nil, err
		}
	}
	out := filepath.Join(c.config.Dir, exportsDir, rand.Text())
	path, err := c.config.Recorder.ExportFile(c.req.Context(), c.run.id, out, options)
	if err != nil {
		return nil, err
	}
	defer os.Remove(path)
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	c.w.Header().Set("Content-Type", "application/zip")
	c.w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
	// A caller that stops reading must not hold up a drain.
	conn := http.NewResponseController(c.w)
	defer context.AfterFunc(c.ctx, func() { conn.SetWriteDeadline(time.Now().Add(5 * time.Second)) })()
	io.Copy(c.w, f)
	return nil, nil
}
