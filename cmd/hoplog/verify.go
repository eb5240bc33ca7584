package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
)

func newVerifyCommand() *cobra.Command {
	cmd := cli.NewVerifyCommand("hoplog verify")
	cmd.GroupID = groupReview
	return cmd
}
