package record

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DecodeJSON reads JSON that a recorder wrote into v, so that it has one
// reading. It refuses invalid UTF-8, a repeated key, a key that v lacks, null,
// and an absent field whose tag has neither omitzero nor omitempty. A decoder
// would take the last two for false or zero, which often means "all is well".
//
// Any JSON, null included, may stand where v has an interface or a [jsontext.Value].
func DecodeJSON(data []byte, v any) error {
	if err := json.Unmarshal(data, v, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	tokens := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(tokens)
	// Unmarshal has checked the names.
	tokens.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	return checkPresent(tokens, reflect.TypeOf(v))
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// checkPresent reads one value, which is known to decode as the type t.
func checkPresent(tokens *jsontext.Decoder, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Interface || t == reflect.TypeFor[jsontext.Value]() {
		return tokens.SkipValue()
	}
	switch next := tokens.PeekKind(); {
	case next == 'n':
		tokens.SkipValue()
		return fmt.Errorf("%q is null, where a value belongs", tokens.StackPointer())
	case next == '{' && t.Kind() == reflect.Struct:
		return checkFields(tokens, fieldsOf(t))
	case next == '{' && t.Kind() == reflect.Map:
		return checkElements(tokens, t.Elem(), '}')
	case next == '[' && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array):
		return checkElements(tokens, t.Elem(), ']')
	}
	return tokens.SkipValue()
}

// checkElements reads a list or a map, up to its closing token.
func checkElements(tokens *jsontext.Decoder, element reflect.Type, end jsontext.Kind) error {
	tokens.ReadToken()
	for tokens.PeekKind() != end {
		if end == '}' {
			tokens.ReadToken()
		}
		if err := checkPresent(tokens, element); err != nil {
			return err
		}
	}
	_, err := tokens.ReadToken()
	return err
}

// checkFields reads an object that stands for a struct.
func checkFields(tokens *jsontext.Decoder, fields []field) error {
	seen := make([]bool, len(fields))
	tokens.ReadToken()
	for tokens.PeekKind() != '}' {
		key, err := tokens.ReadToken()
		if err != nil {
			return err
		}
		name := key.String()
		// A struct with a decoder of its own may take keys that are not its fields.
		valueType := reflect.TypeFor[any]()
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
			seen[i] = true
			valueType = fields[i].valueType
		}
		if err := checkPresent(tokens, valueType); err != nil {
			return err
		}
	}
	tokens.ReadToken()
	for i, f := range fields {
		if f.required && !seen[i] {
			return fmt.Errorf("%q is absent", tokens.StackPointer().AppendToken(f.name))
		}
	}
	return nil
}

// A field is one key of a struct's JSON form.
type field struct {
	name      string
	valueType reflect.Type
	required  bool
}

// fieldCache maps a struct's type to its fields.
var fieldCache sync.Map

// fieldsOf lists the keys of a struct, with those of the structs that it embeds.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(f.Type)...)
		case name != "" && name != "-":
			fields = append(fields, field{name, f.Type, !strings.Contains(options, "omit")})
		case name == "" && f.IsExported() && !f.Anonymous:
			fields = append(fields, field{f.Name, f.Type, options == ""})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
