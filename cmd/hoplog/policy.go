package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/bundle"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

func newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Start, try out and draft an agent's policy",
		Example: "  hoplog policy starter > policy.yaml\n  hoplog policy check policy.yaml --url https://example.com/",
		GroupID: groupRecord,
		// Without these two, cobra would exit 0 on a misspelt subcommand.
		Args: cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPolicyCheckCommand(), newPolicySuggestCommand(), &cobra.Command{
		Use:     "starter",
		Short:   "Print a policy to begin from",
		Example: "  hoplog policy starter > policy.yaml",
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), input.StarterPolicy)
			return err
		},
	})
	return cmd
}

// actionFlags describe a request to try out.
type actionFlags struct {
	url, method, address, tool, args string
	model, form                      bool
}

func (f *actionFlags) request() (r policy.Request, err error) {
	args := cmp.Or(f.args, "{}")
	switch {
	case f.tool != "":
		if r, err = policy.ToolCall(f.tool, jsontext.Value(args)); err != nil {
			return r, errors.New(`--args is a JSON object with no repeated key, such as '{"cents": 12000}'`)
		}
		if f.url != "" {
			r.Route, r.Method, r.URL = policy.RouteHTTP, "POST", f.url
		}
	case f.model:
		r = policy.Request{Route: policy.RouteModel, Method: "POST", Body: []byte(args)}
		r.URL = cmp.Or(f.url, "http://model/v1/chat/completions")
	case f.url != "":
		r = policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: f.url, Body: []byte(f.args)}
		if f.args != "" {
			r.Method = "POST"
		}
	case *f != actionFlags{}:
		return r, errors.New("say what the action is, with --url, --tool or --model")
	}
	r.Method = strings.ToUpper(cmp.Or(f.method, r.Method))
	if f.form {
		r.Header = map[string][]string{"Content-Type": {"application/x-www-form-urlencoded"}}
	}
	if f.address != "" {
		if r.Address, err = netip.ParseAddr(f.address); err != nil {
			return r, fmt.Errorf("--address %q is no IP address, such as 10.0.0.5", f.address)
		}
		r.Address = r.Address.Unmap()
	}
	return r, nil
}

func newPolicyCheckCommand() *cobra.Command {
	var action actionFlags
	var mandateFile string
	var advice map[string]int64
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a policy, and explain what an action would get",
		Long: "Check a policy. With --url, --tool or --model, also explain what that action would get as the\n" +
			"first of a run. Nothing is looked up or sent. The status is 0 whatever the decision.",
		Example: `  hoplog policy check policy.yaml
  hoplog policy check policy.yaml --url https://docs.example.com/api --method GET
  hoplog policy check policy.yaml --tool pay --args '{"cents": 12000}'`,
		Args: cli.OneArgument("the policy file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := action.request()
			if err != nil {
				return err
			}
			terms := &agentrules.Terms{Upstreams: []string{r.URL}}
			if terms.Policy, err = input.LoadPolicy(args[0]); err != nil {
				return err
			}
			if mandateFile != "" {
				if terms.Mandate, err = agentrules.LoadMandate(mandateFile); err != nil {
					return err
				}
			}
			for _, warning := range terms.Policy.Warnings() {
				cmd.PrintErrln("Warning:", text.Line(warning))
			}
			out := cmd.OutOrStdout()
			if r.Route == "" && asJSON {
				return cli.PrintJSON(out, terms.Policy)
			} else if r.Route == "" {
				printPolicy(out, terms.Policy)
				return nil
			}
			e, err := terms.Explain(r, advice, time.Now())
			if err == nil && asJSON {
				return cli.PrintJSON(out, e)
			} else if err == nil {
				printExplanation(out, e)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&action.url, "url", "", "try a web request to this `URL`")
	flags.StringVar(&action.method, "method", "", "its `METHOD` (default: GET, or POST with --args)")
	flags.StringVar(&action.address, "address", "", "the `IP` that its host resolves to (default: a public one)")
	flags.StringVar(&action.tool, "tool", "", "try a call of the tool with this `NAME`")
	flags.BoolVar(&action.model, "model", false, "try a call of the model")
	flags.StringVar(&action.args, "args", "", "the tool's arguments, or the request's body, as `JSON`")
	flags.BoolVar(&action.form, "form", false, "take --args as a web form, such as item=pen&count=3")
	flags.StringToInt64Var(&advice, "advice", nil, "assume this advice, such as tainted=80")
	flags.StringVar(&mandateFile, "mandate", "", "apply the mandate in this `FILE` too")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("tool", "model", "form")
	return cmd
}

func printPolicy(w io.Writer, p *policy.Policy) {
	fmt.Fprintf(w, "The policy is valid. What no rule matches gets: %s\n", p.Default)
	printRules(w, p.Rules)
}

func printRules(w io.Writer, list []*policy.Rule) {
	for _, r := range list {
		fmt.Fprintf(w, "  %-5s  %s: %s\n", r.Decision, r.Name, text.Line(r.String()))
	}
}

func printExplanation(w io.Writer, e *agentrules.Explanation) {
	fmt.Fprintf(w, "%s, by %s: %s\n", e.Decision, e.Rule, text.Line(e.Reason))
	printRules(w, e.Matched)
	for _, q := range e.Quorums {
		fmt.Fprintf(w, "For %s it needs %d of: %s\n", q.Rule, q.Need, cmp.Or(keyNames(q.Keys), "(no approver is listed)"))
	}
	if e.Decision == policy.Ask {
		fmt.Fprintf(w, "An approver would read:\n%s", indent(e.Text))
	}
	if e.Hidden > 0 {
		fmt.Fprintf(w, "Values that would be hidden: %d\n", e.Hidden)
	}
}

func keyNames(vkeys []string) string {
	names := make([]string, len(vkeys))
	for i, vkey := range vkeys {
		names[i] = text.Line(record.KeyName(vkey))
	}
	return strings.Join(names, ", ")
}

// indent sets the words of a request apart from hoplog's own.
func indent(message string) string {
	var b strings.Builder
	for line := range strings.Lines(text.Block(message)) {
		b.WriteString("  | " + line)
	}
	return b.String()
}

func newPolicySuggestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "suggest BUNDLE",
		Short: "Draft a policy from a recorded run",
		Long: "Print a policy that lets through what a run did, and nothing else. What the run was denied\n" +
			"appears in comments. The bundle is not verified: do that first if it is not your own.",
		Example: "  hoplog policy suggest run.hoplog > policy.yaml",
		Args:    cli.OneArgument("the bundle of an agent's run"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := bundle.Open(args[0])
			if err != nil {
				return err
			}
			defer r.Close()
			var draft agent.Draft
			for entry, err := r.Next(); err != io.EOF; entry, err = r.Next() {
				if err == nil {
					err = draft.Step(&entry.Hop)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
			}
			text, err := draft.Policy()
			fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
}
