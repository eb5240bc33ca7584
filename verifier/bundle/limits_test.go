package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
)

// openWith opens a bundle of no hops, in which one member holds data.
func openWith(t *testing.T, name string, data []byte) error {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	content := map[string][]byte{versionName: []byte(versionLine), anchorName: {0}}
	content[name] = data
	for _, member := range append(slices.Clip(fixedNames), anchorName) {
		w, err := archive.CreateHeader(header(member, zip.Store))
		if err != nil {
			t.Fatal(err)
		}
		w.Write(content[member])
	}
	archive.Close()
	r, err := NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err == nil {
		r.Close()
	}
	return err
}

// wantMalformed requires the kind of error that makes a bundle INVALID.
func wantMalformed(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*FormatError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %#v, want a FormatError with %q", err, want)
	}
}

func TestSmallMembersAreBounded(t *testing.T) {
	for _, name := range []string{checkpointName, proofName, anchorName} {
		if err := openWith(t, name, make([]byte, 512<<10)); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		wantMalformed(t, openWith(t, name, make([]byte, 512<<10+1)), name+" has over 524288 bytes")
	}
}

func TestAProofIsBounded(t *testing.T) {
	proof := func(hashes int) []byte { return appendProof(nil, slices.Repeat([][]byte{make([]byte, 32)}, hashes)) }
	if err := openWith(t, anchorName, proof(128)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	wantMalformed(t, openWith(t, anchorName, proof(129)), "at most 128 hashes")
}

// The count of members in such a file needs the ZIP64 end record.
func TestOverAHundredThousandBlobsAreWrittenAndRead(t *testing.T) {
	const count = 100_001
	var w Writer
	defer w.Close()
	for n := range uint32(count) {
		var hash record.Hash
		binary.BigEndian.PutUint32(hash[:], n)
		e := new(Entry)
		e.Body.Content = []record.Commitment{{Hash: hash}}
		e.Openings = []record.Opening{{Form: record.Blob}}
		if err := w.Add(e); err != nil {
			t.Fatal(err)
		}
	}
	var file bytes.Buffer
	empty := func(record.Hash) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }
	if err := w.Finish(&file, Frame{Blob: empty}); err != nil {
		t.Fatal(err)
	}
	r, err := NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil || len(r.blobs.names) != count {
		t.Fatal(err)
	}
}

func TestBlobsAreBounded(t *testing.T) {
	claiming := func(blobs uint64) error {
		members := uint64(len(fixedNames)) + 1 + blobs
		file := append(little.AppendUint64([]byte(end64Magic), end64Size-12), make([]byte, 12)...)
		file = append(little.AppendUint64(little.AppendUint64(file, members), members), make([]byte, 16)...)
		file = little.AppendUint32(append(append(file, locatorMagic...), make([]byte, 12)...), 1)
		file = append(file, endMagic+"\x00\x00\x00\x00\xff\xff\xff\xff"+strings.Repeat("\x00", 10)...)
		_, err := NewReader(bytes.NewReader(file), int64(len(file)))
		return err
	}
	wantMalformed(t, claiming(MaxBlobs), "its directory is damaged")
	wantMalformed(t, claiming(MaxBlobs+1), "at most 16777216 blobs")
}
