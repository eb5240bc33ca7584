package policy

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

var errNotJSON = errors.New("the body is not one JSON value in plain UTF-8 with no repeated key")

const (
	// maxBatch bounds the JSON-RPC messages, or proposed tool calls, in one request.
	maxBatch = 128
	// maxHosted bounds the actions that a model request's hosted tools give.
	maxHosted = 4096
	// A token of two bytes takes a hundred to hold, so size alone does not bound memory.
	maxTokens      = 1_000_000
	maxReplyTokens = 200_000
	maxFields      = 100_000
)

// crowded returns an error if JSON has more tokens than limit.
func crowded(data []byte, limit int) error {
	if len(data) <= limit {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	for range limit + 1 {
		if _, err := d.ReadToken(); err != nil {
			return nil
		}
	}
	return fmt.Errorf("the body has over %d JSON tokens", limit)
}

func validJSON(data []byte) bool { return jsontext.Value(data).IsValid() }

// resemblesJSON reports whether a lenient parser, which skips byte order marks
// and guesses at UTF-16, might find an object or array in data.
func resemblesJSON(data []byte) bool {
	data = bytes.TrimLeftFunc(data, func(r rune) bool { return r <= ' ' || r == '\ufeff' || r == '\ufffd' })
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

// readBody sets Args, and reports whether the body is JSON.
func (a *Action) readBody() (isJSON bool, err error) {
	r := a.request
	if len(r.Body) == 0 {
		a.Args = []byte("{}")
		return false, nil
	}
	if !a.v1 {
		if err := checkMultipart(r.Header, r.Body); err != nil {
			return false, err
		}
	}
	isJSON, a.opaque = classify(r.Header, r.Body)
	if a.opaque != nil {
		return false, nil
	}
	fields, isForm := formFields(r.Header, r.Body)
	switch {
	case isJSON && isForm: // it has no one reading
	case isJSON:
		a.Args = r.Body
	case isForm:
		a.Args = formJSON(fields)
	}
	return isJSON, nil
}

func classify(header map[string][]string, body []byte) (isJSON bool, opaque error) {
	switch {
	case len(body) == 0:
	case Compressed(header):
		return false, errors.New("the body is compressed")
	case len(HeaderValues(header, "Content-Type")) > 1:
		return false, errors.New("the Content-Type header is repeated")
	case mediaType(header) == urlEncoded && bytes.Count(body, []byte("&")) >= maxFields:
		return false, fmt.Errorf("the form has over %d fields", maxFields)
	case validJSON(body):
		opaque = crowded(body, maxTokens)
		return opaque == nil, opaque
	case resemblesJSON(body):
		return false, errNotJSON
	}
	return false, nil
}

// A field is one name and value of a form or query, and where the value lies.
type field struct {
	name, value string
	start, end  int
}

const urlEncoded = "application/x-www-form-urlencoded"

func mediaType(header map[string][]string) string {
	media, _, _ := mime.ParseMediaType(strings.Join(HeaderValues(header, "Content-Type"), ","))
	return media
}

func formFields(header map[string][]string, body []byte) ([]field, bool) {
	types := HeaderValues(header, "Content-Type")
	if len(types) != 1 {
		return nil, false
	}
	switch media, params, _ := mime.ParseMediaType(types[0]); {
	case media == urlEncoded:
		return queryFields(string(body)), true
	case media == "multipart/form-data" && params["boundary"] != "":
		return multipartFields(string(body), params["boundary"]), true
	}
	return nil, false
}

func queryFields(query string) []field {
	var fields []field
	unescape := func(s string) string {
		if plain, err := url.QueryUnescape(s); err == nil {
			return plain
		}
		return s
	}
	at := 0
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			end := at + len(pair)
			fields = append(fields, field{unescape(name), unescape(value), end - len(value), end})
		}
		at += len(pair) + 1
	}
	return fields
}

// formJSON gives a repeated name a list, so that no rule mistakes one of its
// values for the only one.
func formJSON(fields []field) []byte {
	form := map[string]any{}
	for _, f := range fields {
		name := strings.ToValidUTF8(f.name, "\ufffd")
		switch earlier := form[name].(type) {
		case nil:
			form[name] = f.value
		case string:
			form[name] = []string{earlier, f.value}
		case []string:
			form[name] = append(earlier, f.value)
		}
	}
	data, _ := json.Marshal(form, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return data
}

// Words returns the keys and strings of a JSON value, one a line.
func Words(data []byte, options ...jsontext.Options) string {
	var words []byte
	for d := jsontext.NewDecoder(bytes.NewBuffer(data), options...); ; {
		token, err := d.ReadToken()
		if err != nil {
			return string(words)
		}
		if token.Kind() == '"' {
			words = append(append(words, token.String()...), '\n')
		}
	}
}

// commandLines returns each list of strings in a JSON value, joined by spaces,
// so that a rule about "rm -rf" also finds ["rm", "-rf"].
func commandLines(data []byte) string {
	var lines strings.Builder
	var run []string
	for d := jsontext.NewDecoder(bytes.NewBuffer(data)); ; {
		parent, _ := d.StackIndex(d.StackDepth())
		token, err := d.ReadToken()
		if err != nil {
			return lines.String()
		}
		if parent == '[' && token.Kind() == '"' {
			run = append(run, token.String())
			continue
		}
		if len(run) > 1 {
			lines.WriteString(strings.Join(run, " ") + "\n")
		}
		run = run[:0]
	}
}

// members returns the wanted members of a JSON object, or none if it is not
// one. Some servers ignore the case of keys and some do not, so a key that
// differs from a wanted one only in case is flagged.
func members(object []byte, wanted ...string) (found map[string]jsontext.Value, recased error) {
	found = map[string]jsontext.Value{}
	d := jsontext.NewDecoder(bytes.NewBuffer(object))
	if token, _ := d.ReadToken(); token.Kind() != '{' {
		return found, nil
	}
	for d.PeekKind() == '"' {
		token, _ := d.ReadToken()
		key := token.String()
		value, _ := d.ReadValue()
		if i := slices.IndexFunc(wanted, func(w string) bool { return text.EqualFold(w, key) }); i >= 0 {
			if key != wanted[i] {
				recased = fmt.Errorf("the key %q differs from %q only in case", key, wanted[i])
			}
			if found[wanted[i]] == nil || unquote(value) == callTool {
				end := int(d.InputOffset())
				found[wanted[i]] = object[end-len(value) : end]
			}
		}
	}
	return found, recased
}

// unquote returns the text of a JSON string, or "" for any other value.
func unquote(v jsontext.Value) string {
	if v.Kind() != '"' {
		return ""
	}
	unquoted, _ := jsontext.AppendUnquote(nil, v)
	return string(unquoted)
}
