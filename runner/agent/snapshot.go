package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox/workdir"
)

const (
	// An agent can make a sparse file of any size at no cost. Files past these
	// limits are compared by size and time. Ignored files have a total of their own.
	maxReadFile, maxReadTotal = 1 << 30, 8 << 30
	// Text files within these limits are copied before the run, for their diffs.
	maxCopiedFile, maxCopiedTotal = 4 << 20, 256 << 20
)

// An Entry describes a name in the work folder.
type Entry struct {
	Mode   string      `json:"mode"` // as ls prints it
	Size   int64       `json:"size,omitzero"`
	SHA256 record.Hash `json:"sha256,omitzero"` // of a regular file that was read; if it is kept, as recorded
	Link   string      `json:"link,omitempty"`
	// Modified stands in for the digest of a file that was not read.
	Modified int64 `json:"modified,omitzero"`
}

// A snapshot describes a work folder at one time.
type snapshot struct {
	entries map[string]snapshotEntry
	keys    secrets.Keys
	read    map[bool]int64 // bytes so far, by whether they are ignored
	buf     bytes.Buffer

	copies *os.File // holds files one after another; nil if none are wanted
	copied int64
}

type snapshotEntry struct {
	Entry
	regular, ignored bool
	copy             *io.SectionReader
}

// takeSnapshot reads every file in dir, since an agent can set any file's time.
// The caller must close the snapshot.
func takeSnapshot(ctx context.Context, dir string, keys secrets.Keys, withCopies bool) (*snapshot, error) {
	s := &snapshot{entries: map[string]snapshotEntry{}, keys: keys, read: map[bool]int64{}}
	if dir == "" {
		return s, nil
	}
	if withCopies {
		var err error
		s.copies, err = os.CreateTemp("", "hoplog-before-")
		if err != nil {
			return nil, err
		}
		os.Remove(s.copies.Name()) // so that a crash leaves nothing, where the system allows it
	}
	ignorer := newIgnorer(dir)
	err := workdir.Walk(dir, func(e workdir.Entry) error {
		s.entries[e.Path] = s.describe(e, ignorer.ignores(e.Path, e.Info.IsDir()))
		return ctx.Err()
	})
	if err != nil {
		s.close()
		return nil, fmt.Errorf("cannot read the work folder %s: %w", dir, err)
	}
	return s, nil
}

func (s *snapshot) close() {
	if s.copies != nil {
		s.copies.Close()
		os.Remove(s.copies.Name())
	}
}

func (s *snapshot) describe(e workdir.Entry, ignored bool) snapshotEntry {
	entry := snapshotEntry{regular: e.Info.Mode().IsRegular(), ignored: ignored}
	entry.Mode = (e.Info.Mode() &^ fs.ModeSetgid).String()
	entry.Link = e.Link
	if !entry.regular {
		return entry
	}
	entry.Size = e.Info.Size()
	if entry.Size > min(maxReadFile, maxReadTotal-s.read[ignored]) || s.digest(e, &entry) != nil {
		entry.Modified = e.Info.ModTime().UnixNano()
	}
	return entry
}

// digest sets a file's digest, and copies the file if a diff may need it.
func (s *snapshot) digest(e workdir.Entry, entry *snapshotEntry) error {
	f, err := e.Open()
	if err != nil {
		return err
	}
	defer f.Close()
	s.read[entry.ignored] += entry.Size
	content := s.keys.Reader(io.LimitReader(f, entry.Size))
	if entry.Size > maxCopiedFile {
		h := sha256.New()
		if _, err := io.Copy(h, content); err != nil {
			return err
		}
		entry.SHA256 = record.Hash(h.Sum(nil))
		return nil
	}
	s.buf.Reset()
	if _, err := s.buf.ReadFrom(content); err != nil {
		return err
	}
	entry.SHA256 = sha256.Sum256(s.buf.Bytes())
	if s.copies != nil && !entry.ignored {
		entry.copy = s.copyText(s.buf.Bytes())
	}
	return nil
}

// copyText returns a copy of data, or nil if it is not text or there is no room.
func (s *snapshot) copyText(data []byte) *io.SectionReader {
	size := int64(len(data))
	if bytes.IndexByte(data, 0) >= 0 || s.copied+size > maxCopiedTotal {
		return nil
	}
	if _, err := s.copies.WriteAt(data, s.copied); err != nil {
		return nil
	}
	s.copied += size
	return io.NewSectionReader(s.copies, s.copied-size, size)
}
