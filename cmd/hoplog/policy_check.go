package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/transcript"
)

// modelToTry stands for the run's model.
const modelToTry = "http://model/v1"

// actionFlags describe a request to try out.
type actionFlags struct {
	url, method, address, tool, args string
	hosted, exec, program            string
	model, form, proposed            bool
}

func (f *actionFlags) request() (r policy.Request, err error) {
	switch {
	case f.proposed && f.tool == "":
		return r, errors.New("name the tool that the model proposes, with --tool")
	case f.proposed:
		return f.proposal()
	case f.hosted != "":
		return f.hostedTool()
	case f.exec != "":
		return f.command()
	}
	r, err = f.sent()
	if err != nil {
		return r, err
	}
	r.Method = strings.ToUpper(cmp.Or(f.method, r.Method))
	if f.form {
		r.Header = map[string][]string{"Content-Type": {"application/x-www-form-urlencoded"}}
	}
	if f.address != "" {
		address, err := netip.ParseAddr(f.address)
		if err != nil {
			return r, fmt.Errorf("--address %q is no IP address, such as 10.0.0.5", f.address)
		}
		r.Address = address.Unmap()
	}
	return r, nil
}

// sent returns a request that the agent would send through the broker.
func (f *actionFlags) sent() (r policy.Request, err error) {
	args := cmp.Or(f.args, "{}")
	switch {
	case f.tool != "":
		r, err = policy.ToolCall(f.tool, jsontext.Value(args))
		if err != nil {
			return r, errors.New(`--args is a JSON object with no repeated key, such as '{"cents": 12000}'`)
		}
		if f.url != "" {
			r = policy.Request{Route: policy.RouteHTTP, Method: "POST", URL: f.url, Body: r.Body}
		}
	case f.model:
		url := cmp.Or(f.url, modelToTry+"/chat/completions")
		r = policy.Request{Route: policy.RouteModel, Method: "POST", URL: url, Body: []byte(args)}
	case f.url != "":
		r = policy.Request{Route: policy.RouteHTTP, Method: "GET", URL: f.url, Body: []byte(f.args)}
		if f.args != "" {
			r.Method = "POST"
		}
	case *f != actionFlags{}:
		return r, errors.New("say what the action is, with --url, --tool, --model, --hosted or --exec")
	}
	return r, nil
}

func (f *actionFlags) proposal() (policy.Request, error) {
	call := &transcript.Call{Name: f.tool, Type: f.tool, Args: []byte(cmp.Or(f.args, "{}"))}
	return policy.NewCall(call).Request(modelToTry + "/responses")
}

// hostedTool returns a call of the model that declares one hosted tool.
func (f *actionFlags) hostedTool() (policy.Request, error) {
	var tool map[string]any
	if json.Unmarshal([]byte(cmp.Or(f.args, "{}")), &tool) != nil || tool == nil {
		return policy.Request{}, errors.New(`--args is a JSON object, such as '{"allowed_domains": ["example.com"]}'`)
	}
	tool["type"] = f.hosted
	if f.url != "" && f.hosted == "mcp" {
		tool["server_url"] = f.url
	} else if f.url != "" {
		_, domain, _ := strings.Cut(f.url, "://")
		tool["allowed_domains"] = []string{cmp.Or(domain, f.url)}
	}
	body, err := json.Marshal(map[string]any{"tools": []any{tool}}, json.Deterministic(true))
	return policy.Request{Route: policy.RouteModel, Method: "POST", URL: modelToTry + "/responses", Body: body}, err
}

func (f *actionFlags) command() (policy.Request, error) {
	argv := strings.Fields(f.exec)
	isList := strings.HasPrefix(f.exec, "[")
	if isList && json.Unmarshal([]byte(f.exec), &argv) != nil || len(argv) == 0 ||
		!isList && strings.ContainsAny(f.exec, `"'`) {
		return policy.Request{}, errors.New(`--exec is plain words, or a JSON list such as '["sh", "-c", "ls -l"]'`)
	}
	program := argv[0]
	if !path.IsAbs(program) {
		program = path.Join("/usr/bin", path.Base(program))
	}
	return policy.Exec{Program: cmp.Or(f.program, program), Argv: argv}.Request()
}

type checkFlags struct {
	action  actionFlags
	assumed agentrules.Assumptions
	mandate string
	asJSON  bool
}

func newPolicyCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a policy, and explain what an action would get",
		Long: "Check a policy. With --url, --tool, --model, --hosted or --exec, also explain what that action would\n" +
			"get as the first of a run. Nothing is looked up, sent or run. The status is 0 whatever the decision.",
		Example: `  hoplog policy check policy.yaml
  hoplog policy check policy.yaml --url https://docs.example.com/api --method GET
  hoplog policy check policy.yaml --tool pay --args '{"cents": 12000}'
  hoplog policy check policy.yaml --tool bash --proposed --args '{"command": "rm -rf build"}'
  hoplog policy check policy.yaml --hosted mcp --url https://mcp.example.com/
  hoplog policy check policy.yaml --exec 'git push --force'`,
		Args: cli.OneArgument("the policy file"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.check(cmd, args[0]) },
	}
	flags, action := cmd.Flags(), &f.action
	flags.StringVar(&action.url, "url", "", "try a web request to this `URL`")
	flags.StringVar(&action.method, "method", "", "its `METHOD` (default: GET, or POST with --args)")
	flags.StringVar(&action.address, "address", "", "the `IP` that its host resolves to (default: a public one)")
	flags.StringVar(&action.tool, "tool", "", "try a call of the tool with this `NAME`")
	flags.BoolVar(&action.proposed, "proposed", false, "take --tool as a call in the model's reply")
	flags.StringVar(&action.hosted, "hosted", "",
		"try a tool of this `TYPE` that the model's provider runs, at --url")
	flags.StringVar(&action.exec, "exec", "", "try a `COMMAND`, as plain words or a JSON list")
	flags.StringVar(&action.program, "program", "", "the real `FILE` that it runs (default: its name in /usr/bin)")
	flags.BoolVar(&action.model, "model", false, "try a call of the model")
	flags.StringVar(&action.args, "args", "", "the tool's arguments, or the request's body, as `JSON`")
	flags.BoolVar(&action.form, "form", false, "take --args as a web form, such as item=pen&count=3")
	flags.StringToInt64Var(&f.assumed.Advice, "advice", nil, "assume this advice, such as tainted=80")
	flags.Int64Var(&f.assumed.Tokens, "tokens", 0, "assume that the model has used this `NUMBER` of tokens")
	flags.StringVar(&f.mandate, "mandate", "", "apply the mandate in this `FILE` too")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("tool", "model", "form", "hosted", "exec")
	cmd.MarkFlagsMutuallyExclusive("url", "proposed", "exec")
	return cmd
}

func (f *checkFlags) check(cmd *cobra.Command, file string) error {
	r, err := f.action.request()
	if err != nil {
		return err
	}
	terms := &agentrules.Terms{Upstreams: []string{modelToTry, r.URL}}
	terms.Policy, err = input.LoadPolicy(file)
	if err == nil && f.mandate != "" {
		terms.Mandate, err = agentrules.LoadMandate(f.mandate)
	}
	if err != nil {
		return err
	}
	for _, warning := range terms.Policy.Warnings() {
		cmd.PrintErrln("Warning:", text.Line(warning))
	}
	out := cmd.OutOrStdout()
	if r.Route == "" && f.asJSON {
		return cli.PrintJSON(out, terms.Policy)
	}
	if r.Route == "" {
		fmt.Fprintf(out, "The policy is valid. What no rule matches gets: %s\n", terms.Policy.Default)
		printRules(out, terms.Policy.Rules)
		return nil
	}
	e, err := terms.Explain(r, f.assumed, time.Now())
	if err != nil {
		return err
	}
	if f.asJSON {
		return cli.PrintJSON(out, e)
	}
	printExplanation(out, e)
	if f.action.hosted != "" {
		printActions(out, &r)
	}
	if f.action.tool == "" || f.action.proposed {
		return nil
	}
	return f.compareProposal(out, terms, e)
}

// compareProposal says so if the same call would fare otherwise in the model's reply.
func (f *checkFlags) compareProposal(w io.Writer, terms *agentrules.Terms, sent *agentrules.Explanation) error {
	r, err := f.action.proposal()
	if err != nil {
		return err
	}
	e, err := terms.Explain(r, f.assumed, time.Now())
	if err == nil && e.Decision != sent.Decision {
		fmt.Fprintf(w, "If the model proposes this call and the agent runs it itself, it gets %s (%s).\n",
			e.Decision, text.Line(e.Reason))
	}
	return err
}

// printActions lists what a request is decided as, since a hosted tool can be a web request too.
func printActions(w io.Writer, r *policy.Request) {
	actions, _ := policy.Derive(r) // the decision has named any error
	for _, action := range actions {
		fmt.Fprintf(w, "It must pass as: %s\n", text.Line(action.String()))
	}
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
		approvers := cmp.Or(keyNames(q.Keys), "(no approver is listed)")
		fmt.Fprintf(w, "For %s it needs %d of: %s\n", q.Rule, q.Need, approvers)
	}
	if e.Decision == policy.Ask {
		fmt.Fprintf(w, "An approver would read:\n%s", indent(e.Text))
	}
	if e.Hidden > 0 {
		fmt.Fprintf(w, "Values that would be hidden: %d\n", e.Hidden)
	}
}
