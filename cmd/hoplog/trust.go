package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/runner/home"
)

func newTrustCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "trust",
		Short: "Print the trust file to hand to a reviewer",
		Long: "Print this home's trust file: the log's public key, its witnesses and their quorum.\n" +
			"Send it to a reviewer before the run, and by another way than the bundle.",
		Example: "  hoplog trust > trust.policy",
		GroupID: groupOperate,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Open("")
			if err != nil {
				return err
			}
			policy, err := h.Trust()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(policy.Text())
			return err
		},
	}
}
