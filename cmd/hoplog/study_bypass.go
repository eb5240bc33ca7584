package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
)

func newStudyBypassCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "bypass",
		Short: "Try each way a browser has of getting round the broker",
		Long: `Chromium tries seventeen channels, from fetch to WebRTC, each against a forbidden
listener on this machine's loopback interface. It does so in a sandbox through
the proxy, in a sandbox ignoring the proxy, and with no sandbox. That last is the
control, in which every channel must leak. This needs Podman and Chromium.`,
		Example: "  hoplog study bypass\n  hoplog study bypass --json --out bypass.hoplog",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := agent.FindBrowser(); err != nil {
				return err
			}
			isolated, err := sandbox.Open(cmd.Context(), sandbox.Config{})
			if err != nil {
				return err
			}
			defer isolated.Close()
			plain, err := sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: true})
			if err != nil {
				return err
			}
			defer plain.Close()
			return flags.run(cmd, study.Bypass(isolated, plain, cmd.ErrOrStderr()))
		},
	}
	flags.add(cmd)
	return cmd
}
