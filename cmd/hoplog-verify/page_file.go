//go:build js

package main

import (
	"errors"
	"io"
	"syscall/js"
)

// A chosenFile is a file that the reader gave to the page. It is read in
// pieces, so a bundle may be larger than the browser's memory.
type chosenFile struct{ js.Value }

// ReadAt implements [io.ReaderAt].
func (f chosenFile) ReadAt(p []byte, offset int64) (int, error) {
	read := 0
	for read < len(p) {
		piece := f.Call("read", float64(offset)+float64(read), len(p)-read)
		if piece.IsNull() {
			return read, errors.New("the browser could not read the file: if it has changed or moved, choose it again")
		}
		n := js.CopyBytesToGo(p[read:], piece)
		if n == 0 {
			return read, io.EOF
		}
		read += n
	}
	return read, nil
}
