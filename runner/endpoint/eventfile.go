package endpoint

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// MaxEvents bounds the events of one file. They are sorted in memory.
const MaxEvents = 4_000_000

// ReadOptions settle what a file leaves open.
type ReadOptions struct {
	// Zone is that of times without one. By default they are UTC, and may not be mixed with others.
	Zone *time.Location
	// Dates is "dmy" or "mdy", for dates such as 01/02/2026. By default another date in the file must show which.
	Dates string
}

// The fields of an event.
const (
	fieldTime = iota
	fieldUser
	fieldHost
	fieldType
	fieldURL
	fieldPath
	fieldProcess
	fieldParent
	fieldCommand
	fieldCount
)

// names lists what each field may be called. Where a file has several, the first in this list counts.
var names = [fieldCount][]string{
	{"time", "timestamp", "datetime", "event_time", "utc_time"},
	{"user", "username", "account"},
	{"host", "hostname", "computer", "device"},
	{"type", "event_type", "event"},
	{"url", "link"},
	{"path", "file_path", "file", "filename"},
	{"process", "process_name", "image"},
	{"parent", "parent_process", "parent_process_name", "parent_image"},
	{"command", "command_line", "cmdline"},
}

// A row is one event's fields, as text.
type row [fieldCount]string

type reader struct {
	name   string
	clock  clock
	events []*endpointrules.Event
	// known keeps one copy of each name, since few users, hosts and programs fill a file.
	known map[string]string
	types map[string]string
}

// parseEvents returns the events in the text of a file, in the order of
// [endpointrules.Compare]. Errors start with the file's name and a line.
func parseEvents(name string, content []byte, options ReadOptions) ([]*endpointrules.Event, error) {
	if options.Dates != "" && options.Dates != "dmy" && options.Dates != "mdy" {
		return nil, fmt.Errorf("--dates is dmy or mdy, not %q", options.Dates)
	}
	r := &reader{name: name, clock: clock{ReadOptions: options}, known: map[string]string{}, types: map[string]string{}}
	var err error
	if body := afterComments(content); len(body) > 0 && (body[0] == '{' || body[0] == '[') {
		err = r.json(body, 1+bytes.Count(content[:len(content)-len(body)], []byte("\n")))
	} else if len(bytes.TrimSpace(content)) > 0 {
		err = r.table(content)
	}
	if err != nil {
		return nil, err
	}
	if line, err := r.clock.settle(); err != nil {
		return nil, text.Errorf(name, line, "%w", err)
	}
	if len(r.events) == 0 {
		return nil, fmt.Errorf("%s holds no events", name)
	}
	slices.SortFunc(r.events, endpointrules.Compare)
	return r.events, nil
}

// afterComments skips the notes that an export or a person puts at the top of a file.
func afterComments(text []byte) []byte {
	for {
		text = bytes.TrimLeft(text, " \t\r\n")
		if !bytes.HasPrefix(text, []byte("#")) && !bytes.HasPrefix(text, []byte("//")) {
			return text
		}
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
}

func (r *reader) add(line int, fields *row) error {
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	e := &endpointrules.Event{
		User: r.shared(fields[fieldUser]), Host: r.shared(fields[fieldHost]), Type: r.typeOf(fields[fieldType]),
		Process: r.shared(fields[fieldProcess]), Parent: r.shared(fields[fieldParent]),
		URL: fields[fieldURL], Path: fields[fieldPath], Command: fields[fieldCommand],
	}
	err := r.clock.read(&e.Time, fields[fieldTime], line)
	if err == nil {
		err = e.Check()
	}
	if err == nil && len(r.events) == MaxEvents {
		err = fmt.Errorf("the file is over the limit of %d events; split it by day or by host", MaxEvents)
	}
	if err != nil {
		return text.Errorf(r.name, line, "%w", err)
	}
	r.events = append(r.events, e)
	return nil
}

func (r *reader) shared(s string) string {
	if known, ok := r.known[s]; ok {
		return known
	}
	if len(r.known) < 1<<16 {
		r.known[s] = s
	}
	return s
}

func (r *reader) typeOf(content string) string {
	known, ok := r.types[content]
	if !ok {
		i := slices.IndexFunc(endpointrules.Types, func(t string) bool { return text.Key(t) == text.Key(content) })
		if i < 0 {
			return content
		}
		known = endpointrules.Types[i]
		r.types[content] = known
	}
	return known
}

func (r *reader) table(content []byte) error {
	table, err := input.ParseTable(r.name, content, append(slices.Concat(names[:]...), "date"))
	if err != nil {
		return err
	}
	var columns [fieldCount]int
	date := table.Index("date")
	for field, spellings := range names {
		columns[field] = -1
		for _, spelling := range slices.Backward(spellings) {
			if i := table.Index(spelling); i >= 0 {
				columns[field] = i
			}
		}
		if field == fieldTime && columns[field] < 0 {
			columns[field], date = date, -1
		}
		if columns[field] < 0 && field <= fieldType {
			return text.Errorf(r.name, table.Line, "there is no column %s in %.120q; events are JSON Lines, or a table "+
				"whose header has time, user, host and type", spellings[0], strings.Join(table.Columns, ", "))
		}
	}
	for cells, err := range table.Rows() {
		if err != nil {
			return err
		}
		var fields row
		for field, column := range columns {
			if column >= 0 {
				fields[field] = cells.Cells[column]
			}
		}
		if date >= 0 && timeOfDay.MatchString(fields[fieldTime]) {
			fields[fieldTime] = cells.Cells[date] + " " + fields[fieldTime]
		}
		if err := r.add(cells.Line, &fields); err != nil {
			return err
		}
	}
	return nil
}
