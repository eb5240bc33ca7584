// Package events records any stream of JSON Lines as a run. Call [Copy] as the
// work of a job whose rules are [Rules].
package events

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/verifier/rules"
)

const (
	// Rules names the rules of a recorded event stream.
	Rules = rules.Events1
	// MaxEvent bounds one line, in bytes.
	MaxEvent = 8 << 20
)

// Hop returns the hop that records one event.
func Hop(event []byte) journal.Hop {
	return journal.Hop{
		From: "source", To: "recorder", Kind: rules.KindEvent,
		Content: []journal.Content{journal.Bytes(rules.KindEvent, event)},
	}
}

// Copy records each line of r, byte for byte, and returns how many there were.
// Whenever r has nothing more to give, all that came before is on disk. It
// stops at the first line that is not JSON; errors call the stream name.
//
// When ctx ends, Copy returns without waiting for a read of r that is under way.
func Copy(ctx context.Context, j *journal.Journal, name string, r io.Reader) (int, error) {
	count := 0
	source := readAhead(ctx, r, j.Sync)
	defer source.stop()
	err := scan(name, source, func(event []byte) error {
		count++
		_, err := j.Add(Hop(event))
		return err
	})
	return count, errors.Join(err, j.Sync())
}

// Check reads a whole stream as [Copy] would, and records nothing.
func Check(name string, r io.Reader) error { return scan(name, r, func([]byte) error { return nil }) }

func scan(name string, r io.Reader, visit func(event []byte) error) error {
	text := &failure{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64<<10), MaxEvent+len("\r\n"))
	tooLong := fmt.Errorf("an event has at most %d MiB: split it", MaxEvent>>20)
	n := 1
	for ; lines.Scan() && text.err == nil; n++ {
		line := lines.Bytes()
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(line) > MaxEvent {
			return fmt.Errorf("%s:%d: %w", name, n, tooLong)
		}
		// A repeated key is the source's own affair: no rule reads an event.
		if !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true)) {
			_, err := jsontext.NewDecoder(bytes.NewReader(line), jsontext.AllowDuplicateNames(true)).ReadValue()
			if err == nil {
				err = errors.New("more follows the first value")
			}
			return fmt.Errorf("%s:%d: not JSON (%w): write each event as one JSON value on one line, in UTF-8", name, n, err)
		}
		if err := visit(line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: %w", name, n, tooLong)
	}
	return lines.Err()
}

// failure keeps a read's error, so that a line that it cut short is not taken for an event.
type failure struct {
	r   io.Reader
	err error
}

func (f *failure) Read(p []byte) (int, error) {
	n, err := f.r.Read(p)
	if err != nil && err != io.EOF {
		if n > 0 {
			// Whole lines among these bytes still count. The next read fails again.
			return n, nil
		}
		f.err = err
	}
	return n, err
}
