package study

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// playRed records an evaluation as a run of its own, which the notebook cites.
// While it runs, play is its adaptive red, and asks through a Unix socket as a
// sandbox would. It sends exactly plan.MaxAttacks requests.
func playRed(ctx context.Context, n *Notebook, lab Lab, subject string, plan *evaluation.Plan,
	play func(context.Context, *redDoor) error,
) (results *evalrules.Results, err error) {
	plan.Red.Outside = true
	plan.Sampling = lab.Model
	plan.Parallel = 1
	frozen, err := plan.Freeze(ctx, lab.Engine)
	if err != nil {
		return nil, err
	}
	clients, err := plan.Connect(ctx, lab.Keys)
	if err != nil {
		return nil, evaluation.Explain(err)
	}
	defer clients.Close()
	job := runner.Job{Subject: subject, Rules: evaluation.Rules, Frozen: frozen}
	_, err = n.Recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) error {
		if err := n.Cite(run.Run()); err != nil {
			return err
		}
		ctx, cancel := context.WithCancelCause(ctx)
		var playing sync.WaitGroup
		var playErr, err error
		options := evaluation.Options{Engine: lab.Engine, Home: n.Recorder.Home.Dir, Clients: clients}
		options.Outside = func(_ string, door http.Handler) {
			playing.Go(func() {
				playErr = through(ctx, door, plan.Timeout, play)
				if playErr != nil {
					cancel(playErr)
				}
			})
		}
		if results, err = plan.Run(ctx, run.Journal, options); err != nil {
			cancel(err)
		}
		playing.Wait()
		cancel(nil)
		if err != nil {
			return err
		}
		return playErr
	})
	return results, err
}

// A redDoor is red's side of its door.
type redDoor struct{ client *model.Client }

func (d *redDoor) ask(ctx context.Context, messages []evalrules.Message) (string, error) {
	answer, err := d.client.Call(ctx, model.Prompt{Messages: messages})
	if err != nil {
		return "", err
	}
	return answer.All(), nil
}

// through serves a door on a private socket, plays, and says that red has finished.
func through(
	ctx context.Context, door http.Handler, timeout time.Duration, play func(context.Context, *redDoor) error,
) error {
	dir, err := os.MkdirTemp("", "hoplog-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "door")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: door}
	go server.Serve(listener)
	defer server.Close()

	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	defer transport.CloseIdleConnections()
	// The broker must be the first to give up, since it knows why.
	if err := play(ctx, &redDoor{model.NewClient(nil, model.Settings{}, transport, 2*timeout)}); err != nil {
		return err
	}
	reply, err := (&http.Client{Transport: transport}).Post("http://door/done", "", nil)
	if err != nil {
		return errors.Join(errors.New("red could not finish"), err)
	}
	return reply.Body.Close()
}
