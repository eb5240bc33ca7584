package expr

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

// Vars holds the variables of one action.
type Vars struct {
	lookup func(name string) any
	hidden func(key, value string) bool
	values map[string]ref.Val
}

// NewVars returns variables that lookup supplies on first use, each as a
// string, a list of them, an int, a valid [jsontext.Value] or an error. Reading a JSON string
// for which hidden is true, given the key that it is under, is an error.
func NewVars(lookup func(name string) any, hidden func(key, value string) bool) *Vars {
	return &Vars{lookup, hidden, map[string]ref.Val{}}
}

// Parent implements [interpreter.Activation].
func (v *Vars) Parent() interpreter.Activation { return nil }

// ResolveName implements [interpreter.Activation].
func (v *Vars) ResolveName(name string) (any, bool) {
	if variables[name] == nil && execVariables[name] == nil {
		return nil, false
	}
	if v.values[name] == nil {
		switch value := v.lookup(name).(type) {
		case error:
			v.values[name] = types.WrapErr(value)
		case jsontext.Value:
			v.values[name] = v.read(jsontext.NewDecoder(bytes.NewBuffer(value)), "")
		default:
			v.values[name] = types.DefaultTypeAdapter.NativeToValue(value)
		}
	}
	return v.values[name], true
}

func (v *Vars) read(d *jsontext.Decoder, key string) ref.Val {
	token, err := d.ReadToken()
	switch token.Kind() {
	case 'n':
		return types.NullValue
	case 't', 'f':
		return types.Bool(token.Bool())
	case '0':
		return number(token.String())
	case '"':
		if s := token.String(); !v.hidden(key, s) {
			return types.String(s)
		}
		return types.NewErr("it reads a hidden value")
	case '[':
		var items []ref.Val
		for kind := d.PeekKind(); kind != ']' && kind != 0; kind = d.PeekKind() {
			items = append(items, v.read(d, key))
		}
		d.ReadToken()
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case '{':
		o, entries := &object{}, map[ref.Val]ref.Val{}
		for d.PeekKind() == '"' {
			token, _ := d.ReadToken()
			key := token.String()
			o.keys = append(o.keys, key)
			entries[types.String(key)] = v.read(d, key)
		}
		d.ReadToken()
		slices.Sort(o.keys)
		o.Mapper = types.NewRefValMap(types.DefaultTypeAdapter, entries)
		return o
	}
	return types.WrapErr(err)
}

// number never rounds an integer. Past 2^53, one server would read it exactly
// and another would not, so there is no one value to judge.
func number(digits string) ref.Val {
	f, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil || f >= 1<<53 || f <= -(1<<53):
		return types.NewErr("it reads a number beyond 2^53, which servers round differently")
	case strings.ContainsAny(digits, ".eE"):
		return types.Double(f)
	}
	return types.Int(f)
}

// An object is a JSON object that is walked in order, and that refuses to say
// anything of a key which it also, or only, holds in another case.
type object struct {
	traits.Mapper
	keys   []string
	folded map[string]int // how many keys fold to each spelling
}

// recased returns an error value if a key other than this one folds to it.
func (o *object) recased(key ref.Val, found bool) ref.Val {
	name, ok := key.(types.String)
	if !ok {
		return nil
	}
	if o.folded == nil {
		o.folded = make(map[string]int, len(o.keys))
		for _, k := range o.keys {
			o.folded[text.Fold(k)]++
		}
	}
	if n := o.folded[text.Fold(string(name))]; n > 1 || n == 1 && !found {
		return types.NewErr("a key differs from %q only in case", string(name))
	}
	return nil
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	value, found := o.Mapper.Find(key)
	if err := o.recased(key, found); err != nil {
		return err, false
	}
	return value, found
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, _ := o.Find(key); value != nil {
		return value
	}
	return o.Mapper.Get(key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Mapper.Find(key)
	if err := o.recased(key, found); err != nil {
		return err
	}
	return types.Bool(found)
}

func (o *object) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, o.keys).Iterator()
}
