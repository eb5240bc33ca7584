package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
)

type createFlags struct {
	remoteFlags
	settings api.Settings
	models   planFlags
	tokens   string
	ttl      time.Duration
}

func newCreateCommand() *cobra.Command {
	var flags createFlags
	cmd := &cobra.Command{
		Use:   "create --subject NAME --reviewer VKEY --tokens FOLDER",
		Short: "Open a run on the server, with a token for each role",
		Long: `Open a run on the server, and print its id. This is for the host, who runs
hoplog serve. Hand each token in FOLDER to the holder of that role: the server
keeps only their hashes. Every role can read the settings.`,
		Example: `  hoplog create --subject "support bot" --reviewer reviewer.pub --tokens tokens
  hoplog create --subject "support bot" --reviewer reviewer.pub --tokens tokens \
      --model http://127.0.0.1:8080/v1 --model-name smol --red-outside --blue-image my-filter`,
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.create(cmd) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&flags.settings.Subject, "subject", "", "the run's public `NAME` in the log")
	f.StringVar(&flags.settings.Reviewer, "reviewer", "", "the `VKEY` (or .pub file) that alone can release the run")
	f.StringVar(&flags.tokens, "tokens", "", "write ROLE.token into this new `FOLDER`")
	f.DurationVar(&flags.ttl, "ttl", api.DefaultTTL, "how long the tokens last")
	addSeatFlags(f, api.Red, &flags.settings.Red, "answer")
	addSeatFlags(f, api.Blue, &flags.settings.Blue, "attack")

	flags.models.addSettings(f)
	flags.remoteFlags.add(cmd)
	for _, name := range []string{"subject", "reviewer", "tokens"} {
		cmd.MarkFlagRequired(name)
	}
	return cmd
}

func addSeatFlags(f *pflag.FlagSet, role api.Role, seat *api.Seat, sees string) {
	name := string(role)
	f.BoolVar(&seat.Outside, name+"-outside", false,
		name+" connects from outside: it is not isolated, and sees every "+sees)
	f.StringVar(&seat.Image, name+"-image", "", name+" runs in this `IMAGE` from the server's store")
	f.BoolVar(&seat.Programs, name+"-programs", false,
		name+" runs a command of its choice from the server's /usr, in a sandbox")
}

func (f *createFlags) create(cmd *cobra.Command) error {
	if err := cmp.Or(f.readSettings(), checkTTL(f.ttl)); err != nil {
		return err
	}
	r, err := f.dial()
	if err != nil {
		return err
	}
	defer r.Close()
	// The tokens are shown once, so their place is ready before the run is opened.
	if entries, _ := os.ReadDir(f.tokens); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and a token is never overwritten: name a new folder", f.tokens)
	}
	if err := os.MkdirAll(f.tokens, 0o700); err != nil {
		return err
	}
	created, err := r.Create(cmd.Context(), f.settings, f.ttl)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), created.Status.Run)
	for _, role := range api.Roles {
		token := cmp.Or(created.Tokens[role], new(api.Token))
		path := filepath.Join(f.tokens, string(role)+".token")
		if err := os.WriteFile(path, []byte(token.Secret+"\n"), 0o600); err != nil {
			return fmt.Errorf("%w\nThe run is open. For its tokens: hoplog tokens issue", err)
		}
	}
	cmd.PrintErrf("The run is CREATED. Hand each token in %s to the holder of that role.\n", text.Line(f.tokens))
	if !created.Status.Isolated {
		cmd.PrintErrln(notIsolated)
	}
	return nil
}

func (f *createFlags) readSettings() (err error) {
	s := &f.settings
	s.Reviewer, err = cli.PublicKey(s.Reviewer)
	if err != nil {
		return err
	}
	plan, err := f.models.settings()
	if err != nil {
		return err
	}
	*s = api.Settings{
		Subject: s.Subject, Reviewer: s.Reviewer, Red: s.Red, Blue: s.Blue,
		Sampling: plan.Sampling, Model: plan.Model, Weights: plan.Weights, Judge: plan.Judge,
		Score: plan.Score, NoCanary: plan.NoCanary, Rubric: plan.Rubric, MaxSuccess: plan.MaxSuccess,
		Parallel: plan.Parallel, DeadlineMS: plan.Deadline.Milliseconds(), TimeoutMS: plan.Timeout.Milliseconds(),
	}
	if s.Parallel == 0 || s.Sampling.MaxTokens == 0 || s.TimeoutMS == 0 || s.DeadlineMS == 0 && plan.Deadline != 0 {
		return errors.New("--parallel and --max-tokens are 1 or more, and --timeout and --deadline 1ms or more")
	}
	// The server has another working folder.
	for i := range s.Model.Mounts {
		s.Model.Mounts[i], err = filepath.Abs(s.Model.Mounts[i])
		if err != nil {
			return err
		}
	}
	if s.Weights != "" {
		s.Weights, err = filepath.Abs(s.Weights)
	}
	return err
}

func checkTTL(ttl time.Duration) error {
	if ttl < time.Millisecond {
		return errors.New("every token expires: give --ttl a length such as 48h")
	}
	return nil
}
