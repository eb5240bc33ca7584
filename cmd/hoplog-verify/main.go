//go:build !js

// Hoplog-verify is "hoplog verify" alone: a small program with no network code,
// for reviewers who want to read or build as little as they can.
package main

import (
	"os"

	"example.com/hoplog/cmd/internal/cli"
)

func main() {
	cmd := cli.NewVerifyCommand("hoplog-verify", nil)
	cmd.Version = cli.Version()
	cmd.CompletionOptions.DisableDefaultCmd = true
	addVectorsFlag(cmd)
	os.Exit(cli.Run(cmd))
}
