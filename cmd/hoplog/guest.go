package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox/guest"
)

// workloads lists all that this binary can run inside a sandbox.
var workloads = []guest.Workloads{
	evaluation.Workloads,
	agent.Workloads,
	samples.Workloads,
	adversary.Workloads,
	study.Workloads,
}

func newGuestCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "guest",
		Short:              "Run as the first process of a sandbox",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return &cli.ExitError{Status: guest.Run(args, workloads...)}
		},
	}
}
