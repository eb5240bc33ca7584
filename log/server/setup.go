package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// A NewWitness is a witness for a new trust file.
type NewWitness struct {
	VKey string
	URL  string // empty for one with no network
}

// NewTrust returns a trust file that pins a log, and requires quorum of these
// witnesses. A quorum of 0 means all of them.
func NewTrust(logVKey string, witnesses []NewWitness, quorum int) (*trust.Policy, error) {
	if quorum < 0 || quorum > len(witnesses) {
		return nil, fmt.Errorf("a quorum of %d cannot be made of %d witnesses", quorum, len(witnesses))
	}
	file := "# The keys that a reviewer pins, as a C2SP tlog-policy. Nothing here is secret.\nlog " + logVKey + "\n"
	var names []string
	for _, w := range witnesses {
		name := record.KeyName(w.VKey)
		names = append(names, name)
		file += strings.TrimSpace(fmt.Sprintf("witness %s %s %s", name, w.VKey, w.URL)) + "\n"
	}
	switch len(names) {
	case 0:
		file += "quorum " + trust.None + "\n"
	case 1:
		file += "quorum " + names[0] + "\n"
	default:
		file += fmt.Sprintf("group witnesses %d %s\nquorum witnesses\n",
			cmp.Or(quorum, len(names)), strings.Join(names, " "))
	}
	return trust.Parse("the new trust file", []byte(file))
}

// SaveTrust writes a trust file for the log of this key. One that exists is
// never changed: it must pin the log already, and have the new one's witnesses.
func SaveTrust(path string, policy *trust.Policy, key record.Signer) error {
	existing, err := trust.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(path, policy.Text(), 0o644)
	}
	if err != nil {
		return err
	}
	if policy.NeedsWitnesses() && !bytes.Equal(existing.Text(), policy.Text()) {
		return fmt.Errorf("%s exists, and a trust file is never overwritten: choose another name", path)
	}
	return checkPinned(existing, key)
}
