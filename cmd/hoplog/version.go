package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of hoplog and of its formats",
		Example: "  hoplog version",
		GroupID: groupOperate,
		Args:    cli.NoArguments,
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "hoplog", cli.Version()) },
	}
}
