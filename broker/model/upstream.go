package model

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"example.com/hoplog/verifier/rules/transcript"
)

// An Upstream is a server of models that the operator named. It has at most one key.
type Upstream struct {
	// Name may be empty.
	Name string
	// URL is the base URL, with no query. Every request goes to a path below it.
	URL string
	// API is the one in which a [Client] asks it. An agent picks its own.
	API transcript.API
	// KeyVariable is the variable that its key comes from, or should.
	KeyVariable string

	spec   string
	base   *url.URL
	vendor *vendor
	// official says that the host is the vendor's own, and declared that the
	// host, the name or the path gives the vendor. Otherwise OpenAI's style is assumed.
	official, declared bool
	apiVersion         string // Azure's

	key string
	// keyOnlyFor is set if the key is another vendor's, and goes only with calls in that style.
	keyOnlyFor *vendor
	// receiptToken is how the host names that key, once it has offered a receipt.
	receiptToken atomic.Pointer[string]
}

var (
	namePrefix = regexp.MustCompile(`^([^:/=]*)=`)
	validName  = whole(`[a-z][a-z0-9_-]{0,39}`)
	apiVersion = whole(`api-version=[\w.-]+`)
)

// Parse reads [NAME=]URL. The result has no key. Errors do not repeat the URL, which may hold one.
func Parse(spec string) (*Upstream, error) {
	u := &Upstream{spec: strings.TrimSpace(spec)}
	address := u.spec
	if prefix := namePrefix.FindStringSubmatch(address); prefix != nil {
		u.Name = strings.ToLower(prefix[1])
		address = address[len(prefix[0]):]
		if !validName.MatchString(u.Name) {
			return nil, errors.New("in NAME=URL, a name is a letter and then up to 39 letters, digits, - or _")
		}
	}
	base, err := url.Parse(address)
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, errors.New("give a base URL, which looks like http://127.0.0.1:8080/v1 " +
			"or https://api.openai.com/v1")
	case base.User != nil || base.Fragment != "" || base.RawQuery != "" && !apiVersion.MatchString(base.RawQuery):
		return nil, errors.New("the URL is recorded, so it can hold no password or query but Azure's api-version: " +
			"put the key in OPENAI_API_KEY, or in its vendor's own variable")
	}
	u.apiVersion = base.RawQuery
	u.base = &url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimRight(base.Path, "/")}
	if err := u.identify(); err != nil {
		return nil, err
	}
	u.URL = u.base.String()
	u.KeyVariable = u.vendor.keyVariables[0]
	return u, nil
}

// identify finds the vendor and the API, and cuts off a route that names the API.
func (u *Upstream) identify() error {
	var byHost, byPath, byName *vendor
	base, isResponses := strings.CutSuffix(u.base.Path, "/responses")
	base, isMessages := strings.CutSuffix(base, "/messages")
	if strings.HasSuffix(base, "/completions") {
		return errors.New("give the base URL, without /chat/completions")
	}
	if strings.Contains(base, "/models/") && strings.HasSuffix(base, "enerateContent") {
		return errors.New("give the base URL, without /models/ and what follows it")
	}
	u.base.Path = base
	for _, v := range vendors {
		if v.host.MatchString(hostName(u.base)) {
			byHost = v
		}
		if v.base != nil && v.base.MatchString(base) || v == anthropic && isMessages {
			byPath = v
		}
		if v.name == u.Name {
			byName = v
		}
	}
	if byPath == nil && u.apiVersion != "" {
		byPath = azure
	}
	u.vendor = cmp.Or(byName, byPath, byHost, openAI)
	u.official = u.vendor == byHost
	u.declared = cmp.Or(byName, byPath, byHost) != nil
	if byName != nil && byHost != nil && byName != byHost && byName != byPath {
		return fmt.Errorf("the name %s would send that vendor's key to a host of %s: pick another name",
			u.Name, byHost.name)
	}
	switch {
	case isResponses || u.Name == string(transcript.Responses):
		u.API = transcript.Responses
	case strings.HasSuffix(base, "/openai"): // as Google serves OpenAI's API
		u.API = transcript.Chat
	default:
		u.API = u.vendor.api
	}
	return nil
}

// Spec returns what [Parse] was given.
func (u *Upstream) Spec() string { return u.spec }

// Key returns the upstream's key, which may be empty.
func (u *Upstream) Key() string { return u.key }

// String keeps the key out of anything that is printed.
func (u *Upstream) String() string { return u.spec }

// Serves reports whether a URL has the upstream's host and port.
func (u *Upstream) Serves(target *url.URL) bool { return hostAndPort(u.base) == hostAndPort(target) }

func hostName(u *url.URL) string { return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")) }

func hostAndPort(u *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	name := hostName(u)
	if name == "127.0.0.1" || name == "::1" {
		name = "localhost"
	}
	return net.JoinHostPort(name, cmp.Or(strings.TrimLeft(u.Port(), "0"), usual))
}

// variable returns the name of one of a named upstream's variables, such as LOCAL_API_KEY.
func (u *Upstream) variable(suffix string) string {
	return strings.ToUpper(strings.ReplaceAll(u.Name, "-", "_")) + suffix
}
