package bundle

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/transparency-dev/merkle/compact"

	"example.com/hoplog/log/record"
)

// A Reader walks a bundle once, in flat memory.
type Reader struct {
	Checkpoint    []byte
	TerminalProof []byte
	Anchor        *Anchor // nil if there is none

	members *members
	closers []io.Closer
	streams [len(streamNames)]*bufio.Reader
	blobs   *blobList
	history *record.History // nil in format 1
	copied  uint64          // as the member version declares
	count   uint64          // hops read
	next    uint64          // the log index after the last of them
}

// Open opens a bundle file, or a folder that holds its members.
func Open(path string) (*Reader, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	var m *members
	var closer io.Closer
	switch {
	case info.IsDir():
		root, openErr := os.OpenRoot(path)
		if openErr != nil {
			return nil, openErr
		}
		closer = root
		m, err = folderMembers(root)
	case info.Mode().IsRegular():
		f, openErr := os.Open(path)
		if openErr != nil {
			return nil, openErr
		}
		closer = f
		m, err = zipMembers(f, info.Size())
	default:
		return nil, fmt.Errorf("%s is neither a file nor a folder: save the bundle first", path)
	}
	r := &Reader{members: m, closers: []io.Closer{closer}}
	return r.start(err)
}

// NewReader reads a bundle from the bytes of its zip file.
func NewReader(zip io.ReaderAt, size int64) (*Reader, error) {
	m, err := zipMembers(zip, size)
	return (&Reader{members: m}).start(err)
}

func (r *Reader) start(err error) (*Reader, error) {
	if err == nil {
		err = r.readFront()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) readFront() error {
	m := r.members
	if err := r.readVersion(); err != nil {
		return err
	}
	blobs, anchored, err := m.layout()
	if err != nil {
		return err
	}
	if err := r.checkCopyRatio(); err != nil {
		return err
	}
	r.blobs = newBlobList(blobs, m.ordered)
	r.Checkpoint, err = m.readSmall(checkpointName)
	if err != nil {
		return err
	}
	r.TerminalProof, err = m.readSmall(proofName)
	if err != nil {
		return err
	}
	if anchored {
		data, err := m.readSmall(anchorName)
		if err != nil {
			return err
		}
		rest := bytes.NewReader(data)
		proof, err := readProof(rest)
		if err != nil {
			return damaged(anchorName, err)
		}
		r.Anchor = &Anchor{Proof: proof, Checkpoint: data[len(data)-rest.Len():]}
	}
	for i, name := range streamNames {
		f, err := m.open(name)
		if err != nil {
			return damaged(name, err)
		}
		r.closers = append(r.closers, f)
		r.streams[i] = bufio.NewReaderSize(f, 16<<10)
	}
	return nil
}

// Next returns the next hop, or io.EOF after the last. Then call [Reader.Finish].
func (r *Reader) Next() (*Entry, error) {
	if _, err := r.streams[leaves].Peek(1); err == io.EOF {
		return nil, io.EOF
	}
	e := new(Entry)
	if err := r.read(e); err != nil {
		if format, ok := errors.AsType[*FormatError](err); ok {
			return nil, malformed("hop %d: %s", r.count, format.Reason)
		}
		return nil, err
	}
	r.count++
	r.next = e.Index + 1
	return e, nil
}

func (r *Reader) read(e *Entry) error {
	head, err := r.streams[leaves].Peek(8 + 2)
	if err != nil {
		return damaged(leavesName, err)
	}
	index := binary.BigEndian.Uint64(head)
	size := int(binary.BigEndian.Uint16(head[8:]))
	if index < r.next || index >= 1<<63 {
		return malformed("its index in the log, %d, does not rise from the hop before: "+
			"hops were reordered or repeated", index)
	}
	r.streams[leaves].Discard(len(head))
	raw, err := r.bodyAfter(size)
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(r.streams[leaves], raw[:size]); err != nil {
		return damaged(leavesName, err)
	}
	e.Hop, err = record.ParseHop(raw[:size:size], raw[size:])
	if err != nil {
		return malformed("%v", err)
	}
	e.Index = index
	e.Openings, err = r.history.ReadOpenings(r.streams[openings], len(e.Body.Content))
	if err != nil {
		return damaged(openingsName, err)
	}
	if err := r.checkCopied(false); err != nil {
		return err
	}
	e.Gap, err = r.gap(index)
	if err != nil {
		return err
	}
	if e.Body.Awaited != nil {
		e.Consistency, err = readProof(r.streams[consistency])
		if err != nil {
			return damaged(consistencyName, err)
		}
	}
	return r.blobs.use(&e.Hop)
}

// bodyAfter returns room for a leaf followed by the next body, as a rule in one allocation.
func (r *Reader) bodyAfter(room int) ([]byte, error) {
	part, err := r.streams[bodies].ReadSlice('\n')
	raw := append(make([]byte, room, room+len(part)), part...)
	for err == bufio.ErrBufferFull {
		if len(raw)-room > record.MaxBodySize {
			return nil, malformed("its body has over %d bytes", record.MaxBodySize)
		}
		part, err = r.streams[bodies].ReadSlice('\n')
		raw = append(raw, part...)
	}
	if err != nil {
		return nil, damaged(bodiesName, err)
	}
	return raw[:len(raw)-1], nil
}

// gap reads the hashes of the entries from the last hop up to index end.
func (r *Reader) gap(end uint64) ([][]byte, error) {
	if end <= r.next {
		return nil, nil
	}
	hashes, err := readHashes(r.streams[inclusion], compact.RangeSize(r.next, end))
	return hashes, damaged(inclusionName, err)
}

// Finish returns the hashes of the entries after the last hop, in a tree of
// this size, and checks that no member holds anything more.
func (r *Reader) Finish(size uint64) ([][]byte, error) {
	tail, err := r.gap(size)
	if err != nil {
		return nil, err
	}
	for i, stream := range r.streams {
		if _, err := stream.Peek(1); err == nil {
			return nil, malformed("the member %s goes on after the last leaf", streamNames[i])
		} else if err != io.EOF {
			return nil, damaged(streamNames[i], err)
		}
	}
	if err := r.checkCopied(true); err != nil {
		return nil, err
	}
	return tail, r.blobs.allUsed()
}

// Blob opens the blob with this commitment. It is safe to call beside Next.
// Nothing has compared its bytes with the commitment.
func (r *Reader) Blob(commitment record.Hash) (io.ReadCloser, error) {
	name := blobPrefix + commitment.String()
	if _, ok := r.blobs.position[name]; !ok {
		return nil, malformed("the member %s is missing", name)
	}
	f, err := r.members.open(name)
	if err != nil {
		return nil, damaged(name, err)
	}
	return blobReader{f, name}, nil
}

// Close closes the bundle's files.
func (r *Reader) Close() error {
	for _, c := range slices.Backward(r.closers) {
		// Nothing was written, and a damaged member has been reported by now.
		c.Close()
	}
	r.closers = nil
	return nil
}

func readProof(r io.Reader) ([][]byte, error) {
	var n [1]byte
	if _, err := io.ReadFull(r, n[:]); err != nil {
		return nil, err
	}
	if n[0] > maxProofHashes {
		return nil, fmt.Errorf("a proof has at most %d hashes", maxProofHashes)
	}
	return readHashes(r, int(n[0]))
}

func readHashes(r io.Reader, n int) ([][]byte, error) {
	const size = len(record.Hash{})
	all := make([]byte, n*size)
	_, err := io.ReadFull(r, all)
	return slices.Collect(slices.Chunk(all, size)), err
}
