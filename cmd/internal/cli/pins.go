package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier"
)

// ErrNoPin means that neither --key nor --trust was given.
var ErrNoPin = errors.New("no key is pinned: pass --trust FILE or --key VKEY, got from the log's operator " +
	"(hoplog trust) and not from the bundle")

// PinFlags are the two ways to pin a log.
type PinFlags struct {
	Key   string
	Trust string
}

// Add adds --key and --trust to a command.
func (p *PinFlags) Add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.Key, "key", "", "pin the log's public key `VKEY`, and require no witness")
	cmd.Flags().StringVar(&p.Trust, "trust", "", "pin the log and the witnesses of this trust `FILE`")
	cmd.MarkFlagsMutuallyExclusive("key", "trust")
}

// Policy returns what the flags pin, or [ErrNoPin].
func (p *PinFlags) Policy() (*trust.Policy, error) {
	switch {
	case p.Trust != "":
		return trust.Load(p.Trust)
	case p.Key == "":
		return nil, ErrNoPin
	}
	vkey, err := PublicKey(p.Key)
	if err != nil {
		return nil, err
	}
	return trust.FromKey(vkey)
}

// PublicKey returns the key that a flag gives: the key itself, or the path of its .pub file.
func PublicKey(value string) (string, error) {
	if strings.HasSuffix(value, ".pub") {
		data, err := text.Read(value, 16<<10)
		if err != nil {
			return "", err
		}
		value = string(data)
	}
	if strings.Contains(value, "PRIVATE+KEY+") {
		return "", errors.New("that is a private key, which must stay with its owner: " +
			"give the public one, from the .pub file")
	}
	return trust.SignerKey(value)
}

// SignerPins returns the pins that --signer gives, each as [ROLE=]KEY with the key read by [PublicKey].
func SignerPins(values []string) ([]string, error) {
	var pins []string
	for _, value := range values {
		role, key := verifier.CutRole(value)
		vkey, err := PublicKey(key)
		if errors.Is(err, fs.ErrNotExist) && strings.Contains(key, "=") {
			err = fmt.Errorf("%w; %w", err, verifier.ErrPinForm)
		}
		if err != nil {
			return nil, err
		}
		if role != "" {
			vkey = role + "=" + vkey
		}
		pins = append(pins, vkey)
	}
	return pins, nil
}

// ReadCheckpoint reads a saved checkpoint, or returns nil for an empty path.
func ReadCheckpoint(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	return text.ReadBytes(path, trust.MaxCheckpointSize)
}
