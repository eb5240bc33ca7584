package bundle

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"example.com/hoplog/log/text"
)

// members is a bundle's files, packed or not.
type members struct {
	names   []string
	ordered bool // whether the order of names is part of the bundle
	open    func(name string) (io.ReadCloser, error)
}

func zipMembers(r io.ReaderAt, size int64) (*members, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, unlessIO(err, "not a bundle, or cut short: %v", err)
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	if archive.Comment != "" {
		return nil, malformed("the zip file has a comment, which nothing authenticates")
	}
	files := make(map[string]*zip.File, len(archive.File))
	m := &members{ordered: true, open: func(name string) (io.ReadCloser, error) { return files[name].Open() }}
	room := uint64(size)
	for _, f := range archive.File {
		name := text.Short(f.Name, 80)
		switch {
		case files[f.Name] != nil:
			return nil, malformed("the member %s appears twice", name)
		case !f.Mode().IsRegular() || f.Comment != "":
			return nil, malformed("the member %s is not a plain file", name)
		case f.CompressedSize64 > room:
			return nil, malformed("the member %s claims bytes that other members use", name)
		case f.UncompressedSize64 > MaxRatio*f.CompressedSize64+1<<20:
			return nil, malformed("the member %s unpacks to over %d times its size, as a zip bomb does", name, MaxRatio)
		}
		room -= f.CompressedSize64
		files[f.Name] = f
		m.names = append(m.names, f.Name)
	}
	return m, nil
}

func folderMembers(root *os.Root) (*members, error) {
	m := &members{open: func(name string) (io.ReadCloser, error) { return root.Open(name) }}
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || entry.IsDir() && name+"/" == blobPrefix:
			return err
		case !entry.Type().IsRegular():
			return malformed("the member %s is not a plain file", text.Short(name, 80))
		}
		m.names = append(m.names, name)
		return nil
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

// layout checks the members' names, and returns those of the blobs.
func (m *members) layout() (blobs []string, anchored bool, err error) {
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
			return nil, false, malformed("the member %s is out of order: verify the original file, or its unpacked folder", want)
		}
	}
	blobs = m.names[len(fixedNames):]
	if anchored = len(blobs) > 0 && blobs[0] == anchorName; anchored {
		blobs = blobs[1:]
	}
	if len(blobs) > MaxBlobs {
		return nil, false, malformed("a bundle has at most %d blobs", MaxBlobs)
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
