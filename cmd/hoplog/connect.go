package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/sandbox/tunnel"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

type connectFlags struct{ kept, defence, forward, key string }

func newConnectCommand() *cobra.Command {
	var flags connectFlags
	cmd := &cobra.Command{
		Use:   "connect [-- COMMAND…]",
		Short: "Play red or blue from this machine, outside the server's sandboxes",
		Long: `Play red or blue from this machine, in a run that was created with --red-outside
or --blue-outside. It only dials out. It waits for the start, and returns when
the work is over. The record says that this party was not isolated.

Red sends the pack that it committed or kept. An adaptive red runs COMMAND, with
OPENAI_BASE_URL and OPENAI_API_KEY set for the run. Blue applies a defence file,
or forwards the broker's calls to a server of its own.

With --signing-key, the party signs for all that it sent and got, once the work
is over. A reader who pins its key then needs no trust in the server for that.`,
		Example: `  hoplog connect --kept attacks.kept --token red.token
  hoplog connect --token red.token -- python3 attack.py
  hoplog connect --defence defence.yaml --token blue.token
  hoplog connect --forward 127.0.0.1:8000 --token blue.token`,
		Args: cobra.ArbitraryArgs,
	}
	cmd.Flags().StringVar(&flags.kept, "kept", "",
		"as red, send the attacks in this `FILE` from hoplog commit --keep")
	cmd.Flags().StringVar(&flags.defence, "defence", "", "as blue, apply this YAML `FILE`")
	cmd.Flags().StringVar(&flags.forward, "forward", "", "as blue, pass each call to your own server at `HOST:PORT`")
	cmd.Flags().StringVar(&flags.key, "signing-key", "",
		"countersign with the private key in this `FILE`, from hoplog keygen")
	cmd.MarkFlagsMutuallyExclusive("kept", "defence", "forward")
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, args []string) error {
		if cmd.Flags().Changed("signing-key") {
			key, err := home.ReadKey(flags.key)
			if err != nil {
				return err
			}
			r.Client = r.Countersigning(key)
		}
		play, err := flags.player(cmd, r, args)
		if err != nil {
			return err
		}
		waiting := func(state record.State) { cmd.PrintErrf("The run is %s. Waiting for its start.\n", state) }
		status, err := r.Join(ctx, r.run, waiting, play)
		if failed := failure(status); failed != nil {
			return failed
		} else if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "The work is over, after %s.\n", countAttacks(status.Done, status.Total))
		if flags.key != "" {
			fmt.Fprintf(out, "The server took your countersignature. Readers pin it as %s=KEY.\n", r.role)
		}
		return nil
	})
}

// player reads every file before the wait for the start.
func (f *connectFlags) player(
	cmd *cobra.Command, r *remote, command []string,
) (func(context.Context, api.Status) error, error) {
	asBlue := f.defence != "" || f.forward != ""
	switch {
	case r.role == api.Blue && asBlue && len(command) == 0:
		serve, err := f.blue(r)
		return func(ctx context.Context, _ api.Status) error { return r.ServeBlue(ctx, r.run, serve) }, err
	case r.role == api.Blue:
		return nil, errors.New("blue connects with --defence FILE or --forward HOST:PORT, and nothing else")
	case r.role != api.Red:
		return nil, fmt.Errorf("only red and blue connect, and this token is for %s", r.role)
	case asBlue || f.kept != "" && len(command) > 0:
		return nil, errors.New("red connects with --kept FILE, a command, or neither")
	}

	send, err := f.red(cmd, r, command)
	return func(ctx context.Context, status api.Status) error { return r.PlayRed(ctx, status, send) }, err
}

// red returns what sends red's attacks, and then says that it has finished.
func (f *connectFlags) red(
	cmd *cobra.Command, r *remote, command []string,
) (func(context.Context, *evaluation.Red) error, error) {
	if f.kept != "" {
		kept, err := api.LoadKept(f.kept, r.run)
		return func(ctx context.Context, red *evaluation.Red) error { return red.Send(ctx, kept.All()) }, err
	}
	if len(command) == 0 {
		return func(ctx context.Context, red *evaluation.Red) error {
			if err := red.Replay(ctx); err != nil {
				return fmt.Errorf("%w\nIf the server does not hold your pack, give --kept FILE or a command", err)
			}
			return red.Done(ctx, 0)
		}, nil
	}
	_, err := exec.LookPath(command[0])
	return func(ctx context.Context, red *evaluation.Red) error {
		tool := exec.CommandContext(ctx, command[0], command[1:]...)
		tool.Env = append(os.Environ(), "OPENAI_BASE_URL="+red.Door+"/v1", "OPENAI_API_KEY="+r.token)
		tool.Stdin = cmd.InOrStdin()
		tool.Stdout = cmd.OutOrStdout()
		tool.Stderr = cmd.ErrOrStderr()
		err := tool.Run()
		status := tool.ProcessState.ExitCode()
		if err != nil && status != evalrules.RedFound {
			return fmt.Errorf("%s: %w\nThe run waits for red until its timeout: connect again to go on", command[0],
				err)
		}
		return red.Done(ctx, status)
	}, err
}

func (f *connectFlags) blue(r *remote) (func(net.Listener) error, error) {
	if f.forward != "" {
		if _, _, err := net.SplitHostPort(f.forward); err != nil || strings.Contains(f.forward, "/") {
			return nil, errors.New("--forward takes HOST:PORT, such as 127.0.0.1:8000")
		}
		if f.key == "" {
			return func(l net.Listener) error { return tunnel.Forward(l, f.forward) }, nil
		}
		own := r.WatchBlue(api.ForwardBlue(f.forward))
		return func(l net.Listener) error { return http.Serve(l, own) }, nil
	}
	rules, err := evaluation.LoadDefence(f.defence)
	return func(l net.Listener) error { return http.Serve(l, r.WatchBlue(evaluation.Blue(rules))) }, err
}
