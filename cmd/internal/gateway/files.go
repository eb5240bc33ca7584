package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// readJSON leaves v as it is if there is no such file.
func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("%s is damaged, or from a newer hoplog: restore it from a backup (%w)", path, err)
	}
	return nil
}

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

// writeFile replaces a private file whole, and returns once that would survive a loss of power.
func writeFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := atomic.WriteFile(path, bytes.NewReader(data)); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil {
		folder.Sync() // Windows cannot, and has written the rename through
		folder.Close()
	}
	return nil
}

// readOrMake returns a file's content, which create gives it on first use.
func readOrMake(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	err = locked(path, func() error {
		data, err = os.ReadFile(path) // another process may have been quicker
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		data, err = create()
		if err != nil {
			return err
		}
		return writeFile(path, data)
	})
	return data, err
}

// locked calls do while no other process changes a file.
func locked(path string, do func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}
