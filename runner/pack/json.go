package pack

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// readJSON reads any number of values, so JSON and JSON Lines are one syntax.
// An outer list is read a case at a time.
func (r *reader) readJSON(text []byte) error {
	p := &jsonParser{reader: r, text: text, line: 1, decoder: jsontext.NewDecoder(bytes.NewBuffer(text))}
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
			err = r.readDocument(p.line, n)
		default:
			err = r.readCase(p.line, n, nil)
		}
		if err != nil {
			return err
		}
	}
}

type jsonParser struct {
	*reader
	decoder *jsontext.Decoder
	text    []byte
	values  int

	offset, line int // of the end of the last token
}

func (p *jsonParser) advance(offset int64) {
	to := min(max(int(offset), p.offset), len(p.text))
	p.line += bytes.Count(p.text[p.offset:to], []byte("\n"))
	p.offset = to
}

func (p *jsonParser) token() (jsontext.Token, error) {
	token, err := p.decoder.ReadToken()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			// The line to mend is the last with any text, not an empty one after it.
			p.advance(int64(len(bytes.TrimRight(p.text, " \t\r\n"))))
			return token, p.errorf(p.line, "the JSON stops halfway; close it, or copy the whole file again")
		}
		if p.advance(syntax.ByteOffset); errors.Is(err, jsontext.ErrDuplicateName) {
			return token, p.errorf(p.line, "%.80q is given twice; remove one", syntax.JSONPointer.LastToken())
		}
		return token, p.errorf(p.line, "correct the JSON here: %w", syntax.Err)
	}
	p.advance(p.decoder.InputOffset())
	return token, err
}

func (p *jsonParser) value() (*node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	if p.values++; p.values > maxValues || p.decoder.StackDepth() > maxDepth {
		return nil, p.tooComplex(p.line)
	}
	n := &node{line: p.line}
	switch token.Kind() {
	case 'n':
		return nil, nil
	case '"':
		n.text = token.String()
		return n, nil
	case '[':
		n.kind = listNode
	case '{':
		n.kind = objectNode
	default:
		n.kind, n.text = literalNode, token.String()
		return n, nil
	}
	for p.decoder.PeekKind() != ']' && p.decoder.PeekKind() != '}' {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		if n.kind == listNode {
			n.items = append(n.items, item)
			continue
		}
		value, err := p.value()
		if err != nil {
			return nil, err
		}
		if n.fields = append(n.fields, newField(item.text, value)); len(n.fields) > maxFields {
			return nil, p.tooComplex(p.line)
		}
	}
	_, err = p.token()
	return n, err
}

func (r *reader) tooComplex(line int) error {
	return r.errorf(line, "this is over the limit of %d levels, %d fields or %d values; "+
		"write the pack as JSON Lines, with one plain case on each", maxDepth, maxFields, maxValues)
}
