package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/crypto/cryptobyte"

	"example.com/hoplog/log/record"
)

const (
	journalName = "journal"
	indexesName = "indexes"
	lockName    = "lock"
	blobsName   = "blobs"
	hiddenName  = "hidden"

	magic     = "hoplog journal "
	firstLine = magic + "2\n"
	// firstLine1 starts a journal whose openings copy nothing from earlier ones.
	firstLine1 = magic + "1\n"

	frameHead = 8 // the payload's length and CRC-32C
	maxFrame  = record.MaxLeafSize + record.MaxBodySize + record.MaxInline + 64*record.MaxContents
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrEmpty means that a crash came before the run's first write, so that the
// log has never heard of it.
var ErrEmpty = errors.New("the journal holds no hop")

func appendHeader(b []byte, origin string) []byte { return append(b, firstLine+origin+"\n"...) }

func (j *Journal) appendFrame(b []byte, hop *record.Hop) []byte {
	start := len(b)
	b = append(b, make([]byte, frameHead)...)
	b = append(binary.BigEndian.AppendUint16(b, uint16(len(hop.RawLeaf))), hop.RawLeaf...)
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(hop.RawBody))), hop.RawBody...)
	b = j.appendOpenings(b, hop)
	payload := b[start+frameHead:]
	binary.BigEndian.PutUint32(b[start:], uint32(len(payload)))
	binary.BigEndian.PutUint32(b[start+4:], crc32.Checksum(payload, castagnoli))
	return b
}

// A scanner reads a journal up to its first frame that is cut or garbled. A
// crash can leave one, and a live writer can be in the middle of one.
type scanner struct {
	r       *bufio.Reader
	origin  string
	offset  int64 // where the next frame starts
	count   uint64
	head    record.Hash
	history *record.History // nil in format 1
}

func newScanner(f *os.File) (*scanner, error) {
	s := &scanner{r: bufio.NewReaderSize(f, 64<<10)}
	first, _ := s.r.Peek(len(firstLine))
	switch line := string(first); {
	case line == firstLine:
		s.history = new(record.History)
	case line == firstLine1:
	case strings.HasPrefix(firstLine, line) || strings.HasPrefix(firstLine1, line):
		return nil, ErrEmpty
	case strings.HasPrefix(line, magic):
		return nil, fmt.Errorf("%s is %w", f.Name(), record.ErrNewerFormat)
	default:
		return nil, fmt.Errorf("%s is not a hoplog journal: restore it from a backup", f.Name())
	}
	s.r.Discard(len(firstLine))
	origin, err := s.r.ReadSlice('\n')
	if err != nil {
		return nil, ErrEmpty
	}
	s.origin = string(origin[:len(origin)-1])
	s.offset = int64(len(firstLine) + len(origin))
	return s, nil
}

// each visits the whole frames. A frame that is whole but does not continue
// the chain is no crash's work, and is an error.
func (s *scanner) each(visit func(*record.Hop) error) error {
	for {
		payload, err := s.frame()
		if payload == nil {
			if err == nil && s.count == 0 {
				return ErrEmpty
			}
			return err
		}
		hop, err := s.decode(payload)
		if err == nil && (hop.Leaf.Seq != s.count || hop.Leaf.Prev != s.head) {
			err = errors.New("it does not continue the chain")
		}
		if err != nil {
			return fmt.Errorf("the journal is damaged at hop %d: %w", s.count, err)
		}
		s.offset += int64(frameHead + len(payload))
		s.count++
		s.head = record.LeafHash(hop.RawLeaf)
		if err := visit(hop); err != nil {
			return err
		}
	}
}

// frame returns nil, and no error, where the whole frames end.
func (s *scanner) frame() ([]byte, error) {
	head, err := s.r.Peek(frameHead)
	if err != nil {
		return nil, unlessCut(err)
	}
	size, sum := binary.BigEndian.Uint32(head), binary.BigEndian.Uint32(head[4:])
	if size == 0 || size > maxFrame {
		return nil, nil
	}
	s.r.Discard(frameHead)
	payload := make([]byte, size)
	if _, err := io.ReadFull(s.r, payload); err != nil || crc32.Checksum(payload, castagnoli) != sum {
		return nil, unlessCut(err)
	}
	return payload, nil
}

func unlessCut(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return nil
	}
	return err
}

func (s *scanner) decode(payload cryptobyte.String) (*record.Hop, error) {
	var leaf cryptobyte.String
	var body []byte
	var size uint32
	if !payload.ReadUint16LengthPrefixed(&leaf) || !payload.ReadUint32(&size) || !payload.ReadBytes(&body, int(size)) {
		return nil, errors.New("its lengths are wrong")
	}
	hop, err := record.ParseHop(leaf, body)
	if err == nil {
		hop.Openings, err = s.history.ReadOpenings(bytes.NewReader(payload), len(hop.Body.Content))
	}
	return &hop, err
}

// Path returns the file of hops of the run in dir.
func Path(dir string) string { return filepath.Join(dir, journalName) }

// Read visits the hops of the run in dir, in order. It takes no lock, so it
// can follow a live run. Hidden fields appear as withheld: see [Reveal].
func Read(dir string, visit func(*record.Hop) error) error {
	f, err := os.Open(Path(dir))
	if err != nil {
		return err
	}
	defer f.Close()
	s, err := newScanner(f)
	if err != nil {
		return err
	}
	return s.each(visit)
}

// OriginOf returns the origin of the log in which the run in dir was opened.
func OriginOf(dir string) (string, error) {
	f, err := os.Open(Path(dir))
	if err != nil {
		return "", err
	}
	defer f.Close()
	s, err := newScanner(f)
	if err != nil {
		return "", err
	}
	return s.origin, nil
}

// syncFolder makes the names in a folder durable. Windows has no such call.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
