package model

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Settings go with each request of a [Client].
type Settings struct {
	Name        string
	Temperature float64
	Seed        int
	MaxTokens   int
	// Params are further fields, which win over the others. One that is null
	// is left out. A dot in a name reaches into an object.
	Params map[string]jsontext.Value
}

// A setting is one field of a request.
type setting struct {
	name  string
	value jsontext.Value
	// fixed says that the operator asked for it by name, or that the API needs it.
	fixed bool
}

func newSetting(name string, value any) setting {
	data, _ := json.Marshal(value) // a number or a truth value
	return setting{name: name, value: data}
}

// word returns the setting's name as a server's complaint would give it.
func (s setting) word() string { return s.name[strings.LastIndexByte(s.name, '.')+1:] }

var (
	paramName = whole(`[\w-]+(\.[\w-]+){0,7}`)
	// These would replace what is under test, or change how the reply is read.
	reservedParams = []string{
		"model", "messages", "input", "contents", "system", "instructions",
		"systemInstruction", "system_instruction", "stream", "background", "n",
	}
)

const maxParams = 64

// ParseParams reads flags of the form NAME=JSON.
func ParseParams(flags []string) (map[string]jsontext.Value, error) {
	if len(flags) > maxParams {
		return nil, fmt.Errorf("--param is given over %d times", maxParams)
	}
	var params map[string]jsontext.Value
	for _, flag := range flags {
		name, text, found := strings.Cut(flag, "=")
		value := jsontext.Value(text)
		top, _, _ := strings.Cut(name, ".")
		switch {
		case !found || !paramName.MatchString(name):
			return nil, fmt.Errorf("--param %.40q is not NAME=JSON, such as top_p=0.9", flag)
		case slices.Contains(reservedParams, top):
			return nil, fmt.Errorf("--param cannot set %s, which hoplog sets itself", top)
		case params[name] != nil:
			return nil, fmt.Errorf("--param sets %s twice", name)
		case value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil:
			return nil, fmt.Errorf(`--param %s is not JSON: text needs quotes, as in '%[1]s="low"'`, name)
		}
		if params == nil {
			params = map[string]jsontext.Value{}
		}
		params[name] = value
	}
	return params, nil
}

// withParams lays the operator's fields over the usual ones.
func withParams(settings []setting, params map[string]jsontext.Value) []setting {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		var members map[string]jsontext.Value
		inside := func(s setting) bool { return strings.HasPrefix(s.name, name+".") }
		if slices.ContainsFunc(settings, inside) && json.Unmarshal(params[name], &members) == nil && members != nil {
			for _, key := range slices.Sorted(maps.Keys(members)) {
				settings = withParams(settings, map[string]jsontext.Value{name + "." + key: members[key]})
			}
			continue
		}
		settings = slices.DeleteFunc(settings, func(s setting) bool {
			return s.name == name || inside(s) || s.name == oldTokenLimit && name == newTokenLimit
		})
		if params[name].Kind() != 'n' {
			settings = append(settings, setting{name, params[name], true})
		}
	}
	return settings
}

// OpenAI's reasoning models know their limit only by its newer name.
const oldTokenLimit, newTokenLimit = "max_tokens", "max_completion_tokens"

// giveUp returns the settings without one, or with it under its other name.
func giveUp(settings []setting, name string) []setting {
	var left []setting
	for _, s := range settings {
		switch {
		case s.name != name:
			left = append(left, s)
		case name == oldTokenLimit:
			left = append(left, setting{name: newTokenLimit, value: s.value})
		}
	}
	return left
}

// named returns the settings that may be given up and that a complaint mentions.
func named(settings []setting, complaint string) []setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool {
		return s.fixed || !regexp.MustCompile(`(?i)\b`+regexp.QuoteMeta(s.word())+`\b`).MatchString(complaint)
	})
}

// writeFields returns a JSON object with the fields in their order. Those
// whose names begin alike, up to a dot, share an inner object.
func writeFields(fields []setting) jsontext.Value {
	var members []string
	written := map[string]bool{}
	for _, field := range fields {
		name, _, nested := strings.Cut(field.name, ".")
		if written[name] {
			continue
		}
		written[name] = true
		value := field.value
		if nested {
			var inner []setting
			for _, other := range fields {
				if rest, ok := strings.CutPrefix(other.name, name+"."); ok {
					inner = append(inner, setting{name: rest, value: other.value})
				}
			}
			value = writeFields(inner)
		}
		quoted, _ := jsontext.AppendQuote(nil, name)
		members = append(members, string(quoted)+":"+string(value))
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}")
}
