package proxy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/verifier/rules/policy"
)

// A Secret is a credential that an agent uses without holding it. The agent
// gets the placeholder, and the proxy puts the value in on the way to the host.
type Secret struct {
	Variable string
	// Host has a port only if the secret is for that port alone.
	Host        string
	Placeholder string

	value      string
	name, port string
	plain      bool           // it may travel without TLS
	field      *regexp.Regexp // matches the placeholder as the value of a credential's field
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)

// ParseSecret reads VARIABLE=HOST, and takes the value from the environment.
// Errors do not repeat the host, in case a value was typed in its place.
func ParseSecret(spec string) (Secret, error) {
	variable, host, _ := strings.Cut(spec, "=")
	if !variableName.MatchString(variable) || host == "" {
		return Secret{}, errors.New("--secret takes VARIABLE=HOST, such as GITHUB_TOKEN=api.github.com")
	}
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	value := strings.TrimSpace(os.Getenv(variable))
	target, err := url.Parse(host)
	switch {
	case err != nil || target.Scheme != "https" && target.Scheme != "http" || target.Hostname() == "" ||
		target.User != nil || strings.Trim(target.RequestURI(), "/") != "" || strings.ContainsAny(host, "*,#"):
		return Secret{}, fmt.Errorf("--secret %s takes one host, with no path or wildcard: repeat the flag for another",
			variable)
	case value == "":
		return Secret{}, fmt.Errorf("--secret takes its value from the variable %s, which is not set", variable)
	case strings.Contains(host, value):
		return Secret{}, fmt.Errorf("--secret %s takes the host that may get the value, and not the value", variable)
	case len(value) < secrets.MinLength:
		return Secret{}, fmt.Errorf("%s has under %d characters, too few to keep out of replies",
			variable, secrets.MinLength)
	case strings.ContainsFunc(value, unicode.IsControl):
		return Secret{}, fmt.Errorf("%s holds a line break or the like, which no header can carry", variable)
	}
	placeholder := PlaceholderFor(variable)
	return Secret{
		Variable: variable, Host: strings.ToLower(target.Host), Placeholder: placeholder,
		value: value, name: target.Hostname(), port: target.Port(), plain: target.Scheme == "http",
		field: regexp.MustCompile(credentialField + placeholder + `("|&|$)`),
	}, nil
}

// PlaceholderFor returns what an agent gets in place of a secret. All have
// one length, so that none begins with another.
func PlaceholderFor(variable string) string {
	sum := sha256.Sum256([]byte(variable))
	return fmt.Sprintf("%s-%x", Placeholder, sum[:8])
}

const (
	credentialName = `(?i:[\w.-]*(?:key|token|secret|password|auth|credential)[\w.-]*)`
	// credentialField matches a member of JSON, or a form's field, up to its value.
	credentialField = `("` + credentialName + `"\s*:\s*"|(?:^|&)` + credentialName + `=)`
)

// Value returns the secret itself, for [Config].Keys.
func (s Secret) Value() string { return s.value }

// String keeps the value out of anything that is printed.
func (s Secret) String() string { return s.Variable + "=" + s.Host }

// goesTo reports whether the value may be sent to a URL, at the address that the gate checked.
func (s Secret) goesTo(target *url.URL, address netip.Addr) bool {
	secure := target.Scheme == "https" || target.Scheme == "wss"
	port := cmp.Or(target.Port(), "80")
	if secure {
		port = cmp.Or(target.Port(), "443")
	}
	if literal, ok := policy.ParseIP(target.Hostname()); ok {
		address = literal
	}
	return sameHost(target.Hostname(), s.name) && (s.port == "" || s.port == port) &&
		(secure || s.plain || address.IsLoopback())
}

// withSecrets returns a decided request with the values of its host's secrets in
// place of their placeholders. In a body, only a field that is named as a
// credential gets one: text that a host publishes, such as a comment, must not.
func (x *exchange) withSecrets(request policy.Request) policy.Request {
	header := http.Header(request.Header).Clone()
	request.Header = header
	target, err := url.Parse(request.URL)
	if err != nil {
		return request
	}
	var encoded []string
	for _, s := range x.config.Secrets {
		if !s.goesTo(target, request.Address) {
			continue
		}
		x.credited = true
		header.Del("Range") // it could fetch an echo in parts
		for _, values := range header {
			for i, value := range values {
				values[i] = strings.ReplaceAll(value, s.Placeholder, s.value)
				if credentials, changed := s.inBasic(value); changed {
					values[i] = "Basic " + credentials
					encoded = append(encoded, strings.TrimRight(credentials, "="))
				}
			}
		}
		path, query, hasQuery := strings.Cut(request.URL, "?")
		request.URL = strings.ReplaceAll(path, s.Placeholder, url.PathEscape(s.value))
		if hasQuery {
			request.URL += "?" + strings.ReplaceAll(query, s.Placeholder, url.QueryEscape(s.value))
		}
		request.Body = s.inBody(request.Body)
		encoded = append(encoded, url.PathEscape(s.value), s.inJSON())
	}
	x.encodedSecrets = secrets.NewKeys(encoded...)
	return request
}

// inBasic puts the value into the credentials of HTTP's Basic scheme, as git and curl -u send them.
func (s Secret) inBasic(field string) (credentials string, changed bool) {
	scheme, encoded, _ := strings.Cut(field, " ")
	plain, err := base64.StdEncoding.DecodeString(encoded)
	if !strings.EqualFold(scheme, "Basic") || err != nil || !strings.Contains(string(plain), s.Placeholder) {
		return "", false
	}
	return base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(string(plain), s.Placeholder, s.value))), true
}

func (s Secret) inJSON() string {
	quoted := marshal(s.value)
	return string(quoted[1 : len(quoted)-1])
}

func (s Secret) inBody(body []byte) []byte {
	if !bytes.Contains(body, []byte(s.Placeholder)) {
		return body
	}
	return s.field.ReplaceAllFunc(body, func(field []byte) []byte {
		value := url.QueryEscape(s.value)
		if field[0] == '"' {
			value = s.inJSON()
		}
		return bytes.Replace(field, []byte(s.Placeholder), []byte(value), 1)
	})
}
