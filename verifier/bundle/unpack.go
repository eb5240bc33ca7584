package bundle

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
)

// prefetchSize is how far ahead of its reader a large member is inflated.
const prefetchSize = 1 << 20

// An unpacker reads one member of a zip file. At its end, the member must have
// its listed size and checksum, and must have used all of its packed bytes.
type unpacker struct {
	entry    *zipEntry
	packed   *bufio.Reader
	unpacked io.Reader
	size     uint64
	crc      uint32
}

func (z *zipFile) open(e *zipEntry) (io.ReadCloser, error) {
	start, err := z.dataOffset(e)
	if err != nil {
		return nil, err
	}
	const maxBuffer = 64 << 10
	section := io.NewSectionReader(z, int64(start), int64(min(e.packed, z.directory)))
	u := &unpacker{entry: e, packed: bufio.NewReaderSize(section, int(min(e.packed, maxBuffer)))}
	u.unpacked = u.packed
	if e.method == methodDeflate {
		// From a reader of single bytes, the inflater takes none past the end of its stream.
		u.unpacked = flate.NewReader(u.packed)
	}
	if e.method == methodDeflate && e.size > prefetchSize {
		return prefetch(u), nil
	}
	return io.NopCloser(u), nil
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.unpacked.Read(p)
	u.size += uint64(n)
	if u.size > u.entry.size {
		return 0, errors.New("it is longer than the zip file's directory says")
	}
	u.crc = crc32.Update(u.crc, crc32.IEEETable, p[:n])
	if err != io.EOF {
		return n, err
	}
	if u.size != u.entry.size || u.crc != u.entry.crc {
		return n, errors.New("its size or checksum is wrong")
	}
	if _, err := u.packed.Peek(1); err != io.EOF {
		return n, cmp.Or(err, errors.New("bytes follow the end of its packed data"))
	}
	return n, io.EOF
}

// A prefetcher reads ahead on another core, while the caller parses and hashes.
type prefetcher struct {
	full, empty chan []byte
	stopped     <-chan struct{}
	stop        func()
	err         error  // why full was closed
	chunk       []byte // the last that came from full
	unread      []byte // of chunk
}

func prefetch(r io.Reader) *prefetcher {
	const chunks = 4
	ctx, stop := context.WithCancel(context.Background())
	p := &prefetcher{full: make(chan []byte, chunks), empty: make(chan []byte, chunks), stopped: ctx.Done(), stop: stop}
	for range chunks {
		p.empty <- make([]byte, prefetchSize/chunks)
	}
	go p.fill(r)
	return p
}

func (p *prefetcher) fill(r io.Reader) {
	defer close(p.full)
	for p.err == nil {
		select {
		case chunk := <-p.empty:
			n := 0
			for n < cap(chunk) && p.err == nil {
				var more int
				more, p.err = r.Read(chunk[n:cap(chunk)])
				n += more
			}
			p.full <- chunk[:n]
		case <-p.stopped:
			p.err = io.ErrClosedPipe
		}
	}
}

func (p *prefetcher) Read(b []byte) (int, error) {
	for len(p.unread) == 0 {
		if p.chunk != nil {
			p.empty <- p.chunk
		}
		p.chunk = <-p.full
		if p.chunk == nil {
			return 0, p.err
		}
		p.unread = p.chunk
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// Close returns once nothing reads the file any more.
func (p *prefetcher) Close() error {
	p.stop()
	for range p.full {
	}
	return nil
}
