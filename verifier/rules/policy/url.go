package policy

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
)

var ports = map[string]int{"http": 80, "ws": 80, "https": 443, "wss": 443}

// overrides lists the headers that make a server act on another method or path.
var overrides = []string{
	"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL", "X-Rewrite-URL",
}

// Target returns where a web request goes, without reading its body.
func Target(r *Request) (*Action, error) {
	a := &Action{Type: TypeHTTP, request: r, Method: r.Method, Address: r.Address}
	return a, a.locate()
}

// locate sets the parts of the action that come from its URL.
func (a *Action) locate() error {
	r := a.request
	u, err := url.Parse(r.URL)
	if err != nil || ports[u.Scheme] == 0 || u.Opaque != "" || u.Fragment != "" {
		return errors.New("the URL is not a whole http, https, ws or wss URL")
	}
	if u.User != nil {
		return errors.New("the URL holds credentials: send them in a header")
	}
	a.Scheme = u.Scheme
	a.query = u.RawQuery
	var ok bool
	a.Host, a.Port, ok = hostPort(u)
	if !ok {
		return errors.New("the URL's host or port is malformed")
	}
	literal, isLiteral := ParseIP(a.Host)
	if isLiteral && a.Address.IsValid() && literal != a.Address || a.Address.Is4In6() || a.Address.Zone() != "" {
		return errors.New("the address is not the URL's")
	}
	for _, value := range HeaderValues(r.Header, "Host") {
		if host, port, _ := hostPort(&url.URL{Scheme: u.Scheme, Host: value}); host != a.Host || port != a.Port {
			return errors.New("the Host header names another host than the URL")
		}
	}
	for _, name := range overrides {
		if HeaderValues(r.Header, name) != nil {
			return fmt.Errorf("the header %s would change the request after it is judged", name)
		}
	}
	// Servers differ on backslashes, on ";" and on when they decode.
	slashed := strings.ReplaceAll(u.Path, `\`, "/")
	for segment := range strings.SplitSeq(slashed, "/") {
		segment, _, _ = strings.Cut(strings.ReplaceAll(text.Lower(segment), "%2e", "."), ";")
		if segment == "." || segment == ".." || strings.Contains(segment, "\x00") {
			return errors.New("the path has a . or .. segment, or a zero byte")
		}
	}
	a.Path = path.Clean("/" + slashed)
	return nil
}

func hostPort(u *url.URL) (string, int, bool) {
	host, ok := canonicalHost(u.Hostname())
	if u.Port() == "" {
		return host, ports[u.Scheme], ok
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return host, int(port), ok && err == nil && port > 0
}

// Authority returns the host, with the port unless that is the scheme's own.
func (a *Action) Authority() string {
	host := a.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if a.Port == ports[a.Scheme] {
		return host
	}
	return host + ":" + strconv.Itoa(a.Port)
}

// Under reports whether the action goes to the base URL or below it.
func (a *Action) Under(base string) bool {
	b, err := Target(&Request{URL: base})
	return err == nil && a.Scheme == b.Scheme && a.Host == b.Host && a.Port == b.Port &&
		strings.HasPrefix(a.Path+"/", strings.TrimSuffix(b.Path, "/")+"/")
}
