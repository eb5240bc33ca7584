package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/gateway"
	"example.com/hoplog/runner/home"
)

// gatewayTokenCommands act on the home's files, so they work whether or not its gateway is running.
func gatewayTokenCommands() []*cobra.Command {
	return []*cobra.Command{
		newGatewayTokenCommand(), newGatewayTokensCommand(), newGatewayRevokeCommand(),
		newGatewaySwitchCommand("stop", "Refuse a token's requests, or everyone's, and cut off those under way",
			"Stopped", (*gateway.Tokens).Stop),
		newGatewaySwitchCommand("resume", "Undo a stop", "Resumed", (*gateway.Tokens).Resume),
		newGatewayPrintCommand("authority", "Print the certificate that the web proxy's clients must trust",
			func(h *home.Home) (string, error) {
				authority, err := gateway.Authority(h)
				if err != nil {
					return "", err
				}
				return strings.TrimSpace(string(authority.PEM())), nil
			}),
		newGatewayPrintCommand("notify-secret", "Print the secret that signs the webhooks", gateway.NotifySecret),
	}
}

// changeExisting does not make a home, so that a stop in the wrong one cannot seem to work.
func changeExisting(change func(*gateway.Tokens) error) error {
	h, err := home.Existing("")
	if err != nil {
		return err
	}
	return gateway.ChangeTokens(h, change)
}

func newGatewayTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Print a new token, which a client uses as its API key",
		Long: "Only its hash is kept, so it is shown once. Tokens of one name share a series and its limits:\n" +
			"to replace one, issue another of the same name, and then revoke the first by its id.",
		Example: "  hoplog gateway token support-bot --ttl 720h > bot.token",
		Args:    cli.OneArgument("a name for the client, such as support-bot"),
	}
	ttl := cmd.Flags().Duration("ttl", gateway.DefaultTTL, "how long it lasts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		h, err := home.Open("")
		if err != nil {
			return err
		}
		var secret string
		var token gateway.Token
		err = gateway.ChangeTokens(h, func(all *gateway.Tokens) (err error) {
			secret, token, err = all.Issue(args[0], *ttl)
			return err
		})
		if err != nil {
			return err
		}
		cmd.PrintErrf("The token %s of %s expires %s.\n", token.ID(), token.Name,
			token.Expires.Format(time.RFC3339))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
		return err
	}
	return cmd
}

func newGatewayTokensCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tokens",
		Short:   "List the tokens, each with its id and status",
		Example: "  hoplog gateway tokens --json",
		Args:    cli.NoArguments,
	}
	asJSON := cmd.Flags().Bool("json", false, "print them as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := home.Existing("")
		if err != nil {
			return err
		}
		all, err := gateway.ReadTokens(h)
		if err != nil {
			return err
		}
		list := []map[string]any{}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, t := range all.Tokens {
			if *asJSON {
				list = append(list, map[string]any{
					"id": t.ID(), "name": t.Name, "status": all.Status(t), "expires": t.Expires,
				})
			} else {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.ID(), t.Name, all.Status(t), t.Expires.Format(time.RFC3339))
			}
		}
		if *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), list)
		}
		return table.Flush()
	}
	return cmd
}

func newGatewayRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME|ID",
		Short:   "End one token for good, or every token of a name",
		Example: "  hoplog gateway revoke support-bot\n  hoplog gateway revoke 5be0c1a97d42",
		Args:    cli.OneArgument("a name or an id from hoplog gateway tokens"),
		RunE: func(cmd *cobra.Command, args []string) error {
			var revoked []gateway.Token
			err := changeExisting(func(all *gateway.Tokens) (err error) {
				revoked, err = all.Revoke(args[0])
				return err
			})
			if err != nil {
				return err
			}
			for _, t := range revoked {
				cmd.PrintErrf("Revoked the token %s of %s.\n", t.ID(), t.Name)
			}
			return nil
		},
	}
}

func newGatewaySwitchCommand(verb, short, done string,
	change func(*gateway.Tokens, string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " (NAME | --all)",
		Short:   short,
		Example: fmt.Sprintf("  hoplog gateway %s support-bot\n  hoplog gateway %[1]s --all", verb),
		Args:    cobra.MaximumNArgs(1),
	}
	all := cmd.Flags().Bool("all", false, "every token, and any that is issued later")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := strings.Join(args, "")
		if *all == (name != "") {
			return errors.New("give a token's name, or --all")
		}
		if err := changeExisting(func(tokens *gateway.Tokens) error { return change(tokens, name) }); err != nil {
			return err
		}
		if *all {
			name = "all tokens"
		}
		cmd.PrintErrf("%s %s.\n", done, name)
		return nil
	}
	return cmd
}

func newGatewayPrintCommand(name, short string, read func(*home.Home) (string, error)) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Example: "  hoplog gateway " + name,
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Open("")
			if err != nil {
				return err
			}
			value, err := read(h)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), value)
			}
			return err
		},
	}
}
