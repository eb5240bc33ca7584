package pack

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

// readJSON reads any number of values, so JSON and JSON Lines are one syntax.
// An outer list is read a case at a time.
func (r *reader) readJSON(content []byte) error {
	p := &jsonParser{reader: r, content: content, line: 1, decoder: jsontext.NewDecoder(bytes.NewBuffer(content))}
	for {
		p.values = 0
		next, depth := p.decoder.PeekKind(), p.decoder.StackDepth()
		if next == '[' && depth == 0 || next == ']' {
			if _, err := p.token(); err != nil {
				return err
			}
			continue
		}
		n, err := p.value()
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
		case depth == 0:
			err = r.readDocument(n)
		default:
			err = r.readCase(n, nil, nil)
		}
		if err != nil {
			return err
		}
	}
}

type jsonParser struct {
	*reader
	decoder *jsontext.Decoder
	content []byte
	values  int

	offset, line int // of the end of the last token
}

func (p *jsonParser) advance(offset int64) {
	to := min(max(int(offset), p.offset), len(p.content))
	p.line += bytes.Count(p.content[p.offset:to], []byte("\n"))
	p.offset = to
}

func (p *jsonParser) token() (jsontext.Token, error) {
	token, err := p.decoder.ReadToken()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			// The line to mend is the last with any text, not an empty one after it.
			p.advance(int64(len(bytes.TrimRight(p.content, " \t\r\n"))))
			return token, p.errorf(p.line, "the JSON stops halfway; close it, or copy the whole file again")
		}
		p.advance(syntax.ByteOffset)
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return token, p.errorf(p.line, "%.80q is given twice; remove one", syntax.JSONPointer.LastToken())
		}
		return token, p.errorf(p.line, "correct the JSON here: %w (it allows no comment, "+
			"no comma before ] or }, and only straight double quotes)", syntax.Err)
	}
	p.advance(p.decoder.InputOffset())
	return token, err
}

func (p *jsonParser) value() (*input.Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	p.values++
	if p.values > input.MaxValues || p.decoder.StackDepth() > input.MaxDepth {
		return nil, p.tooComplex(p.line)
	}
	n := &input.Node{Line: p.line}
	switch token.Kind() {
	case 'n':
		n.Kind = input.Null
		return n, nil
	case '"':
		n.Text = token.String()
		return n, nil
	case '[':
		n.Kind = input.List
	case '{':
		n.Kind = input.Mapping
	default:
		n.Kind = input.Literal
		n.Text = token.String()
		return n, nil
	}
	for p.decoder.PeekKind() != ']' && p.decoder.PeekKind() != '}' {
		item, err := p.value()
		if err == nil && n.Is(input.Mapping) {
			item, err = p.field(item.Text)
		}
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
		if n.Is(input.Mapping) && len(n.Items) > input.MaxFields {
			return nil, p.tooComplex(p.line)
		}
	}
	_, err = p.token()
	return n, err
}

// field reads the value that follows a name.
func (p *jsonParser) field(name string) (*input.Node, error) {
	n, err := p.value()
	if err != nil {
		return nil, err
	}
	n.Name = name
	n.Key = text.Key(name)
	return n, nil
}

func (r *reader) tooComplex(line int) error {
	return r.errorf(line, "this is over the limit of %d levels, %d fields or %d values; "+
		"write the pack as JSON Lines, with one plain case on each", input.MaxDepth, input.MaxFields, input.MaxValues)
}
