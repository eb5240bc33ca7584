package harness

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
)

// rewrite is a command's Rewrite. A secret cannot be found in a packed archive, so each
// member of an Inspect log is searched. A log that holds none is kept byte for byte.
func (h hiding) rewrite(name string, file *io.SectionReader) (io.Reader, error) {
	if !strings.HasSuffix(name, ".eval") {
		return file, nil
	}
	// Most logs hold none, so the first pass keeps nothing.
	changed, err := h.copyArchive(io.Discard, file)
	if err != nil {
		return nil, fmt.Errorf("it cannot be searched for secrets: %w", err)
	}
	if !changed {
		return file, nil
	}
	var rewritten bytes.Buffer
	_, err = h.copyArchive(&rewritten, file)
	return &rewritten, err
}

func (h hiding) copyArchive(w io.Writer, file *io.SectionReader) (changed bool, err error) {
	archive, err := openArchive(file, file.Size())
	if err != nil {
		return false, err
	}
	out := zip.NewWriter(w)
	for _, member := range archive.File {
		hid, err := h.copyMember(out, member)
		if err != nil {
			return false, err
		}
		changed = changed || hid
	}
	return changed, out.Close()
}

func (h hiding) copyMember(out *zip.Writer, member *zip.File) (hid bool, err error) {
	data, err := readMember(member)
	if err != nil {
		return false, err
	}
	hop := h.hider.NewHop()
	name := hop.String(h.keys.String(member.Name))
	hidden := hop.Bytes(h.keys.Bytes(bytes.Clone(data)))
	if name == member.Name && bytes.Equal(hidden, data) {
		return false, out.Copy(member)
	}
	w, err := out.Create(name)
	if err == nil {
		_, err = w.Write(hidden)
	}
	return true, err
}
