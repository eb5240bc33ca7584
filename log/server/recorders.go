package server

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// maxRecordersFile holds about ten thousand keys.
const maxRecordersFile = 1 << 20

// recorders is the set of keys that may append.
type recorders struct {
	fixed map[record.KeyID]string
	path  string

	mu   sync.Mutex
	text []byte // what keys was parsed from
	keys map[record.KeyID]string
}

func newRecorders(fixed []string, path string) (*recorders, error) {
	r := &recorders{fixed: map[record.KeyID]string{}, path: path}
	for _, vkey := range fixed {
		if err := checkRecorder(vkey); err != nil {
			return nil, err
		}
		r.fixed[record.NewKeyID(vkey)] = vkey
	}
	_, err := r.current()
	return r, err
}

// current reads the file every time: a revocation must not hang on the grain of a file's date.
func (r *recorders) current() (map[record.KeyID]string, error) {
	if r.path == "" {
		return r.fixed, nil
	}
	text, err := readRecordersFile(r.path)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil || !bytes.Equal(text, r.text) {
		vkeys, err := parseRecorders(r.path, text)
		if err != nil {
			return nil, err
		}
		r.text, r.keys = text, maps.Clone(r.fixed)
		for _, vkey := range vkeys {
			r.keys[record.NewKeyID(vkey)] = vkey
		}
	}
	return r.keys, nil
}

func readRecordersFile(path string) ([]byte, error) {
	data, err := text.Read(path, maxRecordersFile)
	if err != nil {
		return nil, fmt.Errorf("reading the recorders file: %w", err)
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}

func parseRecorders(path string, text []byte) ([]string, error) {
	var vkeys []string
	for i, line := range strings.Split(string(text), "\n") {
		vkey := recorderOn(line)
		if vkey == "" {
			continue
		}
		if err := checkRecorder(vkey); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		vkeys = append(vkeys, vkey)
	}
	return vkeys, nil
}

// recorderOn returns a line without its comment. A key's name may hold a #, but never a space.
func recorderOn(line string) string {
	vkey, _, _ := strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
	return strings.TrimSpace(vkey)
}

// checkRecorder never quotes its input, which may be a secret.
func checkRecorder(vkey string) error {
	if strings.HasPrefix(vkey, "PRIVATE+KEY+") {
		return errors.New("this is a private key: a log needs only the recorder's public key")
	}
	if _, err := record.PublicKey(vkey); err != nil {
		return fmt.Errorf("%w: give one recorder's public key a line", err)
	}
	return nil
}

// ListRecorders returns the keys in a recorders file.
func ListRecorders(path string) ([]string, error) {
	text, err := readRecordersFile(path)
	if err != nil {
		return nil, err
	}
	return parseRecorders(path, text)
}

// AddRecorder adds keys to a recorders file, which it makes if need be.
func AddRecorder(path string, vkeys ...string) error {
	return editRecorders(path, func(lines []string) ([]string, error) {
		for _, vkey := range vkeys {
			if err := checkRecorder(vkey); err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(lines, func(line string) bool { return recorderOn(line) == vkey }) {
				lines = append(lines, vkey)
			}
		}
		return lines, nil
	})
}

// RevokeRecorder turns a key's line into a dated comment. What the key has
// logged stays in the log, and its bundles keep verifying.
func RevokeRecorder(path, vkey string) error {
	if err := checkRecorder(vkey); err != nil {
		return err
	}
	return editRecorders(path, func(lines []string) ([]string, error) {
		err := fmt.Errorf("%s does not list this key", path)
		for i, line := range lines {
			if recorderOn(line) == vkey {
				lines[i] = fmt.Sprintf("# revoked %s: %s", time.Now().UTC().Format(time.RFC3339), line)
				err = nil
			}
		}
		return lines, err
	})
}

// editRecorders holds a lock, so that an addition cannot undo a revocation made at the same time.
func editRecorders(path string, edit func(lines []string) ([]string, error)) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Unlock()
	text, err := readRecordersFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := parseRecorders(path, text); err != nil {
		return err
	}
	var lines []string
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	lines, err = edit(lines)
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(strings.Join(lines, "\n")+"\n"))
}
