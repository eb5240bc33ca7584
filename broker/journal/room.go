package journal

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// maxAhead bounds the zeros that a live journal keeps after its last frame.
const maxAhead = 1 << 20

// room is how far a journal's file is written, and how far it reaches. A sync
// that need not record a new size is about a third faster, so the file grows in
// steps. Zeros are no frame, and every reader stops at them.
type room struct{ end, size int64 }

// write puts frames on disk. Only one goroutine at a time may call it.
func (r *room) write(file *os.File, frames []byte) error {
	r.end += int64(len(frames))
	if r.end > r.size {
		size := r.end + min(r.end, maxAhead)
		// This only saves time. If the disk is full, the write says so.
		allocate(file, r.size, size)
		r.size = size
	}
	if _, err := file.Write(frames); err != nil {
		return err
	}
	return datasync(file)
}

// trim gives back the room that was not used.
func (r *room) trim(file *os.File) error {
	if r.size <= r.end {
		return nil
	}
	return file.Truncate(r.end)
}

// cutTail moves aside what follows the last whole frame, unless that is only unused
// room. Nothing in it was delivered or logged, but it may help to explain a crash.
func (j *Journal) cutTail(end int64) error {
	info, err := j.file.Stat()
	if err == nil && info.Size() > end {
		tail := io.NewSectionReader(j.file, end, info.Size()-end)
		if !unused(tail) {
			err = atomic.WriteFile(filepath.Join(j.dir, fmt.Sprintf("torn-at-%d", end)), tail)
		}
		if err == nil {
			err = j.file.Truncate(end)
		}
	}
	if err == nil {
		_, err = j.file.Seek(end, io.SeekStart)
	}
	j.commit.room = room{end, end}
	return os.NewSyscallError("cutting the journal's torn end", err)
}

func unused(tail *io.SectionReader) bool {
	if tail.Size() > maxAhead {
		return false
	}
	data := make([]byte, tail.Size())
	_, err := tail.ReadAt(data, 0)
	return err == nil && len(bytes.TrimLeft(data, "\x00")) == 0
}
