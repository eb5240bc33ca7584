package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/hoplog/log/trust"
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
		data, err := ReadFile(value, 16<<10)
		if err != nil {
			return "", err
		}
		value = strings.TrimPrefix(string(data), "\ufeff")
	}
	if value = strings.TrimSpace(value); strings.HasPrefix(value, "PRIVATE+KEY+") {
		return "", errors.New("that is a private key, which must stay with its owner: give the public one, from the .pub file")
	}
	return trust.SignerKey(value)
}

// ReadFile reads a file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s has over %d bytes, so it is not the file that is meant here", path, limit)
	}
	return data, err
}

// ReadCheckpoint reads a saved checkpoint, or returns nil for an empty path.
func ReadCheckpoint(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	return ReadFile(path, trust.MaxCheckpointSize)
}
