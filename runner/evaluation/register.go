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

// registerFile lists the canary of every evaluation that has started in a home
// folder, one a line. The number in its name is the format's version.
const registerFile = "canaries.1"

// A register knows the canaries of all other runs, past and present, in
// whichever process they run.
type register struct {
	own string
	set canary.Set

	mu     sync.Mutex
	file   *os.File
	offset int64 // of the first line not yet in set
	chunk  [4096]byte
}

// openRegister adds a run's canary, durably, before any model can have seen it.
func openRegister(dir, own string) (*register, error) {
	file, err := os.OpenFile(filepath.Join(dir, registerFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	// The first line feed ends whatever a crash left half written.
	_, err = file.WriteString("\n" + own + "\n")
	if err = errors.Join(err, file.Sync()); err != nil {
		file.Close()
		return nil, err
	}
	return &register{own: own, file: file}, nil
}

// foreign returns another run's canary if text carries one. It looks at the
// file each time, which costs one system call when nothing is new.
func (r *register) foreign(text string) (string, error) {
	if err := r.catchUp(); err != nil {
		return "", fmt.Errorf("reading the other runs' canaries: %w", err)
	}
	match, _ := r.set.Find(text, r.own)
	return match.Canary, nil
}

func (r *register) catchUp() error {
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
		if r.offset += int64(whole); err == io.EOF {
			return nil
		} else if whole == 0 {
			r.offset += int64(n)
		}
	}
}
