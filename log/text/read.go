// Package text reads the files that people write or export, and makes hostile
// text safe to show.
//
// Call [Read] for a file, [Decode] for its bytes, or [NewReader] for a stream.
// Errors name the file, the line and the fix.
//
// Pass anything that a party wrote through [Line] or [Block] before showing it,
// and through [Cell] before it goes into a spreadsheet.
package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of a file of at most limit bytes, as [Decode] does.
func Read(path string, limit int) ([]byte, error) {
	data, err := ReadBytes(path, limit)
	if err != nil {
		return nil, err
	}
	return Decode(path, data, limit)
}

// ReadBytes returns a file of at most limit bytes, as it is stored.
func ReadBytes(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > int64(limit) {
		return nil, tooLarge(path, limit)
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1)) // a pipe has no size
	if len(data) > limit {
		return nil, tooLarge(path, limit)
	}
	return data, err
}

// NewReader reads UTF-8, or UTF-16 with a byte order mark, as UTF-8 without the mark.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, toUTF8()) }

func toUTF8() transform.Transformer { return xunicode.BOMOverride(transform.Nop) }

// Decode is [NewReader] for a whole file, and refuses what is not text. Line
// ends stay as they are, unless they are all lone carriage returns, which
// become line feeds.
func Decode(name string, data []byte, limit int) ([]byte, error) {
	if len(data) > limit {
		return nil, tooLarge(name, limit)
	}
	text, _, err := transform.Bytes(toUTF8(), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, Errorf(name, number, "this is not UTF-8 text; save the file as UTF-8 (in Excel, CSV UTF-8)")
		}
	}
	return text, nil
}

func tooLarge(name string, limit int) error {
	return fmt.Errorf("%s: the file is over the limit of %s; split or shorten it", name, Size(limit))
}

// Size spells a limit in bytes for a message.
func Size(n int) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}

// Errorf returns an error that starts with a place in a file.
func Errorf(name string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", name, line, fmt.Errorf(format, args...))
}

// Key reduces the name of a column or field to its letters and digits in lower
// case, so that "User Input", "user_input" and "userInput" are one name.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
