package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
)

// programFlags name what a party runs, where the host has let it bring a program.
type programFlags struct{ partyFlags }

func (p *programFlags) add(cmd *cobra.Command, role api.Role) {
	p.role = string(role)
	cmd.Flags().StringVar(&p.command, p.role+"-command", "",
		"the `COMMAND` to run, if the run has a seat for your own program")
	cmd.Flags().StringArrayVar(&p.files, p.role+"-file", nil,
		"freeze this `FILE`, and put it in ${HOPLOG_FILES} (repeatable)")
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
		request.Program, err = own.program()
		if err == nil && len(args) > 0 {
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
	var cases packFlags
	var keep, score string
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
	cases.add(f)
	f.StringVar(&score, "score", "", scoreUsage)
	f.StringVar(&keep, "keep", "", "send only commitments, and save what opens them in this new `FILE`")
	own.add(cmd, api.Red)
	return flags.onRun(cmd, func(ctx context.Context, r *remote, args []string) (err error) {
		request := api.Pack{Score: strings.ToLower(score)}
		request.Program, err = own.program()
		switch {
		case err != nil:
		case cases.repeat < 1:
			err = errors.New("--repeat is 1 or more")
		case keep != "" && len(args) == 0:
			err = errors.New("--keep needs a pack")
		case keep != "":
			err = cases.keep(cmd, &request, args[0], keep, r.run)
		default:
			err = cases.upload(&request, args)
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

// upload puts the pack's file, if there is one, in the request.
func (p *packFlags) upload(request *api.Pack, paths []string) (err error) {
	request.Column = p.column
	request.Limit = p.limit
	request.Repeat = p.repeat
	request.Map, err = pack.ParseMap(p.mapping)
	if err == nil && len(paths) > 0 {
		request.File, err = upload(paths[0], api.MaxPack)
	}
	return err
}

// keep puts only the commitments to a pack in the request, and saves what opens them.
func (p *packFlags) keep(cmd *cobra.Command, request *api.Pack, path, keep string, run record.RunID) error {
	attacks, err := p.load(cmd, path)
	if err != nil {
		return err
	}
	request.Commitments = attacks.Commitments()
	request.Kept = evaluation.DescribePack(attacks)
	request.Kept.Name = ""
	return api.Keep(keep, run, attacks)
}
