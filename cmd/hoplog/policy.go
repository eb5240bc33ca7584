package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/bundle"
)

func newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Start, try out and draft an agent's policy",
		Example: "  hoplog policy starter > policy.yaml\n  hoplog policy check policy.yaml --url https://example.com/",
		GroupID: groupRecord,
		// Without these two, cobra would exit 0 on a misspelt subcommand.
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPolicyCheckCommand(), newPolicySuggestCommand(), &cobra.Command{
		Use:     "starter",
		Short:   "Print a policy to begin from",
		Example: "  hoplog policy starter > policy.yaml",
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), input.StarterPolicy)
			return err
		},
	})
	return cmd
}

func keyNames(vkeys []string) string {
	names := make([]string, len(vkeys))
	for i, vkey := range vkeys {
		names[i] = text.Line(record.KeyName(vkey))
	}
	return strings.Join(names, ", ")
}

// indent sets the words of a request apart from hoplog's own.
func indent(message string) string {
	var b strings.Builder
	for line := range strings.Lines(text.Block(message)) {
		b.WriteString("  | " + line)
	}
	return b.String()
}

func newPolicySuggestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "suggest BUNDLE",
		Short: "Draft a policy from a recorded run",
		Long: "Print a policy that lets through what a run did. It keeps the run's rules that deny or hold\n" +
			"something. The bundle is not verified: do that first if it is not your own.",
		Example: "  hoplog policy suggest run.hoplog > policy.yaml",
		Args:    cli.OneArgument("the bundle of an agent's run"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := bundle.Open(args[0])
			if err != nil {
				return err
			}
			defer r.Close()
			var draft agent.Draft
			for entry, err := r.Next(); err != io.EOF; entry, err = r.Next() {
				if err == nil {
					err = draft.Step(&entry.Hop)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
			}
			text, err := draft.Policy()
			fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
}
