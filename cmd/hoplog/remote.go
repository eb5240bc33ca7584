package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/home"
)

// remoteFlags are the flags of every command that calls hoplog serve.
type remoteFlags struct {
	server, tokenFile, ca string
	allowPlainHTTP        bool
}

func (f *remoteFlags) add(cmd *cobra.Command) {
	cmd.GroupID = groupParties
	flags := cmd.Flags()
	flags.StringVar(&f.tokenFile, "token", "",
		"the `FILE` of your token (default: the token in $HOPLOG_TOKEN, or the host's in this home)")
	flags.StringVar(&f.server, "server", "",
		"the `URL` of hoplog serve (default: $HOPLOG_SERVER, or the one in this home)")
	flags.StringVar(&f.ca, "ca", "", "trust only the PEM certificates in this `FILE` for the server")
	flags.BoolVar(&f.allowPlainHTTP, "allow-plain-http", false, "send the token to another machine without TLS")
}

// A remote is a server, and what the token says of its holder.
type remote struct {
	*api.Client
	token string
	role  api.Role
	run   record.RunID
}

func (f *remoteFlags) dial() (*remote, error) {
	h, err := home.Locate("")
	if err != nil {
		return nil, err
	}
	listed, _ := os.ReadFile(serverURLFile(h))
	local := strings.TrimSpace(string(listed))
	server := strings.TrimRight(cmp.Or(f.server, os.Getenv("HOPLOG_SERVER"), local), "/")
	if server == "" {
		return nil, errors.New("no server is running in this home: start hoplog serve, or name one with --server URL")
	}
	r := &remote{token: strings.TrimSpace(os.Getenv("HOPLOG_TOKEN"))}
	switch {
	case f.tokenFile != "":
		r.token, err = api.LoadToken(f.tokenFile)
	case r.token != "":
	case server == local: // the host's token goes nowhere else unasked
		r.token, err = api.LoadToken(hostTokenFile(h))
	default:
		err = errors.New("give your token with --token FILE, or in HOPLOG_TOKEN")
	}
	if err != nil {
		return nil, err
	}
	r.role, r.run, err = api.ReadToken(r.token)
	if err != nil {
		return nil, fmt.Errorf("HOPLOG_TOKEN: %w", err)
	}
	options, err := clientOptions(f.ca, f.allowPlainHTTP)
	if err != nil {
		return nil, err
	}
	r.Client, err = api.NewClient(server, r.token, options)
	return r, err
}

// onRun makes a command that acts on one run: the token's own, or the one that --run names.
func (f *remoteFlags) onRun(
	cmd *cobra.Command, do func(ctx context.Context, r *remote, args []string) error,
) *cobra.Command {
	f.add(cmd)
	prefix := cmd.Flags().String("run", "", "the run's `ID`, or its first digits; only the host's token needs it")
	if cmd.Args == nil {
		cmd.Args = cli.NoArguments
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := f.dial()
		if err != nil {
			return err
		}
		defer r.Close()
		if *prefix != "" {
			r.run, err = r.Find(cmd.Context(), *prefix)
			if err != nil {
				return err
			}
		} else if r.role == api.Host {
			return errors.New("give your role's token with --token FILE, or as the host, name the run with --run ID")
		}
		return do(cmd.Context(), r, args)
	}
	return cmd
}

// saveBundle writes a download to a private file, and says so if it moved another run's bundle aside.
func saveBundle(cmd *cobra.Command, out string, run record.RunID, download func(io.Writer) error) (string, error) {
	path, kept, err := runner.SaveBundle(out, run, download)
	if kept != "" {
		cmd.PrintErrf("The bundle that was at %s is kept as %s.\n", text.Line(path), text.Line(kept))
	}
	return path, err
}
