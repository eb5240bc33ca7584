package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// How much the overview lists. Other views have the rest.
const overviewCases, overviewHops = 15, 12

type showFlags struct {
	pins            cli.PinFlags
	allowWithheld   bool
	json, csv       bool
	cases, timeline bool
	transcript      bool
	hop             uint64
	against         []string
	html            string
	eee, modelID    string
}

func newShowCommand() *cobra.Command {
	var flags showFlags
	cmd := &cobra.Command{
		Use:   "show BUNDLE...",
		Short: "Verify a bundle, then print its results and timeline",
		Long: `Verify a bundle, then print its results and timeline.

The bundle is checked against --trust or --key, or else this home's trust file.
The exit status is 1 if it is INVALID or INCOMPLETE. A bundle that no pin applies
to is shown as NOT VERIFIED, with status 0: in a script, use hoplog verify.

Several bundles are the parts of one evaluation that was resumed, and are shown
as one result.`,
		Example: `  hoplog show run.hoplog
  hoplog show run.hoplog --csv > results.csv
  hoplog show run.hoplog --html report.html
  hoplog show run.hoplog --hop 42
  hoplog show agent.hoplog --transcript
  hoplog show run.hoplog --eee results --model-id HuggingFaceTB/SmolLM2-135M-Instruct
  hoplog show undefended.hoplog --against defended.hoplog`,
		GroupID: groupReview,
		RunE:    flags.show,
	}
	flags.pins.Add(cmd)
	f := cmd.Flags()
	f.BoolVar(&flags.allowWithheld, "allow-withheld", false, "accept a redacted bundle")
	f.BoolVar(&flags.json, "json", false, "print JSON")
	f.BoolVar(&flags.csv, "csv", false, "print CSV: an evaluation's cases or samples, or any other run's hops")
	f.BoolVar(&flags.cases, "cases", false, "list every case, or every sample of a harness")
	f.BoolVar(&flags.timeline, "timeline", false, "list every hop")
	f.BoolVar(&flags.transcript, "transcript", false, "print an agent's conversation, tool calls, commands and edits")
	f.Uint64Var(&flags.hop, "hop", 0, "print hop `N`, and the hops that belong to it, with all their content")
	f.StringArrayVar(&flags.against, "against", nil,
		"compare with the evaluation in this `BUNDLE`, case by case (repeat it for a resumed one's parts)")
	f.StringVar(&flags.html, "html", "", "write a self-contained, printable report to this `FILE`")
	f.StringVar(&flags.eee, "eee", "", "write a harness's scores into this `FOLDER`, as records of Every Eval Ever")
	f.StringVar(&flags.modelID, "model-id", "", "the model's `[LOGGED=]DEVELOPER/NAME`, for --eee")
	cmd.MarkFlagsRequiredTogether("eee", "model-id")
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "html", "eee")
	cmd.MarkFlagsMutuallyExclusive("cases", "timeline", "transcript", "hop", "against", "html", "eee")
	cmd.MarkFlagsMutuallyExclusive("transcript", "csv")
	return cmd
}

// options pins what the flags name, or else what this home pins, without making a home.
func (f *showFlags) options() (o report.Options, err error) {
	o.AllowWithheld = f.allowWithheld
	o.Trust, err = f.pins.Policy()
	if err != cli.ErrNoPin {
		return o, err
	}
	dir, err := home.Locate("")
	if err != nil {
		return o, nil
	}
	o.IfPinned = true
	o.Trust, err = trust.Load(dir.TrustFile())
	if errors.Is(err, fs.ErrNotExist) {
		return o, nil
	}
	return o, err
}

func (f *showFlags) show(cmd *cobra.Command, paths []string) error {
	oneRun := f.html != "" || f.eee != "" || f.timeline || f.transcript || cmd.Flags().Changed("hop")
	if len(paths) == 0 {
		return cli.OneArgument("a bundle")(cmd, paths)
	}
	if len(paths) > 1 && oneRun {
		return errors.New("--eee, --html, --timeline, --transcript and --hop show one run: give one bundle")
	}
	path := paths[0]
	options, err := f.options()
	if err != nil {
		return err
	}
	if f.html != "" {
		return f.writeHTML(cmd, path, options)
	}
	if f.eee != "" {
		return f.writeEEE(cmd, path, options)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	var r *report.Report
	switch {
	case len(f.against) > 0:
		r, err = f.compare(cmd, out, paths, options)
	case len(paths) > 1:
		r, err = f.showParts(out, paths, options)
	case cmd.Flags().Changed("hop"):
		r, err = f.showHop(out, path, options)
	case f.transcript:
		r, err = f.showTranscript(out, path, options)
	case f.timeline || f.csv:
		r, err = f.showRows(out, path, options)
	default:
		r, err = f.showResults(out, path, options)
	}
	if err := errors.Join(err, out.Flush()); err != nil {
		return err
	}
	if f.csv || f.json && r.Verdict != verifier.Valid {
		cmd.PrintErrln(r.Headline())
	}
	return verdictStatus(r)
}

// readSteps reads a bundle, and keeps the hops that are wanted with up to keep bytes of each content.
func readSteps(path string, options report.Options, keep int, wanted func(*record.Hop) bool) (
	*report.Report, []report.Step, error,
) {
	var steps []report.Step
	var describer rules.Describer
	options.Hop = func(hop *record.Hop) {
		if wanted(hop) {
			steps = append(steps, report.NewStep(hop, describer.Describe(hop), keep))
		} else if hop.Body.Kind == record.KindFreeze {
			describer.Describe(hop)
		}
	}
	r, err := report.Read(path, options)
	if err != nil {
		return nil, nil, err
	}
	labeller := r.Labeller()
	for i := range steps {
		labeller.Label(&steps[i])
	}
	return r, steps, nil
}

func (f *showFlags) showResults(w io.Writer, path string, options report.Options) (*report.Report, error) {
	options.Cases = true
	options.Actions = f.json
	if !f.json && !f.cases {
		options.FirstCases = overviewCases
		options.Samples = overviewCases
	} else if f.cases {
		options.Samples = harnessrules.MaxSamples
	}
	seen := 0
	r, steps, err := readSteps(path, options, 0, func(*record.Hop) bool {
		seen++
		return seen <= overviewHops
	})
	if err != nil {
		return nil, err
	}
	return r, f.printResults(w, r, steps)
}

func (f *showFlags) showParts(w io.Writer, paths []string, options report.Options) (*report.Report, error) {
	options.Cases = true
	r, err := report.ReadParts(paths, options)
	switch {
	case err != nil:
		return nil, err
	case f.csv:
		return r, writeSheet(w, r.Cases, (*report.Sheet).Case)
	case !f.json && !f.cases:
		r.Cases = r.Cases[:min(len(r.Cases), overviewCases)]
	}
	return r, f.printResults(w, r, nil)
}

func (f *showFlags) showTranscript(w io.Writer, path string, options report.Options) (*report.Report, error) {
	options.Conversation = true
	options.Actions = f.json
	r, err := report.Read(path, options)
	switch {
	case err != nil:
		return nil, err
	case r.Conversation == nil && verdictStatus(r) == nil:
		return nil, fmt.Errorf("%s holds no agent's run, so it has no transcript: try --cases or --timeline", path)
	case f.json:
		return r, cli.PrintJSON(w, r)
	}
	r.Print(w)
	if r.Conversation != nil {
		r.Conversation.Print(w)
	}
	return r, nil
}

func (f *showFlags) showHop(w io.Writer, path string, options report.Options) (*report.Report, error) {
	r, steps, err := readSteps(path, options, record.MaxInline, func(hop *record.Hop) bool {
		return hop.Leaf.Seq == f.hop || f.hop != 0 && hop.Body.Ref == f.hop
	})
	if err != nil {
		return nil, err
	}
	if steps == nil {
		return nil, fmt.Errorf("%s\nThere is no hop %d among the %d that were read", r.Headline(), f.hop, r.Hops)
	}
	return r, f.printHops(w, r, steps)
}

// showRows prints a row for each hop or, as CSV of an evaluation, for each case. As JSON it is one object a hop.
func (f *showFlags) showRows(w io.Writer, path string, options report.Options) (*report.Report, error) {
	keep := 0
	if f.json || f.csv {
		keep = record.MaxInline
	}
	options.Cases = !f.timeline
	if !f.timeline {
		options.Samples = harnessrules.MaxSamples
	}
	r, timeline, err := report.ReadTimeline(path, options, keep)
	if err != nil {
		return nil, err
	}
	defer timeline.Close()
	switch {
	case !f.timeline && r.Terms != nil:
		return r, writeSheet(w, r.Cases, (*report.Sheet).Case)
	case !f.timeline && r.Harness != nil:
		return r, writeSheet(w, r.Samples, (*report.Sheet).Sample)
	case f.json:
		return r, timeline.Each(func(step report.Step) { cli.PrintJSON(w, step) })
	case f.csv:
		sheet := report.NewSheet(w)
		return r, errors.Join(timeline.Each(sheet.Step), sheet.Close())
	}
	fmt.Fprintf(w, "%s\n\n%s\n", r.Headline(), report.TimelineHeading)
	return r, timeline.Each(func(step report.Step) { fmt.Fprintln(w, step.Line()) })
}

func verdictStatus(r *report.Report) error {
	if r.Verdict != verifier.Valid && r.Verdict != report.Unverified {
		return cli.ErrVerdict
	}
	return nil
}

func (f *showFlags) printResults(w io.Writer, r *report.Report, steps []report.Step) error {
	switch {
	case f.json:
		return cli.PrintJSON(w, r)
	case f.cases && r.Harness != nil:
		fmt.Fprintf(w, "%s\n\n", r.Headline())
		report.PrintSamples(w, r.Samples)
		return nil
	case f.cases:
		fmt.Fprintf(w, "%s\n\n", r.Headline())
		report.PrintCases(w, r.Cases)
		return nil
	}
	r.Print(w)
	if len(r.Parts) > 1 {
		fmt.Fprintf(w, "These are the figures of %d parts together, with each case counted once.\n", len(r.Parts))
	}
	if len(r.Cases) > 0 && r.Results != nil {
		fmt.Fprintln(w)
		report.PrintCases(w, r.Cases)
		if more := r.Results.Total() - len(r.Cases); more > 0 {
			fmt.Fprintf(w, "and %d more: see --cases or --csv\n", more)
		}
	}
	if len(r.Samples) > 0 {
		fmt.Fprintln(w)
		report.PrintSamples(w, r.Samples)
		if r.MoreSamples > 0 {
			fmt.Fprintf(w, "and %d more: see --cases or --csv\n", r.MoreSamples)
		}
	}
	if len(steps) > 0 {
		fmt.Fprintf(w, "\n%s\n", report.TimelineHeading)
		for _, step := range steps {
			fmt.Fprintln(w, step.Line())
		}
		if more := r.Hops - uint64(len(steps)); more > 0 {
			fmt.Fprintf(w, "and %d more: see --timeline, or --hop N for one in full\n", more)
		}
	}
	return nil
}

func (f *showFlags) printHops(w io.Writer, r *report.Report, steps []report.Step) error {
	switch {
	case f.json:
		return cli.PrintJSON(w, map[string]any{"verdict": r.Verdict, "run": r.Run, "timeline": steps})
	case f.csv:
		return writeSheet(w, steps, (*report.Sheet).Step)
	}
	fmt.Fprintln(w, r.Headline())
	for _, step := range steps {
		fmt.Fprintln(w)
		step.Print(w)
	}
	return nil
}

// compare returns the report whose verdict sets the exit status.
func (f *showFlags) compare(cmd *cobra.Command, w io.Writer, paths []string, options report.Options) (
	*report.Report, error,
) {
	options.Cases = true
	options.Samples = harnessrules.MaxSamples
	a, err := report.ReadParts(paths, options)
	if err != nil {
		return nil, err
	}
	b, err := report.ReadParts(f.against, options)
	if err != nil {
		return nil, err
	}
	worse := a
	if verdictStatus(a) == nil && verdictStatus(b) != nil {
		worse = b
	}
	if a.Harness != nil && b.Harness != nil {
		return worse, f.compareScores(cmd, w, a, b, [2]string{shellWords(paths), shellWords(f.against)})
	}
	sides := []struct {
		name, files string
		*report.Report
	}{{"A", shellWords(paths), a}, {"B", shellWords(f.against), b}}
	for _, side := range sides {
		if side.Harness != nil {
			return nil, fmt.Errorf("%s is a run of hoplog eval, and compares only with another", side.files)
		}
		if side.Terms == nil {
			return nil, fmt.Errorf("%s holds no evaluation to compare. %s", side.files, side.Headline())
		}
	}
	comparison := report.CompareRuns(a, b)
	switch {
	case f.json:
		err = cli.PrintJSON(w, map[string]any{"a": a, "b": b, "comparison": comparison})
	case f.csv:
		cmd.PrintErrln(b.Headline())
		err = writeSheet(w, comparison.Changes, (*report.Sheet).Change)
	default:
		for _, side := range sides {
			fmt.Fprintf(w, "%s: %s\n   %s\n   %s\n", side.name, side.files, side.Headline(), side.Rates())
		}
		fmt.Fprintln(w)
		comparison.Print(w)
	}
	return worse, err
}

func shellWords(paths []string) string {
	words := make([]string, len(paths))
	for i, path := range paths {
		words[i] = shellWord(path)
	}
	return strings.Join(words, " ")
}

func writeSheet[Row any](w io.Writer, rows []Row, add func(*report.Sheet, Row)) error {
	sheet := report.NewSheet(w)
	for _, row := range rows {
		add(sheet, row)
	}
	return sheet.Close()
}
