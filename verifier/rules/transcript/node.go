package transcript

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

const (
	// maxNodes bounds the values that are kept of one body or event. Numbers
	// in a list, as an embedding has, are not kept and do not count.
	maxNodes = 500_000
	// maxDepth bounds the nesting of one body or event.
	maxDepth = 100
)

var errNotJSON = errors.New("it is not one JSON value with no repeated key")

// A node is a JSON value. Its methods accept nil, which stands for a value that
// is absent or null. One that finds a value of the wrong type returns zero and
// leaves the error in the document, so that a reader checks only once.
type node struct {
	key      string // in the object that holds it
	raw      []byte
	children []*node
	doc      *document
	// item is the Call.Item that the value is a part of, or zero.
	item int
}

type document struct {
	data    []byte
	decoder *jsontext.Decoder
	nodes   int
	err     error
}

// parse reads data in one pass. The nodes share its memory.
func parse(data []byte) (*node, error) {
	// A limit on tokens can cut a character in two. A call gets no such leniency: see node.exact.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
	doc := &document{data: data, decoder: decoder}
	root := doc.read("")
	if _, err := decoder.ReadToken(); err != io.EOF {
		doc.fail(errNotJSON)
	}
	doc.decoder = nil
	return root, doc.err
}

func (d *document) fail(err error) { d.err = cmp.Or(d.err, err) }

func (d *document) check(err error) {
	if err != nil {
		d.fail(errNotJSON)
	}
}

func (d *document) read(key string) *node {
	n := &node{key: key, doc: d}
	d.nodes++
	if d.nodes > maxNodes || d.decoder.StackDepth() > maxDepth {
		d.fail(fmt.Errorf("it has over %d JSON values, or over %d levels of them", maxNodes, maxDepth))
		return n
	}
	kind := d.decoder.PeekKind()
	// No reader looks inside these two, and they can be most of a body.
	if kind != '{' && kind != '[' || key == "logprobs" || key == "logprobsResult" {
		value, err := d.decoder.ReadValue()
		d.check(err)
		end := int(d.decoder.InputOffset())
		n.raw = d.data[end-len(value) : end]
		return n
	}
	_, err := d.decoder.ReadToken()
	d.check(err)
	start := d.decoder.InputOffset() - 1
	for d.err == nil {
		switch next := d.decoder.PeekKind(); {
		case next == '}' || next == ']':
			_, err := d.decoder.ReadToken()
			d.check(err)
			n.raw = d.data[start:d.decoder.InputOffset()]
			return n
		case kind == '{':
			name, err := d.decoder.ReadToken()
			d.check(err)
			n.children = append(n.children, d.read(name.String()))
		case next == '0':
			d.check(d.decoder.SkipValue())
		default:
			n.children = append(n.children, d.read(""))
		}
	}
	return n
}

func (n *node) failf(format string, args ...any) { n.doc.fail(fmt.Errorf(format, args...)) }

// is reports whether the value begins with one of these: {, [ or ".
func (n *node) is(first byte) bool { return n != nil && n.raw[0] == first }

// empty reports whether the value says nothing.
func (n *node) empty() bool {
	return n == nil || string(n.raw) == "null" || string(n.raw) == `""` ||
		(n.is('{') || n.is('[')) && len(bytes.TrimSpace(n.raw[1:])) == 1
}

// get follows a path of keys. Some parsers ignore the case of a key and some
// do not, so one that differs from a wanted key only in case is an error.
func (n *node) get(path ...string) *node {
	for _, key := range path {
		var found *node
		for _, member := range n.members() {
			if member.key == key {
				found = member
			} else if len(member.key) >= len(key) && text.EqualFold(member.key, key) {
				n.failf("the key %.40q differs from %q only in case", member.key, key)
			}
		}
		if found == nil || string(found.raw) == "null" {
			return nil
		}
		n = found
	}
	return n
}

// members returns an object's members, and none for any other value.
func (n *node) members() []*node {
	if !n.is('{') {
		return nil
	}
	return n.children
}

// list returns the elements of a list.
func (n *node) list() []*node {
	if n != nil && !n.is('[') {
		n.failf("%.40q is not a list", n.key)
	}
	if !n.is('[') {
		return nil
	}
	return n.children
}

// oneOrMore returns the elements of a list, or else the value alone.
func (n *node) oneOrMore() []*node {
	if n == nil || n.is('[') {
		return n.list()
	}
	return []*node{n}
}

// text returns a string's text, or any other value's JSON.
func (n *node) text() string {
	if !n.is('"') {
		return string(n.json())
	}
	unquoted, _ := jsontext.AppendUnquote(nil, n.raw) // mends broken characters
	return string(unquoted)
}

// exact is text for the name and arguments of a call. Clients mend a broken
// character in different ways, so here one is an error.
func (n *node) exact() string {
	if n != nil && !jsontext.Value(n.raw).IsValid() {
		n.failf("a call holds text that is not UTF-8")
	}
	return n.text()
}

func (n *node) json() jsontext.Value {
	if n == nil {
		return nil
	}
	return n.raw
}

// number returns a whole number that is not negative.
func (n *node) number() int64 {
	if n == nil {
		return 0
	}
	number, err := strconv.ParseUint(strings.TrimSuffix(string(n.raw), ".0"), 10, 48)
	if err != nil {
		n.failf("%.40q is not a whole number", n.key)
		return 0
	}
	return int64(number)
}

// index returns a position in a list, or fallback if the value is absent.
func (n *node) index(fallback int) int {
	if n == nil {
		return fallback
	}
	return int(min(n.number(), maxNodes))
}

func (n *node) isTrue() bool { return string(n.json()) == "true" }

// An object is JSON that is being written.
type object = map[string]any

// with returns an object's JSON with some members changed, and the others as
// they were. A change to nil removes the member.
func (n *node) with(changes object) jsontext.Value {
	var members [][]byte
	write := func(key string, value any) {
		if value != nil {
			members = append(members, slices.Concat(encode(key), []byte(":"), encode(value)))
		}
	}
	for _, member := range n.members() {
		if _, changed := changes[member.key]; !changed {
			write(member.key, member.json())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		write(key, changes[key])
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// without returns an object's JSON less some members.
func (n *node) without(keys ...string) jsontext.Value {
	changes := object{}
	for _, key := range keys {
		changes[key] = nil
	}
	return n.with(changes)
}

// encode writes JSON on one line. It cannot fail for strings, numbers, values
// that were parsed, and lists and objects of those.
func encode(value any) jsontext.Value {
	data, _ := json.Marshal(value, json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	return data
}

// canonical returns the same bytes for each spelling of a JSON value. It keeps
// every digit of a number, and returns other text as it is.
func canonical(data []byte) []byte {
	value := jsontext.Value(bytes.Clone(data))
	if value.Format(jsontext.ReorderRawObjects(true)) != nil {
		return data
	}
	return value
}

// words returns the keys, strings and numbers of JSON, or other text as it is.
func words(data []byte) []string {
	var all []string
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for {
		token, err := decoder.ReadToken()
		switch {
		case err == io.EOF:
			return all
		case err != nil:
			// What was read so far has its escapes undone, which a call that was cut short needs too.
			return append(all, string(data))
		case token.Kind() == '"' || token.Kind() == '0':
			all = append(all, token.String())
		}
	}
}
