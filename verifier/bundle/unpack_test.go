package bundle

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestPrefetcherGivesEveryByteAndThenTheError(t *testing.T) {
	broken := errors.New("broken")
	for _, size := range []int{0, 1, prefetchSize / 4, 3*prefetchSize + 7} {
		data := make([]byte, size)
		rand.NewChaCha8([32]byte{}).Read(data)
		p := prefetch(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(broken)))
		got, err := io.ReadAll(p)
		p.Close()
		if !bytes.Equal(got, data) || err != broken {
			t.Errorf("of %d bytes, got %d and %v", size, len(got), err)
		}
	}
}

func TestPrefetcherStopsWhenClosed(t *testing.T) {
	p := prefetch(rand.NewChaCha8([32]byte{}))
	p.Read(make([]byte, 1))
	p.Close()
	if _, err := io.Copy(io.Discard, p); err != io.ErrClosedPipe {
		t.Error(err)
	}
}
