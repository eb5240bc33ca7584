package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/server"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
)

const airGapExample = `  hoplog log request > request.txt
  hoplog witness cosign request.txt --key witness.key --log "$LOG_VKEY" --state state --out response.txt
  hoplog log publish request.txt response.txt`

func newLogRequestCommand() *cobra.Command {
	var flags logFlags
	var old uint64
	cmd := &cobra.Command{
		Use:   "request",
		Short: "Print a checkpoint for an air-gapped witness to cosign",
		Long: `Print a request for the witnesses that have no URL in the trust file. Carry it to
each of them, and bring their responses to hoplog log publish. The log may go on running.`,
		Example: airGapExample,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := flags.open(cmd.Context(), server.Config{})
			if err != nil {
				return err
			}
			defer log.Close(cmd.Context())
			from := &old
			if !cmd.Flags().Changed("old") {
				from = nil
			}
			request, err := log.Request(cmd.Context(), from)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(request)
			}
			return err
		},
	}
	flags.add(cmd)
	cmd.Flags().Uint64Var(&old, "old", 0, "the `SIZE` that the witness last cosigned (default: as last published)")
	return cmd
}

func newLogPublishCommand() *cobra.Command {
	var flags logFlags
	cmd := &cobra.Command{
		Use:   "publish [REQUEST] RESPONSE...",
		Short: "Publish a checkpoint with the cosignatures of air-gapped witnesses",
		Long: `Publish the checkpoint in the first file, with the cosignatures in all the files.
Runs that wait for it then go on. The log may go on running.`,
		Example: airGapExample,
		Args:    cobra.RangeArgs(1, trust.MaxSignatures),
		RunE: func(cmd *cobra.Command, args []string) error {
			var files [][]byte
			for _, path := range args {
				file, err := text.ReadBytes(path, 2*trust.MaxCheckpointSize)
				if err != nil {
					return err
				}
				files = append(files, file)
			}
			log, err := flags.open(cmd.Context(), server.Config{})
			if err != nil {
				return err
			}
			defer log.Close(cmd.Context())
			cp, err := log.Publish(cmd.Context(), files...)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Published a checkpoint of %d entries.\n", cp.Size)
			return nil
		},
	}
	flags.add(cmd)
	return cmd
}
