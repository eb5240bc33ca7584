package journal

import (
	"io"
	"os"
	"path/filepath"

	"example.com/hoplog/log/record"
)

// A Cursor reads a growing journal in turns, each hop once. Set Dir to start one.
type Cursor struct {
	Dir string
	s   *scanner
}

// Read is [Read] for the hops that the cursor has not yet visited.
func (c *Cursor) Read(visit func(*record.Hop) error) error {
	f, err := os.Open(filepath.Join(c.Dir, journalName))
	if err != nil {
		return err
	}
	defer f.Close()
	if c.s == nil {
		c.s, err = newScanner(f)
	} else if _, err = f.Seek(c.s.offset, io.SeekStart); err == nil {
		c.s.r.Reset(f)
	}
	if err != nil {
		return err
	}
	return c.s.each(visit)
}
