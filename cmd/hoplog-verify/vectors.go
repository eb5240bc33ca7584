//go:build !js

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/conformance"
)

// addVectorsFlag lets a reviewer test this very binary before trusting it.
func addVectorsFlag(cmd *cobra.Command) {
	var vectors bool
	cmd.Flags().BoolVar(&vectors, "vectors", false, "take the argument for a folder of conformance vectors, and run them")
	cmd.Example += "\n  hoplog-verify --vectors verifier/testdata/vectors"
	verify := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !vectors {
			return verify(cmd, args)
		}
		if len(args) > 1 {
			return errors.New("--vectors takes one folder")
		}
		return runVectors(cmd, args[0])
	}
}

func runVectors(cmd *cobra.Command, dir string) error {
	vectors, err := conformance.Load(dir)
	if err != nil {
		return err
	}
	failed := 0
	for _, v := range vectors {
		if err := v.Check(dir); err != nil {
			failed++
			fmt.Fprintf(cmd.OutOrStdout(), "FAIL %s: %s\n", text.Line(v.Name), text.Block(err.Error()))
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%d passed, %d failed\n", len(vectors)-failed, failed)
	if failed > 0 {
		return cli.ErrVerdict
	}
	return nil
}
