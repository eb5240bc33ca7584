package bundle

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"testing"

	"example.com/hoplog/log/record"
)

func TestABombIsRefusedBeforeAnyHopIsRead(t *testing.T) {
	// The member openings is empty here.
	if err := openWith(t, versionName, versionFor(64<<20)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	wantMalformed(t, openWith(t, versionName, versionFor(64<<20+1)), "as a bomb does")
}

// repeatedly returns a bundle whose hops all hold the same mebibyte of zeros.
func repeatedly(t *testing.T, hops uint64) (file []byte, w *Writer) {
	t.Helper()
	w = new(Writer)
	defer w.Close()
	e := new(Entry)
	e.Body = record.Body{From: "a", To: "b", Kind: "event", Content: []record.Commitment{{Name: "event"}}}
	e.RawBody = e.Body.Append(nil)
	e.RawLeaf = (&record.Leaf{Class: record.ClassHop, Seq: 1}).Append(nil)
	e.Openings = []record.Opening{{Form: record.Inline, Size: 1 << 20, Data: make([]byte, 1<<20)}}
	for e.Index < hops {
		if err := w.Add(e); err != nil {
			t.Fatal(err)
		}
		e.Index++
	}
	var out bytes.Buffer
	if err := w.Finish(&out, Frame{}); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), w
}

func unpacked(t *testing.T, file []byte) string {
	t.Helper()
	dir := t.TempDir()
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err == nil {
		err = os.CopyFS(dir, archive)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// countHops reads a bundle to its end, or to its first fault.
func countHops(r *Reader, err error) (uint64, error) {
	if err != nil {
		return 0, err
	}
	defer r.Close()
	for err == nil {
		_, err = r.Next()
	}
	if err == io.EOF {
		_, err = r.Finish(r.count)
	}
	return r.count, err
}

func TestAnHonestRunThatLooksLikeABombIsStillExported(t *testing.T) {
	const hops = 80
	file, w := repeatedly(t, hops)
	if copied := w.packer.Copied(); copied <= FreeCopies || copied > (hops-1)<<20 {
		t.Errorf("%d bytes are copied, so the limit played no part", copied)
	}
	if n, err := countHops(NewReader(bytes.NewReader(file), int64(len(file)))); n != hops || err != nil {
		t.Errorf("the file gave %d hops: %v", n, err)
	}
	if n, err := countHops(Open(unpacked(t, file))); n != hops || err != nil {
		t.Errorf("the folder gave %d hops: %v", n, err)
	}
}

func TestABombThatUnderstatesItselfIsStoppedAtItsWord(t *testing.T) {
	file, _ := repeatedly(t, 10)
	dir := unpacked(t, file)
	if err := os.WriteFile(dir+"/version", versionFor(2<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	n, err := countHops(Open(dir))
	wantMalformed(t, err, "hop 2: the openings do not copy the 2097152 bytes")
	if n != 2 {
		t.Errorf("%d hops were read", n)
	}
}
