package bundle

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
)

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
		return n, errors.Join(err, errors.New("bytes follow the end of its packed data"))
	}
	return n, io.EOF
}
