package endpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

// A place is the field that a key fills, and how far down that field's names it is.
type place struct{ field, rank int }

var places = func() map[string]place {
	places := map[string]place{}
	for field, spellings := range names {
		for rank, spelling := range spellings {
			places[text.Key(spelling)] = place{field, rank + 1}
		}
	}
	return places
}()

// json reads a series of objects, on whatever lines, bare or in arrays.
func (r *reader) json(content []byte, line int) error {
	// A lone surrogate, which Windows allows in names, must not hide an event from review.
	d := jsontext.NewDecoder(bytes.NewBuffer(content), jsontext.AllowInvalidUTF8(true))
	counted := 0
	for {
		start := len(content) - len(bytes.TrimLeft(content[d.InputOffset():], " \t\r\n,"))
		line, counted = line+bytes.Count(content[counted:start], []byte("\n")), start
		var fields row
		token, err := d.ReadToken()
		switch kind := token.Kind(); {
		case err == io.EOF:
			return nil
		case err != nil:
		case kind == '[' && d.StackDepth() == 1 || kind == ']':
			continue
		case kind == '{':
			err = readObject(d, &fields)
		default:
			err = errors.New(`an event is a JSON object, as in {"time": "2026-03-02T09:00:00Z", "user": …}`)
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf(`the event is not JSON (%w); write one whole object on each line, with \\ for a backslash`, syntax.Err)
		}
		if err != nil {
			return text.Errorf(r.name, line, "%w", err)
		}
		if err := r.add(line, &fields); err != nil {
			return err
		}
	}
}

func readObject(d *jsontext.Decoder, fields *row) error {
	var ranks [fieldCount]int
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		name := token.String()
		at, known := places[name]
		if !known {
			at, known = places[text.Key(name)]
		}
		kind := d.PeekKind()
		nested := kind == '{' || kind == '['
		switch had := ranks[at.field]; {
		case known && had == at.rank:
			return fmt.Errorf("the event gives its %s twice; keep one", names[at.field][0])
		case known && nested && at.rank == 1:
			return fmt.Errorf("the %s must be text, not a list or an object", names[at.field][0])
		case !known || nested || kind == 'n' || had != 0 && had < at.rank:
			err = d.SkipValue()
		default:
			if token, err = d.ReadToken(); err == nil {
				fields[at.field], ranks[at.field] = token.String(), at.rank
			}
		}
		if err != nil {
			return err
		}
	}
}
