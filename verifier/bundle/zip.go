package bundle

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
)

// Zip readers forgive different faults, so one file can hold different members
// for each of them. Package archive/zip forgives too, and does not say where a
// member lies. This reader accounts for every byte of the file instead.

const (
	localMagic      = "PK\x03\x04"
	descriptorMagic = "PK\x07\x08"
	entryMagic      = "PK\x01\x02"
	end64Magic      = "PK\x06\x06"
	locatorMagic    = "PK\x06\x07"
	endMagic        = "PK\x05\x06"

	localSize   = 30
	entrySize   = 46
	end64Size   = 56
	locatorSize = 20
	endSize     = 22

	methodStore   = 0
	methodDeflate = 8

	flagDescriptor = 1 << 3
	// allowedFlags adds the level of compression and the mark of UTF-8 names.
	allowedFlags = flagDescriptor | 1<<1 | 1<<2 | 1<<11

	extraZip64 = 0x0001
	maxExtra   = 32
	maxName    = 1024
)

// allowedExtras are the extra fields that hold only sizes, dates or an owner.
// Another kind can rename a member.
var allowedExtras = []uint16{extraZip64, 0x000a, 0x5455, 0x7875}

var little = binary.LittleEndian

// A zipHeader is what the directory, or the record in front of a member, says of that member.
type zipHeader struct {
	name          string
	flags, method uint16
	crc           uint32
	packed, size  uint64
}

// A zipEntry is one member in the directory.
type zipEntry struct {
	zipHeader
	offset uint64 // of the record in front of the member
	plain  bool   // a regular file, with no comment and only allowed extra fields
}

// A zipFile is a file whose directory has been read.
type zipFile struct {
	io.ReaderAt
	entries   []zipEntry
	directory uint64 // its offset
}

func notZip(reason string) error { return malformed("not a bundle, or cut short: %s", reason) }

// bytesAt returns n bytes of the file, or zeros where it has none.
func (z *zipFile) bytesAt(offset int64, n int) ([]byte, error) {
	b := make([]byte, n)
	if offset < 0 {
		return b, nil
	}
	if _, err := z.ReadAt(b, offset); err != nil && err != io.EOF {
		return nil, err
	}
	return b, nil
}

// readZip reads the directory, which must reach exactly to the end records.
func readZip(r io.ReaderAt, size int64) (*zipFile, error) {
	z := &zipFile{ReaderAt: r}
	count, end, err := z.readEnd(size)
	if err != nil {
		return nil, err
	}
	if err := checkCount(count); err != nil {
		return nil, err
	}
	directory := bufio.NewReader(io.NewSectionReader(r, int64(z.directory), end-int64(z.directory)))
	for range count {
		entry, err := readEntry(directory)
		if err != nil {
			return nil, unlessIO(err, "not a bundle, or cut short: its directory is damaged")
		}
		z.entries = append(z.entries, entry)
	}
	if _, err := directory.Peek(1); err != io.EOF {
		return nil, notZip("its directory goes on after the last member")
	}
	return z, nil
}

// readEnd returns the count of members, and the offset at which the directory ends.
func (z *zipFile) readEnd(size int64) (count uint64, end int64, err error) {
	end = size - endSize
	record, err := z.bytesAt(end, endSize)
	if err != nil {
		return 0, 0, err
	}
	if string(record[:4]) != endMagic || little.Uint32(record[4:]) != 0 || little.Uint16(record[20:]) != 0 {
		return 0, 0, notZip("it does not end as a zip file does, with no comment and no further bytes")
	}
	// The fields are the members on this disk and in all, and the directory's size and offset.
	fields := []uint64{
		uint64(little.Uint16(record[8:])), uint64(little.Uint16(record[10:])),
		uint64(little.Uint32(record[12:])), uint64(little.Uint32(record[16:])),
	}
	locator, err := z.bytesAt(end-locatorSize, locatorSize)
	if err != nil {
		return 0, 0, err
	}
	if string(locator[:4]) == locatorMagic {
		end -= locatorSize + end64Size
		if err := z.readEnd64(end, locator, fields); err != nil {
			return 0, 0, err
		}
	}
	z.directory = fields[3]
	if fields[0] != fields[1] || z.directory > uint64(end) || fields[2] != uint64(end)-z.directory {
		return 0, 0, malformed("the zip file has bytes outside its members, as two joined files do")
	}
	return fields[0], end, nil
}

// readEnd64 replaces the end record's fields with those of the ZIP64 one, which must agree.
func (z *zipFile) readEnd64(at int64, locator []byte, fields []uint64) error {
	record, err := z.bytesAt(at, end64Size)
	if err != nil {
		return err
	}
	sound := string(record[:4]) == end64Magic && little.Uint64(record[4:]) == end64Size-12 &&
		little.Uint64(record[16:]) == 0 &&
		little.Uint32(locator[4:]) == 0 && little.Uint64(locator[8:]) == uint64(at) && little.Uint32(locator[16:]) == 1
	for i, overflow := range []uint64{math.MaxUint16, math.MaxUint16, math.MaxUint32, math.MaxUint32} {
		wide := little.Uint64(record[24+8*i:])
		sound = sound && (fields[i] == wide || fields[i] == overflow)
		fields[i] = wide
	}
	if !sound {
		return notZip("its ZIP64 end record is damaged")
	}
	return nil
}

// readHeader reads the fields that the directory and a member's own record
// share, from the flags on. It returns the lengths of the name and the extra fields.
func readHeader(b []byte) (h zipHeader, name, extra int) {
	h = zipHeader{
		flags: little.Uint16(b), method: little.Uint16(b[2:]), crc: little.Uint32(b[8:]),
		packed: uint64(little.Uint32(b[12:])), size: uint64(little.Uint32(b[16:])),
	}
	return h, int(little.Uint16(b[20:])), int(little.Uint16(b[22:]))
}

func readEntry(directory io.Reader) (zipEntry, error) {
	fixed := make([]byte, entrySize)
	if _, err := io.ReadFull(directory, fixed); err != nil {
		return zipEntry{}, err
	}
	header, name, extra := readHeader(fixed[8:])
	comment := int(little.Uint16(fixed[32:]))
	if string(fixed[:4]) != entryMagic || name > maxName {
		return zipEntry{}, io.ErrUnexpectedEOF
	}
	rest := make([]byte, name+extra+comment)
	if _, err := io.ReadFull(directory, rest); err != nil {
		return zipEntry{}, err
	}
	e := zipEntry{zipHeader: header, offset: uint64(little.Uint32(fixed[42:]))}
	e.name = string(rest[:name])

	const folderBit, typeMask, regularType = 0x10, 0xf000, 0x8000
	attributes := little.Uint32(fixed[38:])
	regular := attributes&folderBit == 0 && attributes>>16&typeMask&^regularType == 0 && !strings.HasSuffix(e.name, "/")
	allowed := readExtras(rest[name:name+extra], &e.size, &e.packed, &e.offset)
	e.plain = regular && allowed && comment == 0 && little.Uint16(fixed[34:]) == 0
	return e, nil
}

// readExtras reports whether each extra field is allowed and comes once. From
// the ZIP64 one it fills in those numbers that did not fit 32 bits.
func readExtras(b []byte, numbers ...*uint64) bool {
	var seen []uint16
	for len(b) >= 4 {
		id := little.Uint16(b)
		size := int(little.Uint16(b[2:]))
		if !slices.Contains(allowedExtras, id) || slices.Contains(seen, id) || size > min(maxExtra, len(b)-4) {
			return false
		}
		seen = append(seen, id)
		data := b[4 : 4+size]
		b = b[4+size:]
		for _, number := range numbers {
			if id == extraZip64 && *number == math.MaxUint32 && len(data) >= 8 {
				*number = little.Uint64(data)
				data = data[8:]
			}
		}
	}
	return len(b) == 0
}

// dataOffset reads the record in front of a member, which must agree with the directory.
func (z *zipFile) dataOffset(e *zipEntry) (uint64, error) {
	room := len(allowedExtras) * (4 + maxExtra)
	b, err := z.bytesAt(int64(e.offset), localSize+len(e.name)+room)
	if err != nil {
		return 0, err
	}
	local, name, extra := readHeader(b[6:])
	// A writer that streams leaves the numbers for the descriptor behind the member.
	agrees := func(here, listed uint64) bool {
		return here == listed || here == 0 && e.flags&flagDescriptor != 0 || here == min(listed, math.MaxUint32)
	}
	sound := string(b[:4]) == localMagic && name == len(e.name) && extra <= room &&
		string(b[localSize:][:name]) == e.name && readExtras(b[localSize+name:][:extra], &local.size, &local.packed) &&
		local.flags == e.flags && local.method == e.method &&
		agrees(uint64(local.crc), uint64(e.crc)) && agrees(local.packed, e.packed) && agrees(local.size, e.size)
	if !sound {
		return 0, malformed("the member %s is not as the zip file's directory says", text.Short(e.name, 80))
	}
	return e.offset + uint64(localSize+name+extra), nil
}

// checkMembers makes sure that the members are plain, and fill the file from
// its first byte to the directory, in order and with nothing between them.
func (z *zipFile) checkMembers() error {
	if len(z.entries) > 0 && z.entries[0].offset != 0 {
		return malformed("the zip file has bytes before its first member")
	}
	for i := range z.entries {
		e := &z.entries[i]
		next := z.directory
		if i+1 < len(z.entries) {
			next = z.entries[i+1].offset
		}
		if err := z.checkMember(e, next); err != nil {
			return err
		}
	}
	return nil
}

func (z *zipFile) checkMember(e *zipEntry, next uint64) error {
	name := text.Short(e.name, 80)
	if !e.plain || e.flags&^allowedFlags != 0 || e.method != methodStore && e.method != methodDeflate {
		return malformed("the member %s is not a plain file", name)
	}
	start, err := z.dataOffset(e)
	if err != nil {
		return err
	}
	switch {
	case start > next || next > z.directory || e.packed > next-start:
		return malformed("the member %s claims bytes that other members use", name)
	case e.size > MaxRatio*e.packed+1<<20:
		return malformed("the member %s unpacks to over %d times its size, as a zip bomb does", name, MaxRatio)
	}
	const tooLong = 25
	end := start + e.packed
	after, err := z.bytesAt(int64(end), int(min(next-end, tooLong)))
	if err != nil {
		return err
	}
	if !e.isFollowedBy(after) {
		return malformed("the zip file has bytes outside its members, after %s", name)
	}
	return nil
}

// isFollowedBy reports whether b is just the member's descriptor, or nothing if it has none.
func (e *zipEntry) isFollowedBy(b []byte) bool {
	if e.flags&flagDescriptor == 0 {
		return len(b) == 0
	}
	front := slices.Clip(little.AppendUint32([]byte(descriptorMagic), e.crc))
	narrow := little.AppendUint32(little.AppendUint32(front, uint32(e.packed)), uint32(e.size))
	wide := little.AppendUint64(little.AppendUint64(front, e.packed), e.size)
	return bytes.Equal(b, wide) || bytes.Equal(b, narrow) && max(e.packed, e.size) <= math.MaxUint32
}
