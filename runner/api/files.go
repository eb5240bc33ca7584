package api

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const (
	maxTokenFile = 4 << 10
	maxKeptFile  = 4 * pack.MaxFile
	keptVersion  = 1
)

// LoadToken reads a file that holds a token and nothing else, however it was saved.
func LoadToken(path string) (string, error) {
	if _, _, err := ReadToken(path); err == nil {
		return "", errors.New("other users can see a command line: put the token in a file, or in HOPLOG_TOKEN")
	}
	content, err := text.Read(path, maxTokenFile)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(content))
	if _, _, err := ReadToken(secret); err != nil {
		return "", text.Errorf(path, 1, "%w", err)
	}
	return secret, nil
}

// kept is the file in which red keeps its attacks, and the seed that opens their commitments.
type kept struct {
	Version int                 `json:"version"`
	Run     record.RunID        `json:"run"`
	Attacks *evaluation.Attacks `json:"attacks"`
}

// Keep writes red's attacks to a new private file, before their commitments are sent.
func Keep(path string, run record.RunID, attacks *evaluation.Attacks) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be all that opens an earlier commitment: name a new file", path)
	} else if err != nil {
		return err
	}
	return errors.Join(json.MarshalWrite(f, kept{keptVersion, run, attacks}), f.Sync(), f.Close())
}

// LoadKept reads what [Keep] wrote for this run.
func LoadKept(path string, run record.RunID) (*evaluation.Attacks, error) {
	text, err := text.Read(path, maxKeptFile)
	if err != nil {
		return nil, err
	}
	attacks, err := parseKept(text, run)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return attacks, nil
}

func parseKept(text []byte, run record.RunID) (*evaluation.Attacks, error) {
	var k kept
	err := json.Unmarshal(text, &k)
	switch a := k.Attacks; {
	case k.Version > keptVersion:
		return nil, fmt.Errorf("it is %w", record.ErrNewerFormat)
	case err != nil || k.Version != keptVersion || a == nil || len(a.Cases) == 0 || a.Selection.Only != nil ||
		a.Selection.Repeat < 1 || a.Selection.Repeat > evalrules.MaxAttacks/len(a.Cases):
		return nil, errors.New("give the file that hoplog commit --keep wrote, unchanged")
	case k.Run != run:
		return nil, fmt.Errorf("it was kept for run %s, and not for this one", k.Run)
	}
	return k.Attacks, nil
}
