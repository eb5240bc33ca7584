package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

func newInitCommand() *cobra.Command {
	var origin string
	var noLog bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make the home folder and its keys, and print the public ones",
		Long: `Make the home folder ($HOPLOG_HOME, or hoplog in the XDG data folder) and its keys, and print the
public ones. Any command does this on first use; init lets you name the log. It changes nothing that exists.`,
		Example: "  hoplog init\n  hoplog init --origin log.example.com/evals\n  hoplog init --no-log",
		GroupID: groupOperate,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Open("")
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			fmt.Fprintf(out, "home      %s\n", h.Dir)
			if noLog {
				if err := h.ForgoLog(); err != nil {
					return err
				}
			} else if origin != "" || !h.ForgoesLog() {
				key, err := h.LogKey(origin)
				if err != nil {
					return err
				}
				if name := record.KeyName(key.VKey()); origin != "" && name != origin {
					return fmt.Errorf("this home's log is already named %s: "+
						"set HOPLOG_HOME to a new folder for another", name)
				}
				fmt.Fprintf(out, "trust     %s\nlog       %s\n", h.TrustFile(), key.VKey())
			}
			for _, name := range []string{home.Recorder, home.Reviewer} {
				key, err := h.Key(name)
				if err != nil {
					return err
				}
				fmt.Fprintf(out, "%-9s %s\n", name, key.VKey())
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&origin, "origin", "",
		"the log's public `NAME`, such as a URL without its scheme (default: a random one)")
	cmd.Flags().BoolVar(&noLog, "no-log", false, "make no log key, for a home that records into another's log")
	cmd.MarkFlagsMutuallyExclusive("origin", "no-log")
	return cmd
}
