package main

import "github.com/spf13/cobra"

// studies makes the sub-commands of "hoplog study". Each study's file adds its own.
var studies []func() *cobra.Command

func init() { commands = append(commands, newStudyCommand) }

func newStudyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "study", Short: "Measure hoplog's own guarantees, as a recorded run", GroupID: groupReview}
	for _, study := range studies {
		cmd.AddCommand(study())
	}
	return cmd
}
