package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The sent file lists the batches that the log may hold at places that the
// indexes file does not name. Only restoring a log reads it. It is not synced.
const sentName = "sent"

// A Sent is a batch whose answer never came, or a leaf that was sent a second time on purpose.
type Sent struct {
	Seq, Count uint64 // the leaves
	// Index is where the log put them if Answered is set, and otherwise the least index that they can have got.
	Index    uint64
	Answered bool
}

// sentLog writes the sent file. It belongs to whoever is shipping.
type sentLog struct {
	file *os.File
	end  int64 // of the notes that stay
}

func openSent(dir string) (sentLog, error) {
	file, err := os.OpenFile(filepath.Join(dir, sentName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return sentLog{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return sentLog{}, errors.Join(err, file.Close())
	}
	return sentLog{file, info.Size() - info.Size()%int64(binary.Size(Sent{}))}, nil
}

// note writes a note, which the next one replaces unless keep is called first.
// The zero Sent erases it.
func (l *sentLog) note(sent Sent) error {
	data, _ := binary.Append(nil, binary.BigEndian, sent)
	if _, err := l.file.WriteAt(data, l.end); err != nil {
		return fmt.Errorf("the journal cannot be written, so the run stops: %w", err)
	}
	return nil
}

func (l *sentLog) keep() { l.end += int64(binary.Size(Sent{})) }

// ReadSent returns the batches of the run in dir that the log may hold besides those that [ReadShipped] places.
func ReadSent(dir string) ([]Sent, error) {
	data, err := os.ReadFile(filepath.Join(dir, sentName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []Sent
	var sent Sent
	for r := bytes.NewReader(data); binary.Read(r, binary.BigEndian, &sent) == nil; {
		if sent.Count > 0 {
			all = append(all, sent)
		}
	}
	return all, nil
}
