package cli

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
)

// NewVerifyCommand returns "hoplog verify", which is also all of hoplog-verify.
// The name is how a person calls it.
func NewVerifyCommand(name string) *cobra.Command {
	var (
		pins         PinFlags
		options      verifier.Options
		state, since string
		asJSON       bool
	)
	cmd := &cobra.Command{
		Use:   name[strings.LastIndex(name, " ")+1:] + " BUNDLE (--trust FILE | --key VKEY)",
		Short: "Check a bundle, offline, against keys that you pinned",
		Long: `Check a bundle, offline, against keys that you pinned. BUNDLE is a file, or its unpacked folder.

Exit status: 0 VALID; 1 INVALID or INCOMPLETE; 2 could not check.
Checks: ` + strings.Join(verifier.CheckNames(), " "),
		Example: fmt.Sprintf(`  %s run.hoplog --trust trust.policy
  %[1]s run.hoplog --trust trust.policy --expect-state RELEASED --require isolation`, name),
		Args: OneArgument("the bundle to check"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			// An unset shell variable must not switch a demand off.
			for _, name := range []string{"run-id", "subject", "expect-state", "expect-head", "since", "require"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == flag.DefValue {
					return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
				}
			}
			if options.Trust, err = pins.Policy(); err != nil {
				return err
			}
			if options.Since, err = ReadCheckpoint(since); err != nil {
				return err
			}
			options.Signers, err = SignerPins(options.Signers)
			if err != nil {
				return err
			}
			options.ExpectState = record.State(strings.ToUpper(state))
			options.RunID, options.ExpectHead = strings.ToLower(options.RunID), strings.ToLower(options.ExpectHead)
			report, err := verifyFile(cmd, args[0], options)
			if err != nil {
				return err
			}
			if asJSON {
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
	pins.Add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.RunID, "run-id", "", "the run must have this `ID`")
	flags.StringVar(&options.Subject, "subject", "", "the run must have this `SUBJECT`")
	flags.StringVar(&state, "expect-state", "", "the run must be in this `STATE`: SEALED, RELEASED or FAILED")
	flags.StringVar(&options.ExpectHead, "expect-head", "", "the terminal leaf must have this `HASH`")
	flags.StringArrayVar(&options.Signers, "signer", nil, "pin the `VKEY` (or .pub file) of a recorder, reviewer, approver or mandate")
	flags.StringVar(&since, "since", "", "the log must have the history of this saved `CHECKPOINT` file")
	flags.StringSliceVar(&options.Require, "require", nil, "this `CHECK` must be PASS")
	flags.BoolVar(&options.Strict, "strict", false, "no check may be WEAK")
	flags.BoolVar(&options.AllowWithheld, "allow-withheld", false, "accept a redacted bundle, and list what it withholds")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

// verifyFile gives up at Ctrl-C, since a verification leaves nothing to clean.
func verifyFile(cmd *cobra.Command, path string, options verifier.Options) (*verifier.Report, error) {
	// The live heap is a few megabytes, so the default would collect all the time.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(80 << 20)
	var report *verifier.Report
	done := make(chan error, 1)
	go func() {
		var err error
		report, err = verifier.VerifyFile(path, options)
		done <- err
	}()
	select {
	case err := <-done:
		return report, err
	case <-cmd.Context().Done():
		return nil, errors.New("interrupted before a verdict")
	}
}
