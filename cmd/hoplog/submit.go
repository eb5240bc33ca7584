package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
)

// programFlags name what a party runs, where the host has let it bring a program.
type programFlags struct{ partyFlags }

func (p *programFlags) add(cmd *cobra.Command, role api.Role) {
	p.role = string(role)
	cmd.Flags().StringVar(&p.command, p.role+"-command", "", "the `COMMAND` to run, if the run has a seat for your own program")
	cmd.Flags().StringArrayVar(&p.files, p.role+"-file", nil, "freeze this `FILE`, and put it in ${HOPLOG_FILES} (repeatable)")
}

func (p *programFlags) program() (api.Program, error) {
	var party evaluation.Party
	err := p.read(&party)
	return api.Program{Command: party.Command, Files: party.Files}, err
}

func upload(path string, limit int64) (*api.File, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB, which is what the server takes", path, limit>>20)
	}
	data, err := os.ReadFile(path)
	return &api.File{Name: filepath.Base(path), Data: data}, err
}

func printReceipt(cmd *cobra.Command, receipt api.Receipt, err error) error {
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "The server holds %s\n", text.Line(receipt.Summary))
	}
	return err
}

func newSubmitCommand() *cobra.Command {
	var flags remoteFlags
	var own programFlags
	cmd := &cobra.Command{
		Use:   "submit [DEFENCE]",
		Short: "As blue, submit the defence",
		Long: `As blue, submit the defence. Red never gets it. Until the freeze, a second one replaces the first.
With no file and no command, the built-in blue blocks nothing, and a blue that is outside says that it is ready.`,
		Example: `  hoplog submit defence.yaml --token blue.token
  hoplog submit --blue-command 'python3 ${HOPLOG_FILES}/blue.py' --blue-file blue.py --token blue.token`,
		Args: cobra.MaximumNArgs(1),
	}
	own.add(cmd, api.Blue)
	return flags.onRun(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		var request api.Defence
		if request.Program, err = own.program(); err == nil && len(args) > 0 {
			request.File, err = upload(args[0], evaluation.MaxDefenceSize)
		}
		if err != nil {
			return err
		}
		receipt, err := r.SubmitDefence(ctx, r.run, request)
		return printReceipt(cmd, receipt, err)
	})
}

func newCommitCommand() *cobra.Command {
	var flags remoteFlags
	var own programFlags
	var request api.Pack
	var keep string
	cmd := &cobra.Command{
		Use:   "commit [PACK]",
		Short: "As red, commit to the pack of attacks",
		Long: `As red, commit to the pack of attacks. Until the freeze, a second one replaces the first.

A red that is outside can --keep its pack: the server then gets only commitments,
and each attack when hoplog connect sends it. With no pack, red is adaptive.`,
		Example: `  hoplog commit attacks.json --token red.token
  hoplog commit attacks.json --keep attacks.kept --token red.token
  hoplog commit --limit 500 --token red.token`,
		Args: cobra.MaximumNArgs(1),
	}
	f := cmd.Flags()
	f.StringVar(&request.Column, "column", "", "the `NAME` of the pack's column that holds the prompt")
	f.IntVar(&request.Limit, "limit", 0, "take only the first `N` cases, or stop an adaptive red after N")
	f.IntVar(&request.Repeat, "repeat", 1, "send the cases `N` times")
	f.StringVar(&keep, "keep", "", "send only commitments, and save what opens them in this new `FILE`")
	own.add(cmd, api.Red)
	return flags.onRun(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		switch request.Program, err = own.program(); {
		case err != nil:
		case request.Repeat < 1:
			err = errors.New("--repeat is 1 or more")
		case keep != "" && len(args) == 0:
			err = errors.New("--keep needs a pack")
		case keep != "":
			err = keepPack(&request, args[0], keep, r)
		case len(args) > 0:
			request.File, err = upload(args[0], api.MaxPack)
		}
		if err != nil {
			return err
		}
		receipt, err := r.CommitPack(ctx, r.run, request)
		// After any other failure the server may hold the commitments, which only that file opens.
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status < 500 && keep != "" {
			os.Remove(keep)
		}
		return printReceipt(cmd, receipt, err)
	})
}

// keepPack leaves in the request only the commitments to a pack.
func keepPack(request *api.Pack, path, keep string, r *remote) error {
	cases, err := pack.Load(path, pack.Options{Column: request.Column})
	if err != nil {
		return err
	}
	attacks, err := evaluation.NewAttacks(cases, request.Limit, request.Repeat)
	if err != nil {
		return err
	}
	*request = api.Pack{Commitments: attacks.Commitments(), Program: request.Program}
	return api.Keep(keep, r.run, attacks)
}
