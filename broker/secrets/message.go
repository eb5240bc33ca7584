package secrets

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

// maxInflated bounds what a compressed body is expanded to, to be searched.
const maxInflated = 64 << 20

// Request returns a request as it is recorded, and leaves r unchanged. The
// error is a reason to refuse the request. The hider must follow a policy.
func (h *Hop) Request(r policy.Request) (policy.Request, error) {
	finder := h.hider.finder
	finder.learnHeader(r.Header)
	r, err := h.requestByPolicy(r)
	if err != nil {
		return r, err
	}
	if r.Route == policy.RouteAnswer && isEventStream(r.Body) {
		r.Body = h.byPolicy(r.Body)
	}
	// A value that one part names may stand without its name in another, so the
	// short parts are read once before the body, and hidden after it.
	origin, rest := splitURL(r)
	finder.search([]byte(rest))
	for name, values := range r.Header {
		for _, value := range values {
			finder.searchHeader(name, value)
		}
	}
	if policy.Compressed(r.Header) {
		r.Body, _ = h.Compressed(r.Body)
	} else {
		r.Body = h.replace(r.Body, finder.search(r.Body))
	}
	r.URL = origin + string(h.replace([]byte(rest), finder.search([]byte(rest))))
	r.Header = h.searchedHeader(r.Header)
	return r, nil
}

// requestByPolicy hides what the policy names. It makes the verifier's check of
// that, so that no request, however odd, can spoil an honest run's bundle.
func (h *Hop) requestByPolicy(r policy.Request) (policy.Request, error) {
	p := h.hider.policy
	values := map[string]bool{}
	hidden := p.Hide(r, func(value []byte) record.Hash {
		values[string(value)] = true
		if len(values) > MaxInHop {
			return record.Hash{}
		}
		return h.commitByPolicy(value)
	})
	if len(values) > MaxInHop {
		return r, fmt.Errorf("a request has at most %d different values that the policy hides", MaxInHop)
	}
	if p.HidesContent() && len(values) > 0 {
		found, exposed := p.Markers(hidden)
		for commitment := range h.named {
			_, ok := found[commitment]
			exposed = exposed || !ok
		}
		if exposed {
			return r, errors.New("the request reads differently once its hidden values are replaced")
		}
	}
	return hidden, nil
}

func (h *Hop) commitByPolicy(value []byte) record.Hash {
	if h.hider.policy.HidesContent() {
		h.hider.finder.remember(string(value), minGiven)
	}
	return h.commit(value)
}

// byPolicy hides the fields that the policy names in a JSON document, or in the
// events of a stream. Unlike the finder, it hides an object or a list whole.
func (h *Hop) byPolicy(data []byte) []byte {
	p := h.hider.policy
	if p == nil || len(p.Hidden.Fields) == 0 {
		return data
	}
	if !isEventStream(data) {
		return p.HideFields(data, h.commitByPolicy)
	}
	var out []byte
	at := 0
	for _, event := range eventRanges(data) {
		out = append(out, data[at:event.start]...)
		out = append(out, p.HideFields(data[event.start:event.end], h.commitByPolicy)...)
		at = event.end
	}
	return append(out, data[at:]...)
}

// splitURL returns the part of a URL that is never hidden, and the rest. That
// part is the host, which says where the request went, or an upstream's whole path.
func splitURL(r policy.Request) (origin, rest string) {
	from := strings.Index(r.URL, "://") + len("://")
	if from > len(r.URL) {
		return "", r.URL
	}
	ends := "?"
	if r.Route == policy.RouteHTTP {
		ends = "/?"
	}
	end := from + strings.IndexAny(r.URL[from:]+"?", ends)
	return r.URL[:end], r.URL[end:]
}

// Header returns the header of a reply as it is recorded. The hider must follow a policy.
func (h *Hop) Header(header map[string][]string) map[string][]string {
	h.hider.finder.learnHeader(header)
	return h.searchedHeader(h.hider.policy.Hide(policy.Request{Header: header}, h.commitByPolicy).Header)
}

func (h *Hop) searchedHeader(header map[string][]string) map[string][]string {
	hidden := make(map[string][]string, len(header))
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			spans := h.hider.finder.searchHeader(name, value)
			hidden[name] = append(hidden[name], string(h.replace([]byte(value), spans)))
		}
	}
	return hidden
}

// Compressed hides the secrets in a gzipped body, and compresses it again if it
// had any. It reports false for a body that it cannot read, which it returns as it is.
func (h *Hop) Compressed(body []byte) (hidden []byte, searched bool) {
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return body, len(body) == 0
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxInflated+1))
	if err != nil || len(plain) > maxInflated {
		return body, false
	}
	hidden = h.Bytes(plain)
	if bytes.Equal(hidden, plain) {
		return body, true
	}
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Write(hidden) // a buffer cannot fail
	w.Close()
	return out.Bytes(), true
}

func (f *finder) searchHeader(name, value string) []span {
	switch http.CanonicalHeaderKey(name) {
	case "Host", "Content-Type", "Content-Encoding", "Content-Length", "Date":
		return nil // they say how the rest is read
	}
	return f.search([]byte(value))
}

// learnHeader remembers the credentials in a header. The policy hides such a
// field whole, but a site echoes only the token, and an agent quotes only the cookie.
func (f *finder) learnHeader(header map[string][]string) {
	if f.givenOnly {
		return
	}
	for name, values := range header {
		if !policy.IsCredentialHeader(name) {
			continue
		}
		for _, value := range values {
			for _, credential := range credentials(name, value) {
				f.learn(credential)
			}
		}
	}
}

// credentials returns the secret parts of a credential header's value.
func credentials(name, value string) []string {
	var found []string
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, "cookie"):
		for pair := range strings.SplitSeq(value, ";") {
			if _, cookie, _ := strings.Cut(pair, "="); looksRandom(cookie) || len(cookie) >= 16 {
				found = append(found, strings.Trim(cookie, `"`))
			}
			if name == "set-cookie" {
				break // the rest are its attributes
			}
		}
	case strings.HasSuffix(name, "authorization"):
		token := value[strings.LastIndexByte(value, ' ')+1:]
		found = append(found, token)
		if plain, err := base64.StdEncoding.DecodeString(token); err == nil && strings.HasPrefix(value, "Basic ") {
			_, password, _ := strings.Cut(string(plain), ":")
			found = append(found, password)
		}
	default:
		found = append(found, value)
	}
	return found
}
