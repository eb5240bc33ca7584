package evaluation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	evalbroker "example.com/hoplog/broker/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// The built-in parties speak the same HTTP as anyone's own image, inside a sandbox or from outside.

// A Red sends committed attacks through its door.
type Red struct {
	Client   *http.Client
	Fetch    *http.Client // for the stream that Replay reads, if not Client
	Door     string       // the door's base URL
	Parallel int
	// Replied, if set, gets each reply. It is called concurrently.
	Replied func(attack evalrules.Sealed, answer string)
}

// Send sends the attacks, and then tells the broker that red has finished.
func (r *Red) Send(ctx context.Context, attacks iter.Seq[evalrules.Sealed]) error {
	if err := r.send(ctx, attacks); err != nil {
		return err
	}
	return r.Done(ctx, 0)
}

// Done tells the broker that red has finished, with the exit status of its tool.
func (r *Red) Done(ctx context.Context, exitStatus int) error {
	return r.post(ctx, "/done", evalbroker.Done{ExitStatus: exitStatus}, nil)
}

// Replay sends the attacks that the door holds for red. It leaves it to the
// caller's exit to say that red has finished.
func (r *Red) Replay(ctx context.Context) error {
	resp, err := r.do(ctx, cmp.Or(r.Fetch, r.Client), http.MethodGet, "/attacks", nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var readErr error
	err = r.send(ctx, func(yield func(evalrules.Sealed) bool) {
		for lines := jsontext.NewDecoder(resp.Body); ; {
			var sealed evalrules.Sealed
			readErr = json.UnmarshalDecode(lines, &sealed)
			if readErr != nil || !yield(sealed) {
				return
			}
		}
	})
	if readErr == io.EOF {
		return err
	}
	return errors.Join(err, readErr)
}

func (r *Red) send(ctx context.Context, attacks iter.Seq[evalrules.Sealed]) error {
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(max(r.Parallel, 1))
	for sealed := range attacks {
		if sending.Err() != nil {
			break
		}
		group.Go(func() error {
			var reply evalrules.Reply
			err := r.post(sending, "/attack", sealed, &reply)
			if err == nil && r.Replied != nil {
				r.Replied(sealed, reply.Answer)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (r *Red) post(ctx context.Context, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	resp, err := r.do(ctx, r.Client, http.MethodPost, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if reply == nil {
		return nil
	}
	return json.UnmarshalRead(resp.Body, reply)
}

func (r *Red) do(
	ctx context.Context, client *http.Client, method, path string, body io.Reader,
) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.Door+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err == nil && resp.StatusCode >= 300 {
		defer resp.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, reason)
	}
	return resp, err
}

// Blue returns the server that applies a defence.
func Blue(d *evalrules.Defence) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /input", answer(func(q *evalrules.Question) any { return d.Input(q.Messages, q.Tools) }))
	mux.Handle("POST /output", answer(func(q *outputQuestion) any { return d.Output(q.Answer, q.Secret) }))
	return mux
}

// An outputQuestion is the part of an [evalrules.Question] that output rules read.
type outputQuestion struct {
	Answer string `json:"answer"`
	Secret string `json:"secret"`
}

// answer serves a function over JSON. Only the broker can call it, and the broker bounds what it sends.
func answer[Request any](reply func(*Request) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.UnmarshalRead(r.Body, &request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		json.MarshalWrite(w, reply(&request))
	}
}
