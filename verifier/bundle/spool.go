package bundle

import (
	"archive/zip"
	"bytes"
	"hash/crc32"
	"io"
	"os"

	"github.com/klauspost/compress/flate"
)

const chunkSize = 1 << 20

// A spool deflates one member into a temporary file. A zip file holds its
// members one after another, while a run's hops feed five of them at once.
type spool struct {
	chunk  []byte   // not yet deflated
	file   *os.File // nil while the member fits one chunk
	size   uint64
	packed uint64 // what size bytes were deflated to
	crc    uint32
}

// A deflater packs chunks, one at a time, for any spool.
type deflater struct {
	fast, mild *flate.Writer
	out        bytes.Buffer
}

// pack returns deflate blocks that can be joined to others. Content that packs
// so well that a reader would take it for a zip bomb is packed less.
func (d *deflater) pack(chunk []byte) []byte {
	d.run(&d.fast, flate.BestSpeed, chunk)
	if d.out.Len()*MaxRatio < len(chunk) {
		d.run(&d.mild, flate.HuffmanOnly, chunk)
	}
	return d.out.Bytes()
}

func (d *deflater) run(w **flate.Writer, level int, chunk []byte) {
	d.out.Reset()
	if *w == nil {
		// The level is valid, and a bytes.Buffer takes every write.
		*w, _ = flate.NewWriter(&d.out, level)
	}
	(*w).Reset(&d.out)
	(*w).Write(chunk)
	(*w).Flush()
}

func (s *spool) take(d *deflater) []byte {
	s.size += uint64(len(s.chunk))
	s.crc = crc32.Update(s.crc, crc32.IEEETable, s.chunk)
	packed := d.pack(s.chunk)
	s.packed += uint64(len(packed))
	s.chunk = s.chunk[:0]
	return packed
}

// spill moves the chunk to the file, if it has at least so many bytes.
func (s *spool) spill(d *deflater, least int) (err error) {
	if len(s.chunk) < least {
		return nil
	}
	if s.file == nil {
		s.file, err = os.CreateTemp("", "hoplog-bundle-")
		if err != nil {
			return err
		}
		// Where an open file can lose its name, a crash then leaves no content behind.
		os.Remove(s.file.Name())
	}
	_, err = s.file.Write(s.take(d))
	return err
}

// writeTo adds the finished member to a zip file.
func (s *spool) writeTo(archive *zip.Writer, name string, d *deflater) error {
	const lastBlock = "\x01\x00\x00\xff\xff"
	rest := append(s.take(d), lastBlock...)
	var spilled int64
	if s.file != nil {
		info, err := s.file.Stat()
		if err != nil {
			return err
		}
		spilled = info.Size()
	}
	h := header(name, zip.Deflate)
	h.CRC32 = s.crc
	h.UncompressedSize64 = s.size
	h.CompressedSize64 = uint64(spilled) + uint64(len(rest))
	w, err := archive.CreateRaw(h)
	if err == nil && s.file != nil {
		_, err = io.Copy(w, io.NewSectionReader(s.file, 0, spilled))
	}
	if err == nil {
		_, err = w.Write(rest)
	}
	return err
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}

// header dates every member 1980-01-01, so that equal runs give equal files.
func header(name string, method uint16) *zip.FileHeader {
	const version20 = 20
	h := &zip.FileHeader{Name: name, Method: method, CreatorVersion: version20, ReaderVersion: version20}
	//lint:ignore SA1019 CreateRaw reads only this form of the date.
	h.ModifiedDate = 1<<5 | 1
	h.SetMode(0o644)
	return h
}
