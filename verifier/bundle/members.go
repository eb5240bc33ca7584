package bundle

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
)

// members is a bundle's files, packed or not.
type members struct {
	names   []string
	ordered bool // whether the order of names is part of the bundle
	open    func(name string) (io.ReadCloser, error)
	// packedSize returns how many bytes a member takes as it is stored.
	packedSize func(name string) (uint64, error)
	// checkFraming, if set, checks the bytes around the members.
	checkFraming func() error
}

func zipMembers(r io.ReaderAt, size int64) (*members, error) {
	archive, err := readZip(r, size)
	if err != nil {
		return nil, err
	}
	entries := make(map[string]*zipEntry, len(archive.entries))
	m := &members{
		ordered:      true,
		open:         func(name string) (io.ReadCloser, error) { return archive.open(entries[name]) },
		packedSize:   func(name string) (uint64, error) { return entries[name].packed, nil },
		checkFraming: archive.checkMembers,
	}
	for i, e := range archive.entries {
		if entries[e.name] != nil {
			return nil, malformed("the member %s appears twice", text.Short(e.name, 80))
		}
		entries[e.name] = &archive.entries[i]
		m.names = append(m.names, e.name)
	}
	return m, nil
}

func folderMembers(root *os.Root) (*members, error) {
	m := &members{open: func(name string) (io.ReadCloser, error) { return root.Open(name) }}
	m.packedSize = func(name string) (uint64, error) {
		info, err := root.Stat(name)
		if err != nil {
			return 0, err
		}
		return uint64(info.Size()), nil
	}
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || entry.IsDir() && name+"/" == blobPrefix:
			return err
		case !entry.Type().IsRegular():
			return malformed("the member %s is not a plain file", text.Short(name, 80))
		}
		m.names = append(m.names, name)
		return checkCount(uint64(len(m.names)))
	})
	rank := func(name string) int {
		if i := slices.Index(fixedNames, name); i >= 0 {
			return i
		}
		return len(fixedNames)
	}
	slices.SortStableFunc(m.names, func(a, b string) int { return rank(a) - rank(b) })
	return m, err
}

func checkCount(members uint64) error {
	if members > uint64(len(fixedNames)+1+MaxBlobs) {
		return malformed("a bundle has at most %d blobs", MaxBlobs)
	}
	return nil
}

// layout checks the members' names, and returns those of the blobs.
func (m *members) layout() (blobs []string, anchored bool, err error) {
	if m.checkFraming != nil {
		if err := m.checkFraming(); err != nil {
			return nil, false, err
		}
	}
	for _, name := range m.names {
		if !slices.Contains(fixedNames, name) && name != anchorName && !strings.HasPrefix(name, blobPrefix) {
			return nil, false, malformed("the member %s does not belong in a bundle", text.Short(name, 80))
		}
	}
	for i, want := range fixedNames {
		if !slices.Contains(m.names, want) {
			return nil, false, malformed("the member %s is missing", want)
		}
		if m.names[i] != want {
			return nil, false, malformed(
				"the member %s is out of order: verify the original file, or its unpacked folder", want)
		}
	}
	blobs = m.names[len(fixedNames):]
	anchored = len(blobs) > 0 && blobs[0] == anchorName
	if anchored {
		blobs = blobs[1:]
	}
	return blobs, anchored, nil
}

func (m *members) readSmall(name string) ([]byte, error) {
	f, err := m.open(name)
	if err != nil {
		return nil, damaged(name, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSmallMember+1))
	if err == nil && len(data) > maxSmallMember {
		return nil, malformed("the member %s has over %d bytes", name, maxSmallMember)
	}
	return data, damaged(name, err)
}

// damaged explains a failure to read a member.
func damaged(name string, err error) error {
	if err == nil {
		return nil
	}
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return malformed("the member %s ends early", name)
	}
	return unlessIO(err, "the member %s is damaged: %v", name, err)
}

// unlessIO blames the bundle for err, unless the operating system raised it.
func unlessIO(err error, format string, args ...any) error {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return err
	}
	return malformed(format, args...)
}
