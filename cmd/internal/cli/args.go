package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// NoArguments refuses an argument, which is most often a flag's second value.
func NoArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.HasSubCommands() {
		return cobra.NoArgs(cmd, args)
	}
	return fmt.Errorf("%s takes no argument, and got %.80q. "+
		"A flag takes one value: repeat the flag for another\nSee %[1]s --help", cmd.CommandPath(), args[0])
}

// OneArgument requires exactly one argument, and says what it is.
func OneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give one argument: %s\nSee %s --help", what, cmd.CommandPath())
		}
		return nil
	}
}
