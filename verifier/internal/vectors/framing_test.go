package vectors

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
)

const endRecordSize = 22

// splitZip returns a zip file's members, its directory and its end record.
func splitZip(file []byte) (members, directory, end []byte) {
	at := len(file) - endRecordSize
	offset := binary.LittleEndian.Uint32(file[at+16:])
	return file[:offset], file[offset:at], slices.Clone(file[at:])
}

// padBeforeDirectory moves the directory to a later offset, as a well-formed zip file may.
func padBeforeDirectory(file []byte, offset int) []byte {
	members, directory, end := splitZip(file)
	binary.LittleEndian.PutUint32(end[16:], uint32(offset))
	return slices.Concat(members, make([]byte, offset-len(members)), directory, end)
}

// copyRaw packs a bundle again, and lets change alter one member's packed bytes and header.
func copyRaw(file []byte, name string, change func(*zip.FileHeader, []byte) []byte) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		packed := must(io.ReadAll(must(f.OpenRaw())))
		if f.Name == name {
			packed = change(&f.FileHeader, packed)
			f.CompressedSize64 = uint64(len(packed))
		}
		must(must(w.CreateRaw(&f.FileHeader)).Write(packed))
	}
	must(0, w.Close())
	return out.Bytes()
}

// framings put bytes where one zip reader looks and another does not.
func framings(v *set) {
	add := func(name, why string, change func(s *scene, file []byte) []byte) {
		v.add(name, why, "INVALID bundle=FAIL", func(s *scene) {
			s.released()
			s.zip = change(s, s.bundle())
		})
	}
	add("bytes-before", "Bytes come before the first member.", func(_ *scene, file []byte) []byte {
		return append([]byte("#!/bin/sh\n"), file...)
	})
	add("bytes-after", "Bytes follow the end record.", func(_ *scene, file []byte) []byte { return append(file, 0) })
	add("bytes-between", "Bytes lie between the members and the directory.", func(_ *scene, file []byte) []byte {
		return padBeforeDirectory(file, len(file))
	})
	add("joined", "Two bundles are joined, with their directories at the same offset.",
		func(s *scene, released []byte) []byte {
			s.omit(hopRelease, hopRelease)
			return slices.Concat(padBeforeDirectory(s.Bundle(), len(released)), padBeforeDirectory(released, len(released)))
		})
	add("joined-to-itself", "One bundle is there twice.", func(_ *scene, file []byte) []byte {
		return slices.Concat(file, file)
	})
	add("other-name-in-front", "A member's own record gives it another name than the directory does.",
		func(_ *scene, file []byte) []byte { return replaceOnce(file, "openings", "openingz") })
	add("fewer-counted", "The end record counts fewer members than the directory has.", func(_ *scene, file []byte) []byte {
		members, directory, end := splitZip(file)
		end[8]--
		end[10]--
		return slices.Concat(members, directory, end)
	})
	add("bytes-in-a-member", "Bytes follow the end of a member's deflate stream.", func(_ *scene, file []byte) []byte {
		return copyRaw(file, "checkpoint", func(_ *zip.FileHeader, packed []byte) []byte { return append(packed, "VALID"...) })
	})
	add("wrong-checksum", "A member does not have its checksum.", func(_ *scene, file []byte) []byte {
		return copyRaw(file, "checkpoint", func(h *zip.FileHeader, packed []byte) []byte {
			h.CRC32++
			return packed
		})
	})
	withExtra := func(extra string) func(*scene) {
		return func(s *scene) {
			s.released()
			s.repack(func(m []member) []member {
				m[4].extra = []byte(extra)
				return m
			})
		}
	}
	v.add("renaming-extra", "An extra field gives a member a second name.", "INVALID bundle=FAIL",
		withExtra("up\x0b\x00\x01\x00\x00\x00\x00leaves"))
	v.add("dated", "An extra field holds a date, as the zip command writes.", "VALID bundle=PASS",
		withExtra("UT\x05\x00\x01\x00\x00\x00\x60"))
}
