package main

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
)

func newMCPCommand() *cobra.Command {
	var flags recordFlags
	var gate gateFlags
	var headers []string
	cmd := &cobra.Command{
		Use:   "mcp --policy FILE --out BUNDLE -- (SERVER... | URL)",
		Short: "Put a policy and a record between an MCP client and its server",
		Long: `Put this in an MCP client's configuration in place of the server's own command.
Each tool call is decided and recorded before the server hears of it. The server
is a command that speaks stdio, or the URL of one that speaks streamable HTTP.

Standard output carries the protocol alone. The bundle is written when the client
closes; give --out a folder, so that each start of the client gets its own.`,
		Example: `  hoplog mcp --policy policy.yaml --out runs/ -- npx -y @modelcontextprotocol/server-everything
  hoplog mcp --policy policy.yaml --out runs/ --header 'Authorization: Bearer $TOKEN' -- https://example.com/mcp`,
		GroupID: groupRecord,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if gate.policy == "" || len(args) == 0 {
				return errors.New("give --policy FILE, --out BUNDLE, and after -- the server's command or URL")
			}
			job := agent.MCPJob{
				Server: args, Subject: flags.subject, Out: flags.out,
				Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(),
			}
			job.Config, err = gate.config(cmd)
			if err != nil {
				return err
			}
			job.Header, err = parseHeaders(headers)
			if err != nil {
				return err
			}
			if err := runner.CheckOut(flags.out); err != nil {
				return err
			}
			if !strings.Contains(args[0], "://") {
				job.Subject = cmp.Or(job.Subject, subjectOf(args[0]))
			}
			surviveClosedPipes()
			rec, err := flags.connect(cmd)
			if err != nil {
				return err
			}
			defer rec.Close()
			outcome, result, err := agent.RecordMCP(cmd.Context(), rec, job)
			reportHidden(cmd, outcome, result.Hidden)
			if err := flags.announce(cmd, rec, outcome, err); err != nil {
				return err
			}
			return exitWith(result.Status, nil)
		},
	}
	flags.add(cmd)
	gate.add(cmd.Flags())
	cmd.Flags().StringArrayVar(&headers, "header", nil,
		"send `'NAME: VALUE'` to a server's URL, unrecorded; $VARIABLES in it are expanded")
	return cmd
}

// parseHeaders expands variables itself, because an MCP client starts no shell that would.
func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		unset := false
		name, value, ok := strings.Cut(os.Expand(line, func(variable string) string {
			unset = unset || os.Getenv(variable) == ""
			return os.Getenv(variable)
		}), ":")
		if !ok || name == "" || unset {
			return nil, errors.New("--header takes 'NAME: VALUE', and each $VARIABLE in it must be set")
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return header, nil
}
