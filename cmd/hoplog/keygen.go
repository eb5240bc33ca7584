package main

import (
	"cmp"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/witness"
)

func newKeygenCommand() *cobra.Command {
	var out string
	var mldsa bool
	cmd := &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make a key for a reviewer, an approver, a witness or a log",
		Long: "Make a signed-note key. The private key goes into a file that only you can read.\n" +
			"The public key is printed, and saved beside it as a .pub file.",
		Example: `  hoplog keygen reviewer
  hoplog keygen witness.example.com/w1 --ml-dsa --out witness.key`,
		GroupID: groupOperate,
		Args:    cli.OneArgument("the key's public name, such as reviewer"),
		RunE: func(cmd *cobra.Command, args []string) error {
			vkey, err := writeNewKey(cmd, cmp.Or(out, path.Base(args[0])+".key"), args[0], mldsa)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), vkey)
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the private key's `FILE` (default: NAME.key)")
	cmd.Flags().BoolVar(&mldsa, "ml-dsa", false, "make an ML-DSA-44 key, for a witness, in place of Ed25519")
	return cmd
}

// writeNewKey makes a key, says where it is, and returns its public half.
func writeNewKey(cmd *cobra.Command, file, name string, mldsa bool) (vkey string, err error) {
	private, err := witness.GenerateKey(name, mldsa)
	if err != nil {
		return "", err
	}
	var key interface{ VKey() string }
	if mldsa {
		key, err = witness.ParseKey(private)
	} else {
		key, err = record.ParseKey(private)
	}
	if err != nil {
		return "", err
	}
	if err := home.WriteKey(file, private, key.VKey()); err != nil {
		return "", err
	}
	cmd.PrintErrf("Wrote the private key to %s and the public key to %s.\n",
		text.Line(file), text.Line(home.PublicFile(file)))
	return key.VKey(), nil
}

// findAgentKey returns a signer for the key in ssh-agent whose public half is in a .pub file.
func findAgentKey(path string) (record.Signer, error) {
	vkey, err := cli.PublicKey(path)
	if err != nil {
		return nil, err
	}
	signer, err := approvals.FindSSHKey([]string{vkey})
	if err != nil {
		return nil, fmt.Errorf("%s: not a private key, so it must be in ssh-agent, but %w", path, err)
	}
	return signer, nil
}
