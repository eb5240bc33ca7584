package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/server"
	"example.com/hoplog/runner/home"
)

// recordersFlag names the file of the recorders that a log admits.
type recordersFlag struct{ file string }

func (f *recordersFlag) add(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&f.file, "recorders", "",
		"the `FILE` of the public keys that may append, one a line (default: the home's)")
}

func (f *recordersFlag) path() (string, error) {
	if f.file != "" {
		return f.file, nil
	}
	h, err := home.Open("")
	if err != nil {
		return "", err
	}
	return h.RecordersFile(), nil
}

func newLogRecordersCommand() *cobra.Command {
	var recorders recordersFlag
	cmd := &cobra.Command{
		Use:   "recorders",
		Short: "List, add and revoke the keys that may append",
		Long: `List the recorders that the log admits. A running log follows a change from its
next batch on. A recorder finds its own public key with hoplog init.`,
		Example: "  hoplog log recorders\n  hoplog log recorders add recorder.pub",
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := recorders.path()
			if err != nil {
				return err
			}
			vkeys, err := server.ListRecorders(path)
			for _, vkey := range vkeys {
				fmt.Fprintln(cmd.OutOrStdout(), vkey)
			}
			return err
		},
	}
	recorders.add(cmd)
	edit := func(verb, short string, change func(path, vkey string) error) *cobra.Command {
		return &cobra.Command{
			Use:     verb + " KEY",
			Short:   short,
			Example: fmt.Sprintf("  hoplog log recorders %s recorder.pub", verb),
			Args:    cli.OneArgument("a recorder's public key, or its .pub file"),
			RunE: func(_ *cobra.Command, args []string) error {
				vkey, err := cli.PublicKey(args[0])
				if err != nil {
					return err
				}
				path, err := recorders.path()
				if err != nil {
					return err
				}
				return change(path, vkey)
			},
		}
	}
	cmd.AddCommand(
		edit("add", "Let a recorder append", func(path, vkey string) error { return server.AddRecorder(path, vkey) }),
		edit("revoke", "Stop a recorder from appending; what it has logged stays", server.RevokeRecorder))
	return cmd
}
