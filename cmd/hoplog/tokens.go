package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
)

func newTokensCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tokens",
		Short:   "List, issue and revoke the tokens of a run on the server",
		GroupID: groupParties,
	}
	for _, sub := range []*cobra.Command{newTokensListCommand(), newTokensIssueCommand(), newTokensRevokeCommand()} {
		sub.GroupID = ""
		cmd.AddCommand(sub)
	}
	return cmd
}

func describeToken(t api.Token) string {
	status := "expires " + t.Expires.Format(time.RFC3339)
	if t.Revoked {
		status = "revoked"
	} else if time.Now().After(t.Expires) {
		status = "expired"
	}
	return text.Line(fmt.Sprintf("%s  %-8s  %s", t.ID, t.Role, status))
}

func newTokensListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "As the operator or the host, list a run's tokens by their ids",
		Example: "  hoplog tokens list --token operator.token\n  hoplog tokens list --run 3f9a",
	}
	asJSON := cmd.Flags().Bool("json", false, "print them as JSON")
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, _ []string) error {
		tokens, err := r.Tokens(ctx, r.run)
		if err == nil && *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), tokens)
		}
		for _, token := range tokens {
			fmt.Fprintln(cmd.OutOrStdout(), describeToken(token))
		}
		return err
	})
}

func newTokensIssueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "issue ROLE",
		Short:   "As the host, print one more token for a role",
		Example: "  hoplog tokens issue observer --run 3f9a --ttl 8h > observer.token",
		Args:    cli.OneArgument("operator, reviewer, blue, red or observer"),
	}
	ttl := cmd.Flags().Duration("ttl", api.DefaultTTL, "how long it lasts")
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, args []string) error {
		if err := checkTTL(*ttl); err != nil {
			return err
		}
		token, err := r.IssueToken(ctx, r.run, api.Role(strings.ToLower(args[0])), *ttl)
		if err == nil {
			cmd.PrintErrln(describeToken(token))
			fmt.Fprintln(cmd.OutOrStdout(), text.Line(token.Secret))
		}
		return err
	})
}

func newTokensRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke ID|ROLE",
		Short: "As the operator or the host, end one token, or every token of a role",
		Example: "  hoplog tokens revoke 5be0c1a97d42 --token operator.token\n" +
			"  hoplog tokens revoke observer --run 3f9a",
		Args: cli.OneArgument("a role, or an id from hoplog tokens list"),
	}
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, args []string) error {
		revoked, err := r.RevokeTokens(ctx, r.run, strings.ToLower(args[0]))
		for _, token := range revoked {
			fmt.Fprintln(cmd.OutOrStdout(), describeToken(token))
		}
		return err
	})
}
