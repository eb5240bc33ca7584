package journal

import (
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	"example.com/hoplog/log/record"
)

// A Stream commits to content as it is written. Small content stays inline;
// larger content spills into a blob, so memory stays flat. It is not safe for
// concurrent use.
type Stream struct {
	journal *Journal
	name    string
	nonce   record.Nonce
	sum     hash.Hash
	size    uint64
	inline  []byte
	blob    *os.File
	err     error
}

// NewStream starts a piece of content. End it with Finish or Discard.
func (j *Journal) NewStream(name string) *Stream {
	nonce := record.NewNonce()
	return &Stream{journal: j, name: name, nonce: nonce, sum: record.Committer(nonce)}
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.err == nil {
		s.err = s.store(p)
	}
	if s.err != nil {
		return 0, s.err
	}
	s.sum.Write(p)
	s.size += uint64(len(p))
	return len(p), nil
}

func (s *Stream) store(p []byte) (err error) {
	size := s.size + uint64(len(p))
	if size > record.MaxBlob {
		return fmt.Errorf("one piece of content has at most %d GiB", record.MaxBlob>>30)
	}
	if size <= record.MinBlob {
		s.inline = append(s.inline, p...)
		return nil
	}
	if s.blob == nil {
		s.blob, err = s.journal.createIn(blobsName)
		if err != nil {
			return err
		}
		p, s.inline = append(s.inline, p...), nil
	}
	_, err = s.blob.Write(p)
	return err
}

// Finish puts a blob on disk, and returns the content to add to a hop.
func (s *Stream) Finish() (Content, error) {
	if s.err != nil {
		s.Discard()
		return Content{}, s.err
	}
	c := Content{
		name: s.name, hash: record.Hash(s.sum.Sum(nil)),
		opening: record.Opening{Form: record.Inline, Nonce: s.nonce, Size: s.size, Data: s.inline},
	}
	blob := s.blob
	s.blob, s.err = nil, os.ErrClosed
	if blob == nil {
		return c, nil
	}
	c.opening.Form = record.Blob
	return c, keep(blob, c.hash)
}

// Discard drops what was written. After Finish it does nothing.
func (s *Stream) Discard() {
	if s.blob != nil {
		discard(s.blob)
	}
	s.blob, s.err = nil, os.ErrClosed
}

// BlobPath returns where the run in dir keeps a blob.
func BlobPath(dir string, commitment record.Hash) string {
	return filepath.Join(dir, blobsName, commitment.String())
}

// OpenBlob opens a blob of the run in dir.
func OpenBlob(dir string, commitment record.Hash) (io.ReadCloser, error) {
	return os.Open(BlobPath(dir, commitment))
}
