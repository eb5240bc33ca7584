package main

import (
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/sandbox"
)

func newStudyRolesCommand() *cobra.Command {
	var flags studyFlags
	cmd := &cobra.Command{
		Use:   "roles",
		Short: "Have every role ask the API for everything, in every state",
		Long: `Every role, and a missing, forged, expired, revoked and other run's token, asks
for every operation in every state of a run, over HTTP to a server of the study's
own on loopback. An attempt is wrong if its answer, the run's state afterwards or
the secrets in the answer are not as expected. This needs no Podman and no model.`,
		Example: "  hoplog study roles\n  hoplog study roles --json --out roles.hoplog",
		RunE: func(cmd *cobra.Command, _ []string) error {
			engine, err := sandbox.Open(cmd.Context(), sandbox.Config{NoIsolation: true})
			if err != nil {
				return err
			}
			defer engine.Close()
			return flags.run(cmd, study.Roles(engine))
		},
	}
	flags.add(cmd)
	return cmd
}
