package evaluation

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"example.com/hoplog/verifier/rules/canary"
)

// canariesFile lists the canary of every evaluation that has started in a home
// folder, one a line. The number in its name is the format's version.
const canariesFile = "canaries.1"

// A canaryList knows the canaries of all other runs, past and present, in
// whichever process they run.
type canaryList struct {
	own string
	set canary.Set

	mu     sync.Mutex
	file   *os.File
	offset int64 // of the first line not yet in set
	chunk  [4096]byte
}

// openCanaryList adds a run's canary, durably, before any model can have seen it.
func openCanaryList(dir, own string) (*canaryList, error) {
	file, err := os.OpenFile(filepath.Join(dir, canariesFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	// The first line feed ends whatever a crash left half written.
	_, err = file.WriteString("\n" + own + "\n")
	if err := errors.Join(err, file.Sync()); err != nil {
		file.Close()
		return nil, err
	}
	return &canaryList{own: own, file: file}, nil
}

// foreign returns another run's canary if text carries one. It looks at the
// file each time, which costs one system call when nothing is new.
func (r *canaryList) foreign(text string) (string, error) {
	if err := r.catchUp(); err != nil {
		return "", fmt.Errorf("reading the other runs' canaries: %w", err)
	}
	match, _ := r.set.Find(text, r.own)
	return match.Canary, nil
}

func (r *canaryList) catchUp() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		n, err := r.file.ReadAt(r.chunk[:], r.offset)
		if err != nil && err != io.EOF {
			return err
		}
		whole := bytes.LastIndexByte(r.chunk[:n], '\n') + 1
		for line := range bytes.FieldsSeq(r.chunk[:whole]) {
			r.set.Add(string(line)) // it refuses a torn line, which is no canary
		}
		r.offset += int64(whole)
		if err == io.EOF {
			return nil
		}
		if whole == 0 {
			r.offset += int64(n)
		}
	}
}
