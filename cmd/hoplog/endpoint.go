package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for --zone on Windows

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/report"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

func newEndpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "endpoint",
		Short:   "Review endpoint events, from a phishing link to a signed decision",
		Example: "  hoplog endpoint review events.jsonl --out review.hoplog",
		GroupID: groupRecord,
		Args:    cli.NoArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newEndpointReviewCommand(), newEndpointCollectCommand(), newEndpointMeasureCommand(), &cobra.Command{
		Use:     "rules",
		Short:   "Print the default rules, to change and pass to --rules",
		Example: "  hoplog endpoint rules > rules.yaml",
		Args:    cli.NoArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), endpoint.DefaultRulesText)
			return err
		},
	})
	return cmd
}

type reviewFlags struct {
	recorderFlags
	job              endpoint.Job
	read             endpoint.ReadOptions
	rules, zone      string
	approvers        []string
	noLookUp, asJSON bool
}

func newEndpointReviewCommand() *cobra.Command {
	var f reviewFlags
	cmd := &cobra.Command{
		Use:   "review EVENTS --out BUNDLE",
		Short: "Record a file of events, raise alerts, and ask an analyst about the severe ones",
		Long: `Record a file of events in a run, then score them. EVENTS is JSON Lines or CSV, in
any order, with time, user, host, type (link_click, download, process_start or
login) and, by type, url, path, process, parent and command.

With --approver, each account with a HIGH alert waits for hoplog approve, and is
then isolated. The isolation is simulated: no account is changed. With
` + hosted.KeyVariable + ` set, the links in alerts are sent to TinyFish to be looked up.
Alerts do not change the exit status.`,
		Example: `  hoplog endpoint review events.jsonl --out review.hoplog
  hoplog endpoint review events.csv --rules rules.yaml --forest --out review.hoplog --json
  hoplog endpoint review events.jsonl --approver analyst.pub --out review.hoplog`,
		Args: cli.OneArgument("a file of events"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.review(cmd, args[0]) },
	}
	f.recorderFlags.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.job.Out, "out", "", "write the bundle to this `FILE`, or into this folder")
	flags.StringVar(&f.job.Subject, "subject", "", "the run's public `NAME` in the log (default \"endpoint review\")")
	flags.StringVar(&f.rules, "rules", "", "use the rules in this `FILE`; hoplog endpoint rules prints the default")
	flags.BoolVar(&f.job.Forest, "forest", false, "add the isolation forest's advice")
	flags.Uint64Var(&f.job.Seed, "seed", 1, "the forest's seed; implies --forest")
	flags.StringArrayVar(&f.approvers, "approver", nil, "ask the analyst with this public `KEY`, or .pub file; repeatable, and any one may answer")
	flags.DurationVar(&f.job.ApprovalTimeout, "approval-timeout", 10*time.Minute, "how long an isolation waits for an analyst")
	flags.BoolVar(&f.noLookUp, "no-lookup", false, "send no link to TinyFish, though a key is set")
	flags.StringVar(&f.zone, "zone", "", "the `ZONE` of times that have none, such as Europe/Berlin (default UTC)")
	flags.StringVar(&f.read.Dates, "dates", "", "read 01/02/2026 in this `ORDER`: dmy or mdy")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

// prepare reads every input, so that a mistake in one leaves no run in the log.
func (f *reviewFlags) prepare(path string) (err error) {
	job := &f.job
	job.Rules, err = endpointRules(f.rules)
	if err != nil {
		return err
	}
	if f.zone != "" {
		f.read.Zone, err = time.LoadLocation(f.zone)
		if err != nil {
			return fmt.Errorf("--zone: %w; name one as in UTC, Local or Europe/Berlin", err)
		}
	}
	if job.ApprovalTimeout < time.Second {
		return errors.New("--approval-timeout is at least 1s")
	}
	for _, approver := range f.approvers {
		vkey, err := analystKey(approver)
		if err != nil {
			return fmt.Errorf("--approver: %w", err)
		}
		job.Approvers = append(job.Approvers, vkey)
	}
	if f.noLookUp {
		job.NotAsked = "--no-lookup was given"
	} else if job.Service, err = hosted.FromEnv(); err != nil && !errors.Is(err, hosted.ErrNoKey) {
		return err
	}
	job.Events, err = endpoint.Read(path, f.read)
	if err != nil {
		return err
	}
	return runner.CheckOut(job.Out)
}

func endpointRules(path string) (*endpointrules.Set, error) {
	if path == "" {
		return endpoint.DefaultRules(), nil
	}
	return endpoint.LoadRules(path)
}

// analystKey takes a public key, or the name of its file.
func analystKey(key string) (string, error) {
	if strings.Count(key, "+") < 2 && !strings.Contains(key, " AAAA") {
		data, err := text.Read(key, 64<<10)
		if err != nil {
			return "", fmt.Errorf("%w; give the .pub file from hoplog keygen", err)
		}
		key = string(data)
	}
	if strings.Contains(key, "PRIVATE") {
		return "", errors.New("this is a private key; give its .pub file")
	}
	return trust.SignerKey(key)
}

func (f *reviewFlags) review(cmd *cobra.Command, path string) error {
	if err := f.prepare(path); err != nil {
		return err
	}
	for _, field := range endpoint.Lacking(f.job.Events) {
		fmt.Fprintf(cmd.ErrOrStderr(), "No process_start has a %s, so the rules that read it cannot match. "+
			"If the file has that field under another name, rename it to %[1]s.\n", field)
	}
	surviveClosedPipes()
	rec, err := f.connect(cmd)
	if err != nil {
		return err
	}
	defer rec.Close()
	job, out := f.job, bufio.NewWriter(cmd.OutOrStdout())
	job.Approvals, err = approvals.Open(rec.Home.Path(approvals.Folder))
	if err != nil {
		return err
	}
	job.Forest = job.Forest || cmd.Flags().Changed("seed")
	job.Notice = func(line string) { cmd.PrintErrln("hoplog:", line) }
	if !f.asJSON {
		job.Scored = func(r *endpointrules.Review) {
			report.PrintFindings(out, r)
			out.Flush()
		}
	}
	job.Secrets = secrets.NewHider()
	outcome, review, err := endpoint.Record(cmd.Context(), rec, job)
	if review != nil && f.asJSON {
		err = errors.Join(err, cli.PrintJSON(out, struct {
			Run   string `json:"run"`
			State string `json:"state"`
			*endpointrules.Review
		}{outcome.Run.String(), string(outcome.State), review}))
	} else if review != nil {
		report.PrintIsolations(out, review)
	}
	err = cmp.Or(err, out.Flush())
	reportHidden(cmd, outcome, job.Secrets.Count())
	return f.announce(cmd, rec, outcome, err)
}
