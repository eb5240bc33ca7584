package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// reviewerFlags are the reviewer's own pins. None of them comes from the server.
type reviewerFlags struct {
	pins    cli.PinFlags
	options verifier.Options
}

func (f *reviewerFlags) add(cmd *cobra.Command) {
	f.pins.Add(cmd)
	cmd.Flags().StringArrayVar(&f.options.Signers, "signer", nil,
		"pin a signer, as `[ROLE=]KEY` (a vkey or a .pub file)")
	cmd.Flags().StringSliceVar(&f.options.Require, "require", nil, "this `CHECK` must be PASS")
	cmd.Flags().BoolVar(&f.options.Strict, "strict", false, "no check may be WEAK")
}

func (f *reviewerFlags) read(run record.RunID) (options verifier.Options, err error) {
	options = f.options
	options.RunID = run.String()
	options.Signers, err = cli.SignerPins(options.Signers)
	if err != nil {
		return options, err
	}
	options.Trust, err = f.pins.Policy()
	return options, err
}

func newReviewCommand() *cobra.Command {
	var flags reviewerFlags
	cmd := &cobra.Command{
		Use:   "review (--trust FILE | --key VKEY)",
		Short: "As the reviewer, fetch a run's whole evidence and verify it here",
		Long: `As the reviewer, fetch the whole evidence of a run that has ended, and verify it
on this machine. The bundle holds both sides' secrets: keep it to yourself.
The exit status is that of hoplog verify.`,
		Example: "  hoplog review --trust trust.policy --out sealed.hoplog --token reviewer.token",
	}
	flags.add(cmd)
	out := cmd.Flags().String("out", ".", "write the bundle to this `FILE`, or as ID.hoplog into this folder")
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, _ []string) error {
		options, err := flags.read(r.run)
		if err != nil {
			return err
		}
		path, err := saveBundle(cmd, *out, r.run, func(w io.Writer) error { return r.Review(ctx, r.run, w) })
		if err != nil {
			return err
		}
		report, err := verifier.VerifyFile(path, options)
		if err != nil {
			return err
		}
		cli.PrintReport(cmd.OutOrStdout(), report)
		if report.Verdict != verifier.Valid {
			return cli.ErrVerdict
		}
		cmd.PrintErrf("\nTo read it: hoplog show %s\n", shellWord(path))
		if report.State == record.Sealed {
			cmd.PrintErrf("To release it: hoplog release %s --signing-key FILE, with the same pins and token\n",
				shellWord(path))
		}
		if !report.Passed() {
			return cli.ErrVerdict
		}
		return nil
	})
}

func newReleaseCommand() *cobra.Command {
	var flags reviewerFlags
	cmd := &cobra.Command{
		Use:   "release BUNDLE --signing-key FILE (--trust FILE | --key VKEY)",
		Short: "As the reviewer, sign the release of the evidence that you reviewed",
		Long: `As the reviewer, release a sealed run. The bundle from hoplog review is verified
again, and its ending is signed on this machine: the server never gets the key.
Every role can then read the results. The exit status is 1 unless it is VALID.`,
		Example: "  hoplog release sealed.hoplog --signing-key reviewer.key --trust trust.policy --token reviewer.token",
		Args:    cli.OneArgument("the bundle that hoplog review wrote"),
	}
	flags.add(cmd)
	keyFile := cmd.Flags().String("signing-key", "", "the `FILE` of your private key, from hoplog keygen")
	cmd.MarkFlagRequired("signing-key")
	return newStep(cmd, func(ctx context.Context, r *remote, args []string) (none api.Status, _ error) {
		options, err := flags.read(r.run)
		if err != nil {
			return none, err
		}
		key, err := home.ReadKey(*keyFile)
		if err != nil {
			return none, err
		}
		report, err := verifier.VerifyFile(args[0], options)
		if err != nil {
			return none, err
		}
		release, err := api.SignRelease(report, key)
		if err != nil {
			return none, &cli.ExitError{Status: 1, Err: err}
		}
		return r.Release(ctx, r.run, release)
	})
}

func newDownloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "download",
		Short: "Fetch a released run's bundle from the server, redacted for your role",
		Long: `Fetch a released run's bundle from the server, and print its path. It is what
hoplog export --for writes on the host. Check it with hoplog verify --allow-withheld.`,
		Example: `  hoplog download --out red.hoplog --token red.token
  hoplog download --for public --out public.hoplog --token red.token`,
	}
	out := cmd.Flags().String("out", ".", "write the bundle to this `FILE`, or as ID.hoplog into this folder")
	wanted := cmd.Flags().String("for", "",
		"the `AUDIENCE`: red, blue or public (default: your own side, or else public)")
	return new(remoteFlags).onRun(cmd, func(ctx context.Context, r *remote, _ []string) (err error) {
		audience := evalrules.PublicAudience
		if *wanted != "" {
			if audience, err = parseAudience(*wanted); err != nil {
				return err
			}
		} else if r.role == api.Red || r.role == api.Blue {
			audience = evalrules.Audience(r.role)
		}
		path, err := saveBundle(cmd, *out, r.run,
			func(w io.Writer) error { return r.Export(ctx, r.run, audience, w) })
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), text.Line(path))
		}
		return err
	})
}

func parseAudience(text string) (evalrules.Audience, error) {
	switch audience := evalrules.Audience(strings.ToLower(text)); audience {
	case evalrules.RedAudience, evalrules.BlueAudience, evalrules.PublicAudience:
		return audience, nil
	}
	return "", errors.New("--for takes red, blue or public")
}
