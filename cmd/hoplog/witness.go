package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/daemon"
	"example.com/hoplog/log/text"
	"example.com/hoplog/witness"
)

func newWitnessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "witness",
		GroupID: groupOperate,
		Short:   "Cosign a log's checkpoints, so that it cannot show two histories",
		Example: `  hoplog witness serve --key witness.key --log "$LOG_VKEY" --state state`,
		// Without these two, cobra would exit 0 on a misspelt subcommand.
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newWitnessCreateCommand(), newWitnessServeCommand(), newWitnessCosignCommand())
	return cmd
}

type witnessFlags struct {
	keyFiles, logs []string
	state          string
}

func (f *witnessFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.keyFiles, "key", nil,
		"the witness's private key `FILE`, or the .pub file of a key in ssh-agent (repeatable)")
	cmd.Flags().StringArrayVar(&f.logs, "log", nil,
		"a log's public key, as `[ORIGIN=]VKEY` or as its .pub file (repeatable)")
	cmd.Flags().StringVar(&f.state, "state", "", "the `DIR` that remembers what was cosigned")
	cmd.MarkFlagRequired("key")
	cmd.MarkFlagRequired("state")
}

func readWitnessKey(path string) (*witness.Key, error) {
	if strings.HasSuffix(path, ".pub") {
		signer, err := findAgentKey(path)
		if err != nil {
			return nil, err
		}
		return witness.NewKey(signer)
	}
	private, err := text.Read(path, witness.MaxRequestSize)
	if err != nil {
		return nil, err
	}
	key, err := witness.ParseKey(string(private))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func newWitnessCreateCommand() *cobra.Command {
	var keyFile, state, name string
	cmd := &cobra.Command{
		Use:   "create --key FILE --state DIR",
		Short: "Start a witness's memory, once",
		Long: `Make the state of a new witness, and print its public key. Do this once for a key:
a witness that starts afresh can be made to cosign a fork.`,
		Example: `  hoplog witness create --key witness.key --state state
  hoplog witness create --name witness.example.org/w1 --key witness.key --state state`,
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if name != "" {
				if _, err := writeNewKey(cmd, keyFile, name, false); err != nil {
					return err
				}
			}
			key, err := readWitnessKey(keyFile)
			if errors.Is(err, os.ErrNotExist) {
				return fmt.Errorf("%w: to make a new key, name the witness with --name", err)
			}
			if err != nil {
				return err
			}
			if err := witness.Create(state); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), key.VKey())
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "",
		"the witness's private key `FILE`, or the .pub file of a key in ssh-agent")
	cmd.Flags().StringVar(&state, "state", "", "the `DIR` that will remember what was cosigned")
	cmd.Flags().StringVar(&name, "name", "", "make the --key file, for a witness of this public `NAME`")
	cmd.MarkFlagRequired("key")
	cmd.MarkFlagRequired("state")
	return cmd
}

func (f *witnessFlags) open(logger *slog.Logger) (*witness.Witness, []*witness.Key, error) {
	var keys []*witness.Key
	for _, path := range f.keyFiles {
		key, err := readWitnessKey(path)
		if err != nil {
			return nil, nil, err
		}
		keys = append(keys, key)
	}
	logs := make([]string, len(f.logs))
	for i, value := range f.logs {
		var err error
		logs[i], err = cli.PublicKey(value)
		if err != nil {
			return nil, nil, fmt.Errorf("--log: %w", err)
		}
	}
	w, err := witness.Open(witness.Config{Keys: keys, Logs: logs, Dir: f.state, Logger: logger})
	return w, keys, err
}

func newWitnessServeCommand() *cobra.Command {
	var flags witnessFlags
	var lists []string
	var interval time.Duration
	server := daemon.Flags{Rate: 500}
	cmd := &cobra.Command{
		Use:   "serve --key FILE --log VKEY... --state DIR",
		Short: "Run a witness that speaks C2SP tlog-witness",
		Long: `Run a witness. It prints its address, then the line that pins it in a trust
file. It is worth most on a machine that the log's operator does not control.`,
		Example: `  hoplog witness serve --key witness.key --log "$LOG_VKEY" --state /var/lib/witness \
      --listen :7443 --tls-cert cert.pem --tls-key key.pem`,
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval <= 0 {
				return errors.New("--log-list-interval must be above zero")
			}
			d, err := server.Listen(cmd)
			if err != nil {
				return err
			}
			defer d.Close()
			w, keys, err := flags.open(d.Logger)
			if err != nil {
				return err
			}
			defer w.Close()
			for _, list := range lists {
				added, err := w.Discover(cmd.Context(), list)
				if errors.Is(err, witness.ErrListAway) {
					d.Logger.Warn("cannot use a log list", "error", err)
				} else if err != nil {
					return err
				} else {
					d.Logger.Info("discovered logs", "count", added)
				}
			}
			if len(lists) == 0 && w.Len() == 0 {
				return errors.New("name the logs to serve with --log or --log-list")
			}
			go w.Follow(cmd.Context(), lists, interval)
			d.Metrics.MustRegister(w)
			return d.Serve(cmd.Context(), daemon.Service{
				Handler:      w,
				Health:       w.Health,
				MaxBody:      witness.MaxRequestSize,
				ReadTimeout:  10 * time.Second,
				WriteTimeout: time.Minute,
				Ready: func() {
					for _, key := range keys {
						fmt.Fprintln(cmd.OutOrStdout(), key.TrustLine(d.URL))
					}
				},
			})
		},
	}
	flags.add(cmd)
	server.Add(cmd, "127.0.0.1:7381")
	cmd.Flags().StringArrayVar(&lists, "log-list", nil,
		"also serve the logs of the witness network's list at `FILE|URL` (repeatable)")
	cmd.Flags().DurationVar(&interval, "log-list-interval", time.Hour, "how often to look for new logs in the lists")
	return cmd
}

func newWitnessCosignCommand() *cobra.Command {
	var flags witnessFlags
	var out string
	cmd := &cobra.Command{
		Use:   "cosign REQUEST --key FILE --log VKEY... --state DIR",
		Short: "Cosign one checkpoint from a file, on a machine with no network",
		Long: `Cosign the checkpoint in a request file, by the same rules as a running witness.
The exit status is 1 if the checkpoint is refused.`,
		Example: `  hoplog witness cosign request.txt --key witness.key --log log.pub --state state --out response.txt`,
		Args:    cli.OneArgument("the request file, from hoplog log request"),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := text.Read(args[0], witness.MaxRequestSize)
			if err != nil {
				return err
			}
			w, _, err := flags.open(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			if err != nil {
				return err
			}
			defer w.Close()
			response, err := w.AddCheckpoint(request)
			if refusal, ok := errors.AsType[*witness.Refusal](err); ok {
				if refusal.Status == http.StatusConflict {
					err = fmt.Errorf("%w: write it again with hoplog log request --old %d", err, refusal.Size)
				}
				return &cli.ExitError{Status: 1, Err: fmt.Errorf("%s: %w", args[0], err)}
			} else if err != nil {
				return err
			}
			if out != "" {
				err = os.WriteFile(out, response, 0o644)
				if err == nil {
					return nil
				}
				// The state has moved on, so the same request would now be refused.
				err = fmt.Errorf("%w: the response is on standard output instead", err)
			}
			_, printErr := cmd.OutOrStdout().Write(response)
			return errors.Join(err, printErr)
		},
	}
	flags.add(cmd)
	cmd.MarkFlagRequired("log")
	cmd.Flags().StringVar(&out, "out", "", "write the response to this `FILE` (default: standard output)")
	return cmd
}
