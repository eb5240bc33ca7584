// Package textfile reads the files that people write or export: packs,
// defences and tables of events. Call [Read] for a file's text, then
// [input.ParseTable] if it is a table. Errors name the file, the line and the fix.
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
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > int64(limit) {
		return nil, tooLarge(path, limit)
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1)) // a pipe has no size
	if err != nil {
		return nil, err
	}
	return Decode(path, data, limit)
}

// Decode returns a file's bytes as UTF-8 without a byte order mark. The file is
// UTF-8, or UTF-16 with that mark. Line ends stay as they are, unless they are
// all lone carriage returns, which become line feeds.
func Decode(name string, data []byte, limit int) ([]byte, error) {
	if len(data) > limit {
		return nil, tooLarge(name, limit)
	}
	text, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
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
