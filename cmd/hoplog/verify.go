package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner/evaluation"
)

func newVerifyCommand() *cobra.Command {
	cmd := cli.NewVerifyCommand("hoplog verify", evaluation.PackCases)
	cmd.GroupID = groupReview
	return cmd
}
