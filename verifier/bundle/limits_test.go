package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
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

func TestBlobsAreBounded(t *testing.T) {
	m, w := &members{names: slices.Clone(fixedNames)}, new(Writer)
	defer w.Close()
	add := func(n uint32) (written, read error) {
		var hash record.Hash
		binary.BigEndian.PutUint32(hash[:], n)
		m.names = append(m.names, blobPrefix+hash.String())
		e := new(Entry)
		e.Body.Content, e.Openings = []record.Commitment{{Hash: hash}}, []record.Opening{{Form: record.Blob}}
		if written = w.Add(e); n >= 100_000 {
			_, _, read = m.layout()
		}
		return written, read
	}
	for n := range uint32(100_000) {
		if err := errors.Join(add(n + 1)); err != nil {
			t.Fatalf("blob %d: %v", n+1, err)
		}
	}
	written, read := add(100_001)
	if !strings.Contains(fmt.Sprint(written), "at most 100000 blobs") {
		t.Errorf("writing gave %v", written)
	}
	wantMalformed(t, read, "at most 100000 blobs")
}
