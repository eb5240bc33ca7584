package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/home"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

type mandateFlags struct {
	terms             agentrules.MandateTerms
	budget            agentrules.Budget
	actions           []string
	key, expires, out string
}

func newMandateCommand() *cobra.Command {
	var f mandateFlags
	cmd := &cobra.Command{
		Use:   "mandate [FILE]",
		Short: "Sign the outer bounds of an agent's authority, or read a signed mandate",
		Long: "Sign what an agent may do at most, whatever its policy says, for hoplog record --mandate.\n" +
			"What is not named is not permitted. All the runs of a home spend one budget, unless --each-run.\n" +
			"With FILE, check that mandate's signature and print its terms.",
		Example: `  hoplog mandate --key owner.key --action model --host docs.example.com --expires 24h --out agent.mandate
  hoplog mandate --key owner.key --tool pay --budget 100000 --expires 2030-01-31 --out agent.mandate
  hoplog mandate agent.mandate`,
		GroupID: groupParties,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var m *agentrules.Mandate
			report := cmd.OutOrStdout()
			switch {
			case len(args) == 1 && cmd.Flags().NFlag() > 0:
				return errors.New("FILE is a mandate to read: to write one, use --out")
			case len(args) == 1:
				m, err = agentrules.LoadMandate(args[0])
			default:
				m, err = f.sign(cmd)
				report = cmd.ErrOrStderr()
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(report, "Permits: %s\nLog:     %s\nSigner:  %s\n",
				text.Line(m.String()), text.Line(m.Origin), m.Signer)
			if err := m.InForce(time.Now()); err != nil {
				cmd.PrintErrln("Warning:", err)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.key, "key", "", signingKeyUsage)
	flags.StringSliceVar(&f.actions, "action", nil,
		"permit this `KIND` of action: model, or mcp for resources and prompts")
	flags.StringSliceVar(&f.terms.Hosts, "host", nil, "permit web requests to this `HOST`, *.host or *")
	flags.StringSliceVar(&f.terms.Tools, "tool", nil, "permit the tool with this `NAME`, or * for any")
	flags.Int64Var(&f.budget.Max, "budget", 0, "the most that the tools' amounts may add up to, as an `INTEGER`")
	flags.StringVar(&f.budget.Of, "budget-of", "args.cents", "a call's amount, in `CEL`")
	flags.StringSliceVar(&f.budget.Tools, "budget-tool", nil,
		"count calls of the tool with this `NAME` (default: each --tool)")
	flags.BoolVar(&f.budget.EachRun, "each-run", false, "give each run the whole budget")
	flags.StringVar(&f.expires, "expires", "",
		"`WHEN` it ends: 24h, 2030-01-31 (as that day starts, in UTC) or an RFC 3339 time")
	flags.StringVar(&f.terms.Origin, "origin", "",
		"the `ORIGIN` of the log that runs must use (default: the home's)")
	flags.StringVar(&f.out, "out", "", "write it to this `FILE`, not to stdout")
	return cmd
}

func (f *mandateFlags) sign(cmd *cobra.Command) (m *agentrules.Mandate, err error) {
	t, changed := f.terms, cmd.Flags().Changed
	if f.key == "" || f.expires == "" || len(f.actions)+len(t.Hosts)+len(t.Tools) == 0 {
		return nil, errors.New("a mandate needs --key, --expires and at least one --action, --host or --tool")
	}
	// A mistake such as --out owner.key must not cost a key.
	if _, err := agentrules.LoadMandate(f.out); f.out != "" && err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists and is no mandate, so it is left alone: choose another --out", f.out)
	}
	t.Expires, err = parseExpiry(f.expires, time.Now())
	if err != nil {
		return nil, err
	}
	for _, action := range f.actions {
		t.Actions = append(t.Actions, policy.Type(strings.ToLower(strings.TrimSpace(action))))
	}
	if len(t.Hosts) > 0 {
		t.Actions = append(t.Actions, policy.TypeHTTP)
	}
	if len(t.Tools) > 0 {
		t.Actions = append(t.Actions, policy.TypeTool)
	}
	t.Actions = slices.Compact(slices.Sorted(slices.Values(t.Actions)))
	if changed("budget") || changed("budget-of") || changed("budget-tool") || changed("each-run") {
		t.Budget = &f.budget
		if f.budget.Max < 1 {
			return nil, errors.New("--budget is a whole number from 1 up, in the unit of --budget-of")
		}
		if f.budget.Tools == nil {
			f.budget.Tools = t.Tools
		}
	}
	if t.Origin == "" {
		t.Origin, err = homeOrigin()
		if err != nil {
			return nil, err
		}
	}
	signer, err := signingKey(f.key, nil)
	if err != nil {
		return nil, err
	}
	if m, err = agentrules.SignMandate(t, signer); err != nil {
		return nil, err
	}
	if f.out != "" {
		return m, atomic.WriteFile(f.out, bytes.NewReader(m.Signed))
	}
	_, err = cmd.OutOrStdout().Write(m.Signed)
	return m, err
}

func parseExpiry(text string, now time.Time) (time.Time, error) {
	when, err := time.Parse(time.RFC3339, text)
	if err != nil {
		when, err = time.Parse(time.DateOnly, text)
	}
	if d, notDuration := time.ParseDuration(text); notDuration == nil {
		when = now.Add(d)
		err = nil
	}
	if err != nil || !when.After(now) {
		return when, fmt.Errorf("--expires %q is no time to come: write it like 24h, "+
			"2030-01-31 or 2030-01-31T17:00:00+01:00", text)
	}
	return when, nil
}

func homeOrigin() (string, error) {
	h, err := home.Open("")
	if err != nil {
		return "", err
	}
	pins, err := h.Trust()
	if err != nil {
		return "", err
	}
	if len(pins.Logs) != 1 {
		return "", errors.New("the home's trust file pins several logs: name one with --origin")
	}
	return pins.Logs[0].Origin, nil
}
