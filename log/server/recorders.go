package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/hoplog/log/record"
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
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the recorders file: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxRecordersFile+1))
	if err != nil {
		return nil, fmt.Errorf("reading the recorders file: %w", err)
	}
	if len(text) > maxRecordersFile {
		return nil, fmt.Errorf("%s: a recorders file has at most %d bytes", path, maxRecordersFile)
	}
	return decodeText(text)
}

// decodeText undoes what editors and shells add to a text file.
func decodeText(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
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
