package transcript

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func split(t *testing.T, r io.Reader) (whole []byte, data []string) {
	s := NewEventScanner(r, 1<<20)
	for s.Scan() {
		whole = append(whole, s.Bytes()...)
		if d := EventData(s.Bytes()); len(d) > 0 {
			data = append(data, string(d))
		}
	}
	if err := s.Err(); err != nil {
		t.Fatal(err)
	}
	return whole, data
}

func TestEveryLineEnding(t *testing.T) {
	for _, end := range []string{"\n", "\r", "\r\n"} {
		stream := strings.ReplaceAll("\uFEFFdata: a\n\n: ping\n\nevent: x\ndata:b\ndata: c\n\ndata: d", "\n", end)
		if _, got := split(t, strings.NewReader(stream)); !slices.Equal(got, []string{"a", "b\nc", "d"}) {
			t.Errorf("with %q: got %q", end, got)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte("data: a\r\n\r\ndata: b\r\rdata:\n\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		whole, data := split(t, bytes.NewReader(stream))
		slowWhole, slowData := split(t, iotest.OneByteReader(bytes.NewReader(stream)))
		if !bytes.Equal(whole, stream) || !bytes.Equal(slowWhole, stream) {
			t.Fatal("the events do not add up to the stream")
		}
		if !bytes.Contains(stream, []byte("\uFEFF")) && !slices.Equal(data, slowData) {
			t.Fatalf("%q at once, but %q byte by byte", data, slowData)
		}
	})
}
