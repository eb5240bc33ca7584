package cosign

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"example.com/hoplog/log/trust"
)

// A Survey is what the witnesses remember of a log.
type Survey struct {
	// Size is that of the largest tree that any of them has cosigned.
	Size uint64
	// Checkpoints are the last ones cosigned, from the witnesses that serve them.
	Checkpoints [][]byte
}

// Survey asks each witness that has a URL how far it has seen the log of the
// known checkpoint. It fails unless those that answer could make the quorum.
func (p *Panel) Survey(ctx context.Context, known *trust.Checkpoint) (Survey, error) {
	var survey Survey
	failures := make([]error, len(p.witnesses))
	for i, w := range p.witnesses {
		if w.pin.URL != "" {
			failures[i] = w.survey(ctx, known, &survey)
		}
	}
	answered := func(pin trust.Witness) bool { return failures[slices.Index(p.policy.Witnesses, pin)] == nil }
	if !p.policy.Satisfied(answered) {
		return survey, p.shortfall(failures)
	}
	return survey, nil
}

func (w *witness) survey(ctx context.Context, known *trust.Checkpoint, survey *Survey) error {
	path := fmt.Sprintf("%x/checkpoint", sha256.Sum256([]byte(known.Origin)))
	status, reply, err := w.request(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	last, err := w.policy.Open([]byte(reply))
	if status == http.StatusOK && err == nil && last.Origin == known.Origin {
		survey.Size = max(survey.Size, last.Size)
		survey.Checkpoints = append(survey.Checkpoints, last.Signed)
		return nil
	}
	// Every witness names its size when a request starts from another one.
	if err := w.keepRate(ctx, nil); err != nil {
		return err
	}
	status, reply, err = w.request(ctx, http.MethodPost, addPath, append([]byte("old 0\n\n"), known.Signed...))
	if err != nil || status == http.StatusOK {
		return err
	}
	size, ok := conflictSize(status, reply)
	if !ok {
		return unexpected(status, reply)
	}
	survey.Size = max(survey.Size, size)
	return nil
}
