package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"example.com/hoplog/log/record"
)

// A hiddenValue is the opening of a hidden field, until a hop names it.
type hiddenValue struct {
	once    sync.Once
	opening []byte // the nonce, then the value
	err     error
}

// Hidden commits to a hidden field, whose name starts with [record.HiddenPrefix].
// When a hop first holds the content, its opening goes into a file of its own and
// never into the journal, so that [Shred] can remove it. Use it in one run only.
func Hidden(name string, data []byte) Content {
	nonce := record.NewNonce()
	c := Content{name: name, hash: record.Commit(nonce, data), hidden: &hiddenValue{opening: append(nonce[:], data...)}}
	if !(record.Commitment{Name: name}).Hidden() {
		c.err = fmt.Errorf("the name of a hidden field starts with %q", record.HiddenPrefix)
	}
	return c
}

// storeHidden puts on disk the openings of the hidden fields that no earlier hop held.
func (j *Journal) storeHidden(content []Content) error {
	for _, c := range content {
		if c.hidden == nil {
			continue
		}
		c.hidden.once.Do(func() {
			c.hidden.err = j.storeOpening(c.hash, c.hidden.opening)
			c.hidden.opening = nil
		})
		if c.hidden.err != nil {
			return c.hidden.err
		}
	}
	return nil
}

func (j *Journal) storeOpening(commitment record.Hash, opening []byte) error {
	f, err := j.createIn(hiddenName)
	if err != nil {
		return err
	}
	if _, err := f.Write(opening); err != nil {
		discard(f)
		return err
	}
	return keep(f, commitment)
}

// Reveal returns the opening of a hidden field of the run in dir. Once the
// field is shredded, the error is [fs.ErrNotExist].
func Reveal(dir string, commitment record.Hash) (record.Opening, error) {
	b, err := os.ReadFile(filepath.Join(dir, hiddenName, commitment.String()))
	if err != nil {
		return record.Opening{}, err
	}
	const n = len(record.Nonce{})
	if len(b) < n || record.Commit(record.Nonce(b), b[n:]) != commitment {
		return record.Opening{}, fmt.Errorf("the stored opening of %s is damaged", commitment)
	}
	return Opened("", record.Nonce(b), b[n:]).opening, nil
}

// Shred overwrites and removes the opening of a hidden field, if it is still
// there. Snapshots, backups and a flash disk's spare blocks are beyond its reach.
func Shred(dir string, commitment record.Hash) error {
	return shred(filepath.Join(dir, hiddenName, commitment.String()))
}

func shred(name string) error {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		_, err = f.Write(make([]byte, info.Size()))
	}
	return errors.Join(err, f.Sync(), f.Close(), os.Remove(name), syncFolder(filepath.Dir(name)))
}

// ShredAll shreds every hidden value of the run in dir, even one that a crash
// left with no hop to name it.
func ShredAll(dir string) error {
	entries, err := os.ReadDir(filepath.Join(dir, hiddenName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, shred(filepath.Join(dir, hiddenName, entry.Name())))
	}
	return err
}

// HasHidden reports whether the run in dir holds a hidden value that is not shredded.
func HasHidden(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, hiddenName))
	return len(entries) > 0
}
