package secrets

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// MinLength is the length of the shortest key that is scrubbed. Local model
// servers are given keys such as "none" or "x", which are ordinary text too.
const MinLength = 8

// Keys are the broker's own credentials, which no party may learn. Each is
// overwritten with as many asterisks, so that lengths and offsets stay true and
// JSON stays JSON. The zero value holds none.
type Keys struct {
	spellings [][]byte
}

// NewKeys returns the set of these keys, each also as a URL, JSON and base64 may spell it.
func NewKeys(keys ...string) Keys {
	var spellings []string
	for _, key := range keys {
		key = strings.TrimSpace(key) // as it is when it goes into a header
		if len(key) >= MinLength {
			spellings = append(spellings, key, url.QueryEscape(key), url.PathEscape(key),
				strings.ReplaceAll(key, "/", `\/`), strings.ReplaceAll(key, "+", `\u002B`))
			spellings = append(spellings, inBase64(key)...)
		}
	}
	// Longest first, or a key that holds another would keep its ends.
	slices.SortFunc(spellings, func(a, b string) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return strings.Compare(a, b)
	})
	var k Keys
	for _, s := range slices.Compact(spellings) {
		k.spellings = append(k.spellings, []byte(s))
	}
	return k
}

// inBase64 returns the part of any base64 text that a value in it determines,
// for each of the three places that the value can have in a group.
func inBase64(value string) []string {
	var parts []string
	for skipped := range 3 {
		rest := value[skipped:]
		part := base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3]))
		if len(part) >= MinLength {
			parts = append(parts, part)
		}
	}
	return parts
}

// Bytes scrubs data in place and returns it.
func (k Keys) Bytes(data []byte) []byte {
	for _, key := range k.spellings {
		for rest := data; ; {
			i := bytes.Index(rest, key)
			if i < 0 {
				break
			}
			mask(rest[i : i+len(key)])
			rest = rest[i+len(key):]
		}
	}
	return data
}

// String returns s, scrubbed.
func (k Keys) String(s string) string {
	if len(k.spellings) == 0 {
		return s
	}
	return string(k.Bytes([]byte(s)))
}

// Header scrubs the values of h in place, and drops a field whose name holds a key.
func (k Keys) Header(h http.Header) {
	for name, values := range h {
		for i, value := range values {
			values[i] = k.String(value)
		}
		for _, key := range k.spellings {
			// net/http has changed the name's letter case.
			if len(name) >= len(key) && strings.Contains(strings.ToLower(name), strings.ToLower(string(key))) {
				delete(h, name)
			}
		}
	}
}

func mask(b []byte) {
	for i := range b {
		b[i] = '*'
	}
}

// unfinished returns the length of the longest end of data that a key begins with.
func (k Keys) unfinished(data []byte) int {
	longest := 0
	for _, key := range k.spellings {
		for n := min(len(key)-1, len(data)); n > longest; n-- {
			if bytes.HasPrefix(key, data[len(data)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// Reader returns r, scrubbed wherever its reads split a key. It holds back
// only bytes that may yet turn out to begin one, so never the end of a line.
func (k Keys) Reader(r io.Reader) io.Reader {
	if len(k.spellings) == 0 {
		return r
	}
	return &scrubbingReader{keys: k, from: r}
}

type scrubbingReader struct {
	keys  Keys
	from  io.Reader
	buf   []byte // read and scrubbed, but not yet returned
	ready int    // how much of buf may be returned
	err   error
}

func (r *scrubbingReader) Read(p []byte) (int, error) {
	for r.ready == 0 {
		if r.err != nil || len(p) == 0 {
			return 0, r.err
		}
		var n int
		n, r.err = r.from.Read(p)
		r.buf = r.keys.Bytes(append(r.buf, p[:n]...))
		r.ready = len(r.buf)
		if r.err != io.EOF {
			// A stream that breaks in the middle of a key loses that part too.
			r.ready -= r.keys.unfinished(r.buf)
		}
	}
	n := copy(p, r.buf[:r.ready])
	r.buf = slices.Delete(r.buf, 0, n)
	r.ready -= n
	return n, nil
}
