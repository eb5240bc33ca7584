package model

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/verifier/rules/transcript"
)

// A Route is a call that an upstream's key may be used for.
type Route struct {
	API transcript.API

	style *vendor
	// prefix is what the vendor's clients put between their base URL and path, such as /v1.
	prefix, path string
}

// ParseRoute returns the route of a path as the vendors' clients write it.
func ParseRoute(method, path string) (Route, bool) {
	for _, v := range vendors {
		if v.routes[method] == nil {
			continue
		}
		if match := v.routes[method].FindStringSubmatch(path); match != nil {
			api, known := transcript.Route(method, path)
			return Route{API: api, style: v, prefix: match[1], path: match[2]}, known
		}
	}
	return Route{}, false
}

var modelPath = regexp.MustCompile(`^/(v1|v1beta|v1alpha|openai)/`)

// IsModelPath reports whether a path begins as the routes do, whether or not it is one.
func IsModelPath(path string) bool { return modelPath.MatchString(path) }

var storedResponse = whole(`/responses/([\w=-]+)(?:/cancel)?`)

// StoredID returns the id of the stored response that the route reads or cancels, if any.
func (r Route) StoredID() string {
	match := storedResponse.FindStringSubmatch(r.path)
	if match == nil || r.API != transcript.Responses || r.path == "/responses/compact" {
		return ""
	}
	return match[1]
}

// Error returns the status and JSON of an error as the route's clients read one.
// It is for the zero Route too.
func (r Route) Error(status int, message string) (int, any) {
	body := cmp.Or(r.style, openAI).errorBody(status, message)
	if status == http.StatusForbidden {
		// Clients take 401 and 403 for a bad key and give up, and retry 429
		// and 5xx. This is how OpenAI itself turns one prompt down.
		status = http.StatusBadRequest
	}
	return status, body
}

// Choose returns the upstream for a call that names none: the first in the
// call's own style, or else the first in OpenAI's, which most servers add to.
// Those with no name come first. It returns nil if there are no upstreams.
func Choose(upstreams []*Upstream, r Route, header http.Header) *Upstream {
	if len(upstreams) == 0 {
		return nil
	}
	rank := func(u *Upstream) int {
		switch {
		case u.vendor == r.styleOf(header) && (u.Name == "" || u.Name == u.vendor.name):
			return 0
		case u.vendor == r.styleOf(header):
			return 1
		case u.vendor.api == transcript.Chat:
			return 2
		}
		return 3
	}
	return slices.MinFunc(upstreams, func(a, b *Upstream) int { return rank(a) - rank(b) })
}

// styleOf tells Anthropic's list of models from OpenAI's, which has the same path.
func (r Route) styleOf(header http.Header) *vendor {
	if r.style == openAI && strings.HasPrefix(r.path, "/models") && header.Get("Anthropic-Version") != "" {
		return anthropic
	}
	return r.style
}

var versioned = regexp.MustCompile(`/v\d\w*$`)

// Target returns where a call goes. It is always below the upstream's URL.
func (u *Upstream) Target(r Route, header http.Header, query string) *url.URL {
	base, prefix, style := u.base.Path, r.prefix, r.styleOf(header)
	if u.vendor == azure && style == openAI {
		prefix = "/openai/v1"
	}
	switch {
	case base == "":
	case strings.HasSuffix(base, "/openai") && strings.HasPrefix(prefix, "/openai"):
		prefix = strings.TrimPrefix(prefix, "/openai")
	case versioned.MatchString(base):
		prefix = ""
		if style == azure {
			query = withoutParameter(query, "api-version") // it belongs to the prefix
		}
	case style.api == transcript.Chat:
		prefix = "" // OpenAI's clients take all of it as a part of the base URL
	}
	// Google's clients may put their key in the query, and an agent's is a placeholder.
	query = withoutParameter(query, "key")
	if u.apiVersion != "" {
		query = strings.TrimSuffix(u.apiVersion+"&"+withoutParameter(query, "api-version"), "&")
	}
	return &url.URL{Scheme: u.base.Scheme, Host: u.base.Host, Path: base + prefix + r.path, RawQuery: query}
}

func withoutParameter(query, name string) string {
	named := func(pair string) bool { return strings.HasPrefix(pair, name+"=") }
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), named), "&")
}

// RouteOf returns the route of a URL on the upstream's host, if it has one.
func (u *Upstream) RouteOf(method string, target *url.URL) (Route, bool) {
	rest, below := strings.CutPrefix(target.Path, u.base.Path)
	if !below || !u.Serves(target) {
		return Route{}, false
	}
	prefixes := []string{"", "/v1", "/v1beta"}
	if strings.HasSuffix(u.base.Path, "/openai") && u.vendor == azure {
		prefixes = []string{"/openai"}
	}
	for _, prefix := range prefixes {
		if r, ok := ParseRoute(method, prefix+rest); ok {
			return r, true
		}
	}
	return Route{}, false
}

var conversation = regexp.MustCompile(`(?i)(/completions|/responses|/messages|:\w*generateContent)$`)

// MayConverse reports whether a lenient server could take a path for a route that talks to a model.
func MayConverse(urlPath string) bool {
	bare := pathParameter.ReplaceAllString(strings.ReplaceAll(urlPath, `\`, "/"), "")
	return conversation.MatchString(path.Clean(bare))
}

var pathParameter = regexp.MustCompile(`;[^/]*`)

// IsVendorHost reports whether a URL is on a vendor's own host.
func IsVendorHost(target *url.URL) bool {
	return slices.ContainsFunc(vendors, func(v *vendor) bool { return v.host.MatchString(hostName(target)) })
}

// KeyHeaders lists the header fields in which clients send a key.
func KeyHeaders() []string {
	var names []string
	for _, v := range vendors {
		names = append(names, v.keyHeader)
	}
	return names
}

// Authorize puts the upstream's key into the header of a call. The call decides
// only which field carries it, and never which key that is.
func (u *Upstream) Authorize(r Route, header http.Header) {
	if u.key == "" || u.keyOnlyFor != nil && u.keyOnlyFor != r.style {
		return
	}
	style := r.styleOf(header)
	switch {
	case style == openAI && u.vendor == azure && !versioned.MatchString(u.base.Path):
		style = azure
	case style == azure && u.vendor != azure && versioned.MatchString(u.base.Path) && u.keyOnlyFor == nil:
		style = openAI // Target has made it one of OpenAI's calls
	}
	header.Set(style.keyHeader, style.keyScheme+u.key)
}

// NamedPrefix is where a door serves a named upstream, followed by its name.
const NamedPrefix = "/model/"

// Environment returns the settings that lead the vendors' clients to a door,
// with a placeholder for each key.
func Environment(upstreams []*Upstream, door, placeholder string) []string {
	var env []string
	set := func(name, value string) {
		if !slices.ContainsFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }) {
			env = append(env, name+"="+value)
		}
	}
	for _, v := range vendors {
		mayServe := func(u *Upstream) bool { return u.vendor == v || !u.declared }
		if v == openAI || v == anthropic || slices.ContainsFunc(upstreams, mayServe) {
			set(v.keyVariables[0], placeholder)
			for _, variable := range v.urlVariables {
				set(variable, door+v.urlPath)
			}
		}
	}
	for _, u := range upstreams {
		if u.Name != "" {
			set(u.variable("_BASE_URL"), door+NamedPrefix+u.Name+u.vendor.urlPath)
			set(u.variable(keySuffix), placeholder)
		}
	}
	return env
}
