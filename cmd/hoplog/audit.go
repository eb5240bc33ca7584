package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier"
)

type auditFlags struct {
	audit.Config
	pins            cli.PinFlags
	subject, bundle string
	follow, json    bool
	interval        time.Duration
}

func newAuditCommand() *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit DIR|URL --trust FILE",
		Short: "Check a whole log, and list every run in it",
		Long: `Read a whole log, check it against the pinned keys and against what earlier audits
saw, and list every run in it. That shows the attempts that you were not given.

With --bundle, the verdict rests on the log and on that bundle's recorder. Faults
in other recorders' runs are listed apart.

Exit status: 0 VALID; 1 INVALID or INCOMPLETE; 2 could not check.`,
		Example: `  hoplog audit https://log.example.com --trust trust.policy --subject jailbreaks
  hoplog audit copy-of-log --trust trust.policy --bundle run.hoplog
  hoplog audit https://log.example.com --trust trust.policy --follow --mirror copy-of-log`,
		GroupID: groupReview,
		Args:    cli.OneArgument("the log's folder or URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Log = args[0]
			if err := f.complete(cmd); err != nil {
				return err
			}
			return f.run(cmd)
		},
	}
	f.pins.Add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.subject, "subject", "", "list only the runs with this `SUBJECT`, or one that looks like it")
	flags.StringVar(&f.bundle, "bundle", "", "find this `BUNDLE` in the log, and count the attempts beside it")
	flags.StringVar(&f.Mirror, "mirror", "", "keep a verified copy of the log in this `DIR`")
	flags.StringVar(&f.State, "state", "",
		"remember logs, and save evidence, in this `DIR` (default: audit in the home)")
	flags.BoolVar(&f.Full, "full", false, "read a URL from its first entry, not from where the last audit stopped")
	flags.BoolVar(&f.follow, "follow", false, "keep checking, and print what changes")
	flags.DurationVar(&f.interval, "interval", 2*time.Second, "the time between checks with --follow")
	flags.BoolVar(&f.json, "json", false, "print JSON; with --follow, one line for each change")
	return cmd
}

// complete checks the flags, and fills in the rest of the configuration.
func (f *auditFlags) complete(cmd *cobra.Command) (err error) {
	if f.interval <= 0 {
		return errors.New("--interval must be above zero, such as 2s")
	}
	if err := record.CheckSubject(f.subject); err != nil && cmd.Flags().Changed("subject") {
		return fmt.Errorf("no run can have this --subject: %w", err)
	}
	f.Trust, err = f.pins.Policy()
	if err != nil {
		return err
	}
	if f.State == "" {
		if h, err := home.Locate(""); err == nil {
			f.State = h.Path("audit")
		} else {
			cmd.PrintErrln("There is no home folder, so this audit is not remembered: give --state DIR to keep it.")
		}
	}
	if stderr, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(stderr.Fd())) {
		f.Progress = func(done, total uint64) {
			fmt.Fprint(stderr, "\r\x1b[K")
			if done < total {
				fmt.Fprintf(stderr, "Read %d of %d entries ", done, total)
			}
		}
	}
	if f.bundle == "" {
		return nil
	}
	report, err := verifier.VerifyFile(f.bundle, verifier.Options{Trust: f.Trust, AllowWithheld: true})
	if err != nil {
		return err
	}
	if report.Verdict != verifier.Valid {
		return &cli.ExitError{Status: 1, Err: fmt.Errorf("%s is %s: %s", f.bundle, report.Verdict, report.Why())}
	}
	f.subject = cmp.Or(f.subject, report.Subject)
	f.Bundle = &audit.Bundle{Checkpoint: report.Checkpoint}
	return f.Bundle.Run.UnmarshalText([]byte(report.Run))
}

func (f *auditFlags) run(cmd *cobra.Command) error {
	a, err := audit.Open(f.Config)
	if err != nil {
		return err
	}
	warn := func(err error) { cmd.PrintErrln(text.Line(err.Error())) }
	defer func() {
		if err := a.Close(); err != nil {
			warn(err)
		}
	}()
	first := true
	show := func(r *audit.Report) error {
		defer func() { first = false }()
		return f.print(cmd.OutOrStdout(), r, first)
	}
	var report *audit.Report
	if f.follow {
		report, err = a.Follow(cmd.Context(), f.interval, show, warn)
	} else {
		report, err = a.Check(cmd.Context())
		if err == nil {
			err = show(report)
		}
	}
	if err == nil && report.Verdict != audit.Valid {
		return cli.ErrVerdict
	}
	return err
}

func (f *auditFlags) print(w io.Writer, r *audit.Report, first bool) error {
	if f.subject != "" {
		r = r.Under(f.subject)
	}
	switch {
	case f.json && f.follow:
		line, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
		if err == nil {
			_, err = fmt.Fprintf(w, "%s\n", text.JSON(line))
		}
		return err
	case f.json:
		return cli.PrintJSON(w, r)
	case first:
		return r.WriteText(w)
	}
	return r.WriteChanges(w)
}
