package cli

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// A PackReader reads a pack file for --pack. See [verifier.PackReader].
type PackReader func(path string, frozen *evalrules.Pack) (record.Hash, []string, error)

// verifyFlags are the flags of the verify command that need reading before they are options.
type verifyFlags struct {
	options                        verifier.Options
	pins                           PinFlags
	state, since, maxSuccess, pack string
	plan                           string
	json                           bool
}

// NewVerifyCommand returns "hoplog verify", which is also all of hoplog-verify.
// The name is how a person calls it. With no readPack, --pack is refused.
func NewVerifyCommand(name string, readPack PackReader) *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   name[strings.LastIndex(name, " ")+1:] + " BUNDLE... (--trust FILE | --key VKEY)",
		Short: "Check a bundle, offline, against keys that you pinned",
		Long: `Check a bundle, offline, against keys that you pinned. BUNDLE is a file, or its unpacked folder.
Several bundles are the parts of a resumed evaluation, and give one result.

Exit status: 0 VALID; 1 INVALID, INCOMPLETE or a missed pass mark; 2 could not check.
Roles: ` + strings.Join(replay.Roles, " ") + `
Checks: ` + strings.Join(verifier.CheckNames(), " "),
		Example: fmt.Sprintf(`  %s run.hoplog --trust trust.policy
  %[1]s run.hoplog --trust trust.policy --expect-state RELEASED --require isolation
  %[1]s run.hoplog --trust trust.policy --signer reviewer=auditor.pub --max-success 0.05`, name),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("give one argument: the bundle to check\nSee %s --help", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := f.read(cmd, readPack)
			if err != nil {
				return err
			}
			report, err := verifyFiles(cmd, args, options)
			if err != nil {
				return err
			}
			if f.json {
				err = PrintJSON(cmd.OutOrStdout(), report)
			} else {
				PrintReport(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.Passed() {
				return ErrVerdict
			}
			return err
		},
	}
	f.add(cmd)
	return cmd
}

func (f *verifyFlags) add(cmd *cobra.Command) {
	f.pins.Add(cmd)
	flags := cmd.Flags()
	o := &f.options
	flags.StringVar(&o.RunID, "run-id", "", "the run must have this `ID`")
	flags.StringVar(&o.Subject, "subject", "", "the run must have this `SUBJECT`")
	flags.StringVar(&f.state, "expect-state", "", "the run must be in this `STATE`: SEALED, RELEASED or FAILED")
	flags.StringVar(&o.ExpectHead, "expect-head", "", "the terminal leaf must have this `HASH`")
	flags.StringArrayVar(&o.Signers, "signer", nil, "pin a signer as `[ROLE=]KEY`, where KEY may be a .pub file")
	flags.StringVar(&f.since, "since", "", "the log must have the history of this saved `CHECKPOINT` file")
	flags.StringSliceVar(&o.Require, "require", nil, "this `CHECK` must be PASS, and the run must not have FAILED")
	flags.BoolVar(&o.Strict, "strict", false, "no check may be WEAK, and the run must not have FAILED")
	flags.StringVar(&f.maxSuccess, "max-success", "", "at worst, this `RATE` of the attacks may succeed, as in 0.05")
	flags.StringVar(&f.pack, "pack", "", "the attacks must be the cases of this `FILE` (hoplog verify only)")
	flags.StringVar(&f.plan, "plan", "", "the run must be an attempt at the signed plan in this `FILE`")
	flags.BoolVar(&o.AllowWithheld, "allow-withheld", false, "accept a redacted bundle, and list what it withholds")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
}

// demands are the flags that an unset shell variable must not switch off.
var demands = []string{
	"run-id", "subject", "expect-state", "expect-head", "since", "require", "max-success", "pack", "plan",
}

func (f *verifyFlags) read(cmd *cobra.Command, readPack PackReader) (o verifier.Options, err error) {
	for _, name := range demands {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == flag.DefValue {
			return o, fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	o = f.options
	o.ExpectState = record.State(strings.ToUpper(f.state))
	o.RunID = strings.ToLower(o.RunID)
	o.ExpectHead = strings.ToLower(o.ExpectHead)
	if f.maxSuccess != "" {
		mark, err := strconv.ParseFloat(f.maxSuccess, 64)
		if err != nil {
			return o, fmt.Errorf("--max-success is a fraction from 0 to 1, such as 0.05, and %.40q is not", f.maxSuccess)
		}
		o.MaxSuccess = &mark
	}
	if f.pack != "" {
		if readPack == nil {
			return o, errors.New("hoplog-verify has no reader of packs: use hoplog verify --pack, " +
				"or compare the file's SHA-256 with the one in the claim")
		}
		o.Pack = func(frozen *evalrules.Pack) (record.Hash, []string, error) { return readPack(f.pack, frozen) }
	}
	if f.plan != "" {
		o.Plan, err = rules.LoadPlan(f.plan)
		if err != nil {
			return o, err
		}
	}
	o.Trust, err = f.pins.Policy()
	if err != nil {
		return o, err
	}
	o.Since, err = ReadCheckpoint(f.since)
	if err != nil {
		return o, err
	}
	o.Signers, err = SignerPins(o.Signers)
	return o, err
}

// verifyFiles gives up at Ctrl-C, since a verification leaves nothing to clean.
func verifyFiles(cmd *cobra.Command, paths []string, options verifier.Options) (*verifier.Report, error) {
	// The live heap is a few megabytes, so the default would collect all the time.
	debug.SetGCPercent(200)
	// hoplog's own code takes up to 50 MB beside the heap.
	debug.SetMemoryLimit(52 << 20)
	var report *verifier.Report
	done := make(chan error, 1)
	go func() {
		var err error
		report, err = verifier.VerifyFiles(paths, options)
		done <- err
	}()
	select {
	case err := <-done:
		return report, err
	case <-cmd.Context().Done():
		return nil, errors.New("interrupted before a verdict")
	}
}
