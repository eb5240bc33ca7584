package vectors

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/flate"
)

// A member is one file of a bundle.
type member struct {
	name    string
	data    []byte
	mode    fs.FileMode
	comment string
	extra   []byte
}

// repack unpacks the bundle, lets edit change its members, and packs it again as another tool would.
func (s *scene) repack(edit func([]member) []member) {
	r := must(zip.NewReader(bytes.NewReader(s.bundle()), int64(len(s.bundle()))))
	var members []member
	for _, f := range r.File {
		members = append(members, member{name: f.Name, data: must(io.ReadAll(must(f.Open())))})
	}
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	// go.mod pins this compressor, so the vectors do not change with the version of Go.
	w.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) { return flate.NewWriter(to, flate.BestSpeed) })
	for _, m := range edit(members) {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Comment: m.comment, Extra: m.extra}
		header.SetMode(m.mode | 0o644)
		must(must(w.CreateHeader(header)).Write(m.data))
	}
	must(0, w.Close())
	s.zip = out.Bytes()
}

// edit changes the bytes of one member.
func (s *scene) edit(name string, change func([]byte) []byte) {
	s.repack(func(members []member) []member {
		m := &members[slices.IndexFunc(members, func(m member) bool { return m.name == name })]
		m.data = change(m.data)
		return members
	})
}

// replace changes the first occurrence of old in one member, which must have one.
func (s *scene) replace(name, old, new string) {
	s.edit(name, func(b []byte) []byte { return replaceOnce(b, old, new) })
}

// editCheckpoint changes the last checkpoint in both places that hold it.
func (s *scene) editCheckpoint(change func([]byte) []byte) {
	var old, changed []byte
	s.edit("checkpoint", func(b []byte) []byte {
		old, changed = b, change(bytes.Clone(b))
		return changed
	})
	s.replace("terminal.tlog-proof", string(old), string(changed))
}

// compact packs a bundle's blobs, so that the vector is a small file.
func (s *scene) compact() { s.repack(func(members []member) []member { return members }) }

func replaceOnce(b []byte, old, new string) []byte {
	if !bytes.Contains(b, []byte(old)) {
		panic("nothing to replace: " + old)
	}
	return bytes.Replace(b, []byte(old), []byte(new), 1)
}

// flip returns a change of one bit, counted from the end if at is negative.
func flip(at int) func([]byte) []byte {
	return func(b []byte) []byte {
		b[(at+len(b))%len(b)] ^= 1
		return b
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
