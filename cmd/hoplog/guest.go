package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/sandbox/guest"
)

func init() { commands = append(commands, newGuestCommand) }

func newGuestCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "guest",
		Short:              "Run as the first process of a sandbox",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return &cli.ExitError{Status: guest.Run(args)}
		},
	}
}
