// Package events records any stream of JSON Lines as a run. Call [Copy] as the
// work of a job whose rules are [Rules].
package events

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules"
)

const (
	// Rules names the rules of a recorded event stream.
	Rules = rules.Events3
	// MaxEvent bounds a line that is read as JSON, in bytes. A longer one is kept as text.
	MaxEvent = 8 << 20
)

// Hop returns the hop that records one event, as it is.
func Hop(event []byte) journal.Hop { return hopOf(journal.Bytes(rules.KindEvent, event)) }

func hopOf(content ...journal.Content) journal.Hop {
	return journal.Hop{From: "source", To: "recorder", Kind: rules.KindEvent, Content: content}
}

// Counts say what a stream held.
type Counts struct {
	Events int // every line that is not blank
	// Text counts those that are not JSON, and FirstText is the number of the first such line.
	Text, FirstText int
	Hidden          int // different values, in each run
}

// Copy records each line of r with its secrets hidden, and otherwise byte for byte.
// A line that is not JSON is kept, and marked as text, but a stream of nothing else is an error.
// Whenever r has nothing more
// to give, all that came before is on disk.
//
// A stream has no end of its own, so the end of ctx is an orderly one: Copy records
// what has arrived, and returns no error. A regular file must be read to its end.
func Copy(ctx context.Context, j *journal.Journal, r io.Reader) (Counts, error) {
	return CopyTo(ctx, oneRun{j, secrets.NewHider()}, r)
}

// A Sink chooses the run that records each event.
type Sink interface {
	// Record calls add with the journal and the hider of a run that stays open meanwhile.
	// add returns about how many bytes it has recorded.
	Record(add func(*journal.Journal, *secrets.Hider) (int64, error)) error
	// Sync returns once every event so far is on disk.
	Sync() error
}

type oneRun struct {
	*journal.Journal
	hider *secrets.Hider
}

func (o oneRun) Record(add func(*journal.Journal, *secrets.Hider) (int64, error)) error {
	_, err := add(o.Journal, o.hider)
	return err
}

// CopyTo is [Copy] for a stream that may be spread over many runs.
func CopyTo(ctx context.Context, sink Sink, r io.Reader) (Counts, error) {
	var counts Counts
	source := readAhead(ctx, r, sink.Sync)
	defer source.stop()
	err := scan(source, func(l line) error {
		counts.Events++
		name := rules.KindEvent
		if !l.isJSON {
			name = rules.ContentText
			if counts.Text == 0 {
				counts.FirstText = l.number
			}
			counts.Text++
		}
		return sink.Record(func(j *journal.Journal, hider *secrets.Hider) (int64, error) {
			before := hider.Count()
			size, err := record(j, hider.NewHop(), name, l)
			counts.Hidden += hider.Count() - before
			return size, err
		})
	})
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && !isRegular(r) {
		err = nil
	}
	if err == nil && counts.Events > 0 && counts.Text == counts.Events {
		err = errNoJSON
	}
	return counts, errors.Join(err, sink.Sync())
}

var errNoJSON = errors.New("not JSON in any line: write each event as one JSON value on one line, in UTF-8")

// Check reports whether [Copy] would fail because no line of r is JSON. It reads only up to the first that is.
func Check(r io.Reader) error {
	var result error
	found := errors.New("found")
	err := scan(r, func(l line) error {
		if l.isJSON {
			return found
		}
		result = errNoJSON
		if l.rest != nil {
			io.Copy(io.Discard, l.rest) // an error comes again from scan
		}
		return nil
	})
	if err == found {
		return nil
	}
	return cmp.Or(err, result)
}

func isRegular(r io.Reader) bool {
	file, ok := r.(fs.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func record(j *journal.Journal, hop *secrets.Hop, name string, l line) (size int64, err error) {
	var content journal.Content
	var hidden []byte
	if l.rest == nil {
		hidden = hop.Bytes(l.data)
	}
	if l.rest == nil && len(hidden) <= MaxEvent {
		content = journal.Bytes(name, hidden)
	} else {
		stream := j.NewStream(name)
		// An error in any of these writes stays with the stream.
		stream.Write(hidden)
		if l.rest != nil {
			w := hop.Writer(stream)
			w.Write(l.data)
			size, _ = io.Copy(w, l.rest)
			w.Close()
		}
		if content, err = stream.Finish(); err != nil {
			return 0, err
		}
	}
	_, err = j.Add(hopOf(append(hop.Content(), content)...))
	return size + int64(len(l.data)), err
}

// A line is one that is not blank, without its ending.
type line struct {
	number int
	data   []byte
	isJSON bool
	// rest is set for a line over MaxEvent, of which data is only the start.
	rest io.Reader
}

// scan visits the lines of r. A line that an error has cut short is never taken for JSON.
func scan(r io.Reader, visit func(line) error) error {
	lines := &lineReader{from: bufio.NewReaderSize(text.NewReader(r), 64<<10)}
	var data []byte
	for number := 1; lines.err == nil; number++ {
		data = append(data[:0], lines.next()...)
		for !lines.ended && len(data) <= MaxEvent {
			data = append(data, lines.next()...)
		}
		l := line{number: number, data: data}
		switch {
		case !lines.ended:
			l.rest = lines
		case len(bytes.TrimSpace(data)) == 0:
			continue
		case len(data) <= MaxEvent && (lines.err == nil || lines.err == io.EOF):
			// A repeated key is the source's own affair: no rule reads an event.
			l.isJSON = jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true))
		}
		if err := visit(l); err != nil {
			return err
		}
	}
	if lines.err == io.EOF {
		return nil
	}
	return lines.err
}

// A lineReader reads lines in parts, so that one of any length takes bounded memory.
type lineReader struct {
	from   *bufio.Reader
	ended  bool // whether the last part ended its line
	err    error
	unread []byte // of the last part, for Read
}

// next returns the next part, which lasts until the one after it.
func (l *lineReader) next() []byte {
	part, err := l.from.ReadSlice('\n')
	l.ended = err != bufio.ErrBufferFull
	if !l.ended {
		return part
	}
	l.err = err
	return bytes.TrimSuffix(bytes.TrimSuffix(part, []byte("\n")), []byte("\r"))
}

// Read reads the rest of the current line.
func (l *lineReader) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		if l.ended {
			return 0, io.EOF
		}
		l.unread = l.next()
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}
