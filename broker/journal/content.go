package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
)

// A Content is one named piece of a hop, already committed to.
type Content struct {
	name    string
	hash    record.Hash
	opening record.Opening
	hidden  *hiddenValue // set by Hidden
	err     error        // reported by the call that adds the hop
}

// Bytes commits to data with a fresh nonce. Leave data unchanged until the hop is added.
func Bytes(name string, data []byte) Content { return Opened(name, record.NewNonce(), data) }

// JSON is [Bytes] for the JSON encoding of v.
func JSON(name string, v any) Content {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		return Content{name: name, err: fmt.Errorf("encoding the content %s: %w", name, err)}
	}
	return Bytes(name, data)
}

// Opened is content under a commitment that somebody else made earlier.
func Opened(name string, nonce record.Nonce, data []byte) Content {
	opening := record.Opening{Form: record.Inline, Nonce: nonce, Size: uint64(len(data)), Data: data}
	return Content{name: name, hash: record.Commit(nonce, data), opening: opening}
}

// Name returns the content's name in its hop.
func (c Content) Name() string { return c.name }

// Hash returns the commitment.
func (c Content) Hash() record.Hash { return c.hash }

// Size returns the content's length in bytes, or 0 for a hidden field.
func (c Content) Size() uint64 { return c.opening.Size }

// As returns the same commitment under another name.
func (c Content) As(name string) Content {
	c.name = name
	return c
}

// createIn makes a temporary file in one of the run's folders.
func (j *Journal) createIn(folder string) (*os.File, error) {
	path := filepath.Join(j.dir, folder)
	err := os.Mkdir(path, 0o700)
	if err == nil {
		err = syncFolder(j.dir)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.CreateTemp(path, ".part-")
}

// keep makes a temporary file durable under its commitment's name.
func keep(f *os.File, commitment record.Hash) error {
	folder := filepath.Dir(f.Name())
	err := errors.Join(f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), filepath.Join(folder, commitment.String()))
	}
	if err != nil {
		discard(f)
		return err
	}
	return syncFolder(folder)
}

func discard(f *os.File) {
	f.Close()
	os.Remove(f.Name())
}
