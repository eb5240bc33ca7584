package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

const signingKeyUsage = "sign with this key `FILE`: one from hoplog keygen, or the .pub of an Ed25519 key in ssh-agent"

type approveFlags struct {
	key, server, ca         string
	allowPlainHTTP          bool
	deny, yes, body, asJSON bool
	wait                    time.Duration
}

func newApproveCommand() *cobra.Command {
	var f approveFlags
	cmd := &cobra.Command{
		Use:   "approve [ACTION]",
		Short: "List the actions that wait for approval, or sign an answer to one",
		Long: "Without ACTION, list what waits in this home's runs. With it, show that action and sign a grant\n" +
			"or a denial. ACTION is an id from the list, its number alone, or \"next\" for the oldest.\n\n" +
			"The words are derived here from the request, and the signature covers both. Without --key,\n" +
			"ssh-agent is asked for any approver's key.\n\n" +
			"With --server, do the same at a gateway on another machine. The key stays here.",
		Example: `  hoplog approve
  hoplog approve 3f9a61c0-12 --key approver.key
  hoplog approve next --wait 10m --key ~/.ssh/id_ed25519.pub
  hoplog approve 12 --deny --key approver.key
  hoplog approve next --server https://gateway.example.com:7391 --key approver.key`,
		GroupID: groupParties,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && (f.deny || f.yes || f.body) {
				return errors.New(`name the action: its id from hoplog approve, or "next"`)
			}
			queue, err := f.openQueue()
			if err != nil {
				return err
			}
			requests, err := f.waiting(cmd, queue, strings.Join(args, ""))
			switch {
			case err != nil:
				return err
			case f.asJSON:
				return printWaitingJSON(cmd.OutOrStdout(), requests)
			case len(args) == 0:
				f.printWaiting(cmd, requests)
				return nil
			case len(requests) == 0:
				return &cli.ExitError{Status: 1, Err: approvals.ErrGone}
			case len(requests) > 1 && args[0] != "next":
				return fmt.Errorf("%s names an action in each of %d runs: give its whole id", args[0],
					len(requests))
			case f.body:
				_, err := fmt.Fprintln(cmd.OutOrStdout(), text.Block(string(requests[0].BodyOpening.Data)))
				return err
			}
			return f.answer(cmd, queue, requests[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", signingKeyUsage)
	flags.StringVar(&f.server, "server", "", "answer at the gateway at this `URL`, not in this home")
	flags.StringVar(&f.ca, "ca", "", "trust only the PEM certificates in this `FILE` for the gateway")
	flags.BoolVar(&f.allowPlainHTTP, "allow-plain-http", false, "reach another machine's gateway without TLS")
	flags.BoolVar(&f.deny, "deny", false, "deny the action")
	flags.BoolVarP(&f.yes, "yes", "y", false, "grant without asking")
	flags.BoolVar(&f.body, "body", false, "print the request's whole body, and sign nothing")
	flags.DurationVar(&f.wait, "wait", 0, "wait this long for an action to appear")
	flags.BoolVar(&f.asJSON, "json", false, "list as JSON, and sign nothing")
	cmd.MarkFlagsMutuallyExclusive("deny", "body", "json")
	cmd.MarkFlagsMutuallyExclusive("yes", "body", "json")
	return cmd
}

// waiting returns the requests that name fits, once there is one or the wait is over.
func (f *approveFlags) waiting(cmd *cobra.Command, queue approvalQueue, name string) (
	[]*agentrules.PendingRequest, error) {
	run, seq, hasRun := strings.Cut(name, "-")
	if !hasRun {
		run = ""
		seq = name
	}
	pause := 100 * time.Millisecond
	if f.server != "" {
		pause = time.Second
	}
	for deadline := time.Now().Add(f.wait); ; {
		requests, refused := queue.Waiting(cmd.Context())
		requests = slices.DeleteFunc(requests, func(t *agentrules.PendingRequest) bool {
			return name != "" && name != "next" && (fmt.Sprint(t.Seq) != seq || !strings.HasPrefix(t.Run.String(), run))
		})
		if len(requests) == 0 && (refused != nil || !time.Now().Before(deadline)) {
			return nil, refused
		} else if len(requests) > 0 {
			if refused != nil {
				cmd.PrintErrln("Warning:", text.Block(refused.Error()))
			}
			return requests, nil
		}
		select {
		case <-cmd.Context().Done():
			return nil, context.Cause(cmd.Context())
		case <-time.After(pause):
		}
	}
}

func (f *approveFlags) printWaiting(cmd *cobra.Command, requests []*agentrules.PendingRequest) {
	for _, t := range requests {
		printPending(cmd.OutOrStdout(), t)
	}
	if len(requests) == 0 {
		cmd.PrintErrln("Nothing waits for approval.")
		return
	}
	where := ""
	if f.server != "" {
		where = " --server " + shellWord(f.server)
	}
	cmd.PrintErrf("To answer one: hoplog approve %s%s --key FILE\n", requests[0].ShortID(), where)
}

func printPending(w io.Writer, t *agentrules.PendingRequest) {
	fmt.Fprintf(w, "Action %s waits until %s\n%s", t.ShortID(), t.Expiry().Local().Format(time.DateTime),
		indent(t.Text))
	for _, q := range t.Quorums {
		fmt.Fprintf(w, "  The rule %s needs %d of: %s\n", text.Line(q.Rule), q.Need, keyNames(q.Keys))
	}
	if len(t.Granted) > 0 {
		fmt.Fprintf(w, "  Granted so far by: %s\n", keyNames(t.Granted))
	}
}

func printWaitingJSON(w io.Writer, requests []*agentrules.PendingRequest) error {
	list := []map[string]any{}
	for _, t := range requests {
		list = append(list, map[string]any{
			"id": t.ID(), "run": t.Run, "seq": t.Seq, "text": t.Text, "expires": t.Expiry(),
			"quorums": t.Quorums, "granted": t.Granted,
		})
	}
	return cli.PrintJSON(w, list)
}

func (f *approveFlags) answer(cmd *cobra.Command, queue approvalQueue, t *agentrules.PendingRequest) error {
	signer, err := signingKey(f.key, t.Approvers())
	if err != nil {
		return err
	}
	if !slices.Contains(t.Approvers(), signer.VKey()) {
		return fmt.Errorf("the key %s may not answer this action: the policy names %s", signer.VKey(),
			keyNames(t.Approvers()))
	}
	printPending(cmd.OutOrStdout(), t)
	grant := !f.deny
	if !f.deny && !f.yes {
		cmd.PrintErrf("Sign as %s? Type grant or deny; anything else signs nothing: ",
			keyNames([]string{signer.VKey()}))
		switch word := readWord(cmd); word {
		case "grant", "yes", "y":
		case "deny":
			grant = false
		default:
			return &cli.ExitError{Status: 1, Err: errors.New("nothing was signed (a script grants with --yes)")}
		}
	}
	signed, err := t.Sign(signer, grant)
	if err != nil {
		return err
	}
	if err := queue.Answer(cmd.Context(), signed); err != nil {
		return &cli.ExitError{Status: 1, Err: err}
	}
	outcome := "Denied: nothing is sent."
	if poll := t.Poll(); grant {
		poll.Granted = append(poll.Granted, signer.VKey())
		outcome = "Granted."
		if n := poll.Lacking(); n > 0 {
			outcome = fmt.Sprintf("Granted. It needs %d more.", n)
		}
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
	return err
}

// readWord reads a line, or nothing once Ctrl-C is pressed.
func readWord(cmd *cobra.Command) string {
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), 256)).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-typed:
		return word
	case <-cmd.Context().Done():
		return ""
	}
}

// signingKey returns the key in a file, or the one in ssh-agent that the file
// or else the list names. The list's name for a key wins over an SSH comment.
func signingKey(path string, listed []string) (record.Signer, error) {
	if path == "" {
		signer, err := approvals.FindSSHKey(listed)
		if err != nil {
			return nil, fmt.Errorf("%w. Or name a key file with --key", err)
		}
		return signer, nil
	}
	data, err := text.ReadBytes(path, 64<<10)
	switch {
	case err != nil:
		return nil, err
	case bytes.Contains(data, []byte("OPENSSH PRIVATE KEY")):
		return nil, fmt.Errorf("%s is an SSH private key: load it with ssh-add, and pass its .pub file", path)
	case !bytes.Contains(data, []byte(" AAAA")):
		return home.ReadKey(path)
	}
	vkey, err := trust.FromSSH(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	public, _ := record.PublicKey(vkey)
	for _, other := range listed {
		if key, _ := record.PublicKey(other); key.Equal(public) {
			vkey = other
		}
	}
	return approvals.FindSSHKey([]string{vkey})
}
