package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/archive"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/cmd/internal/gateway"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/home"
)

type pruneFlags struct {
	recorder  recorderFlags
	pruner    archive.Pruner
	choice    runner.Choice
	olderThan string
	dryRun    bool
}

func newPruneCommand() *cobra.Command {
	var f pruneFlags
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove old runs, or one session, once they are safely elsewhere",
		Long: `List the chosen runs and what will become of each, then remove them from the home and its search
index. A run goes only once a whole copy has been read back, from S3 or from --bundles, unless
--force is given. The log keeps its leaves, so it and every bundle still verify.
The exit status is 1 if a chosen run was kept.`,
		Example: `  hoplog prune --older-than 90d --archive s3://evidence/runs
  hoplog prune --older-than 30d --bundles /var/lib/hoplog/bundles --dry-run
  hoplog prune --session ticket-4711 --force`,
		GroupID: groupOperate,
		Args:    cli.NoArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.recorder.add(cmd)
	set := cmd.Flags()
	set.StringVar(&f.olderThan, "older-than", "",
		"choose the runs whose last hop is older than `D`, such as 30d or 12h")
	set.StringVar(&f.choice.Session, "session", "", "choose the runs of a gateway's session with this `NAME`")
	set.StringVar(&f.choice.Token, "token", "",
		"choose only among the runs of the gateway's token with this `NAME`")
	set.StringVar(&f.pruner.Archive, "archive", "", "first store each run under this `s3://BUCKET/PREFIX`")
	set.StringVar(&f.pruner.Bundles, "bundles", "", "accept as a copy a VALID bundle, ID.hoplog, in this `DIR`")
	set.BoolVar(&f.pruner.Force, "force", false, "also destroy the runs that have no copy")
	set.BoolVar(&f.dryRun, "dry-run", false, "only say what would be removed")
	cmd.MarkFlagsOneRequired("older-than", "session")
	cmd.MarkFlagsMutuallyExclusive("archive", "force")
	cmd.MarkFlagsMutuallyExclusive("archive", "bundles")
	return cmd
}

func (f *pruneFlags) run(cmd *cobra.Command) error {
	if err := f.prepare(cmd); err != nil {
		return err
	}
	p := &f.pruner
	steps, err := p.Plan(cmd.Context(), f.choice)
	if err != nil {
		return err
	}
	if err := printPruning(cmd, steps); err != nil || f.dryRun {
		return err
	}
	if slices.ContainsFunc(steps, func(s archive.Step) bool { return s.Action == archive.Archive }) {
		p.Recorder, err = f.recorder.connect(cmd)
		if err != nil {
			return err
		}
		defer p.Recorder.Close()
	}
	removed := 0
	err = p.Apply(cmd.Context(), steps, func(s archive.Step) {
		switch s.Action {
		case archive.Keep:
			cmd.PrintErrf("Run %s is kept: %s\n", s.Run, text.Line(s.Why.Error()))
			return
		case archive.Archive:
			fmt.Fprintf(cmd.OutOrStdout(), "Run %s is now at %s\n", s.Run, text.Line(s.Copy))
		}
		removed++
	})
	fmt.Fprintf(cmd.OutOrStdout(), "Removed %s, and kept %d of those chosen.\n",
		text.Count(removed, "run"), len(steps)-removed)
	if err == nil && removed < len(steps) {
		return cli.ErrVerdict
	}
	return err
}

func (f *pruneFlags) prepare(cmd *cobra.Command) (err error) {
	// An unset variable in a script must not widen the choice.
	for _, name := range []string{"older-than", "session", "token", "archive", "bundles"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	if f.olderThan != "" {
		age, err := parseAge(f.olderThan)
		if err != nil {
			return err
		}
		f.choice.Before = time.Now().Add(-age)
	}
	p := &f.pruner
	p.Home, err = home.Existing("")
	if err != nil {
		return err
	}
	p.Unpublished, err = gateway.Unpublished(p.Home)
	switch {
	case err != nil || p.Bundles == "":
	case f.recorder.trust != "":
		p.Trust, err = trust.Load(f.recorder.trust)
	default:
		p.Trust, err = p.Home.Trust()
	}
	return err
}

// parseAge reads a duration, or a whole number of days.
func parseAge(value string) (time.Duration, error) {
	const day = 24 * time.Hour
	age, err := time.ParseDuration(value)
	if number, ok := strings.CutSuffix(value, "d"); ok {
		days, notWhole := strconv.ParseUint(number, 10, 16)
		age, err = time.Duration(days)*day, notWhole
	}
	if err != nil || age < 0 {
		return 0, fmt.Errorf("--older-than: %.40q is not an age: write it as in 12h or 30d, up to %dd",
			value, math.MaxUint16)
	}
	return age, nil
}

func printPruning(cmd *cobra.Command, steps []archive.Step) error {
	if len(steps) == 0 {
		cmd.PrintErrln("No run is chosen.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tLAST HOP\tHOPS\tSUBJECT\tPLAN")
	for _, s := range steps {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n",
			s.Run, s.Last.Local().Format(time.DateTime), s.Hops, text.Short(s.Subject, 32), text.Line(s.String()))
	}
	return table.Flush()
}
