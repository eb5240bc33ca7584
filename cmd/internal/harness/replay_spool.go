package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/bundle"
)

// maxSpooled bounds what a bundle can make a replay keep in the temporary folder.
const maxSpooled = 8 << 30

// A spool keeps a bundle's content in a temporary file, so that memory stays flat
// and nothing is read from the bundle again once it has been checked.
type spool struct {
	file  *os.File
	size  int64
	room  int64
	blobs []spooledBlob // still to be copied
	err   error         // the first
}

// spooled is one content in a spool. A nil one is empty.
type spooled struct {
	from         io.ReaderAt
	offset, size int64
}

type spooledBlob struct {
	*spooled
	commitment record.Hash
	nonce      record.Nonce
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "hoplog-replay-")
	if err != nil {
		return nil, err
	}
	os.Remove(file.Name()) // so that a crash leaves nothing, where the system allows it
	return &spool{file: file, room: maxSpooled}, nil
}

func (s *spool) close() {
	s.file.Close()
	os.Remove(s.file.Name())
}

// keep takes a hop's content. One that is a member of its own can be read only after copyBlobs.
func (s *spool) keep(hop *record.Hop, name string) *spooled {
	commitment, opening, found := hop.Find(name)
	if !found || opening.Form == record.Withheld || s.err != nil {
		return nil
	}
	if opening.Size > uint64(s.room-s.size) {
		s.err = fmt.Errorf("the run holds over %d GiB, which is more than a replay takes", maxSpooled>>30)
		return nil
	}
	content := &spooled{from: s.file, offset: s.size, size: int64(opening.Size)}
	s.size += content.size
	if opening.Form == record.Blob {
		s.blobs = append(s.blobs, spooledBlob{content, commitment, opening.Nonce})
	} else {
		_, s.err = s.file.WriteAt(opening.Data, content.offset)
	}
	return content
}

// copyBlobs checks each blob again as it copies it, since the file may have been replaced.
func (s *spool) copyBlobs(path string) error {
	if s.err != nil || len(s.blobs) == 0 {
		return s.err
	}
	reader, err := bundle.Open(path)
	if err != nil {
		return err
	}
	defer reader.Close()
	for _, blob := range s.blobs {
		from, err := reader.Blob(blob.commitment)
		if err != nil {
			return err
		}
		committer := record.Committer(blob.nonce)
		_, err = io.CopyN(io.MultiWriter(committer, io.NewOffsetWriter(s.file, blob.offset)), from, blob.size)
		from.Close()
		if err != nil {
			return err
		}
		if !bytes.Equal(committer.Sum(nil), blob.commitment[:]) {
			return errors.New("the bundle changed while it was being read")
		}
	}
	return nil
}

func (c *spooled) length() int64 {
	if c == nil {
		return 0
	}
	return c.size
}

func (c *spooled) reader() io.Reader {
	if c == nil {
		return bytes.NewReader(nil)
	}
	return io.NewSectionReader(c.from, c.offset, c.size)
}

// read returns content of at most limit bytes.
func (c *spooled) read(limit int64) ([]byte, error) {
	if c.length() > limit {
		return nil, fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	data := make([]byte, c.length())
	_, err := io.ReadFull(c.reader(), data)
	return data, err
}
