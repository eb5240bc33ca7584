package console

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	// Lifetime is how long a sign-in link waits to be used, and how long its session then lasts.
	Lifetime = 2 * time.Hour
	// askInterval keeps a stranger from flooding the terminal with links.
	askInterval = 5 * time.Second
)

// Scripts and styles come from the console's own files alone, and no script
// can turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// ErrNotLoopback refuses to serve the console at an address that other machines can reach.
var ErrNotLoopback = errors.New("the console is served on loopback only")

// A Guard decides who may use the console. It is safe for concurrent use.
//
// Loopback is not a boundary: other users of the machine can connect, and any
// web page can make a browser send requests there. So the console also wants a
// session, its own name in Host, its own Origin and a token from its own page.
type Guard struct {
	now    func() time.Time
	base   *url.URL
	cookie string
	guest  Session

	mu       sync.Mutex
	links    map[digest]time.Time // when each expires
	sessions map[digest]Session
	asked    time.Time
}

// Secrets are looked up by digest, so that a lookup's timing says nothing of them.
type digest = [sha256.Size]byte

func tokenDigest(secret string) digest { return sha256.Sum256([]byte(secret)) }

// A Session is one browser's sign-in. A browser that has not signed in has one too, for its forms.
type Session struct {
	SignedIn bool
	CSRF     string
	Expires  time.Time
	// user signed in. A browser sends its cookies to every port of a host, so
	// another user's server can get this session's.
	user int64
}

const unknownUser = -1

// userOf returns the user of this machine whose process sent a request, where the system can tell.
func userOf(r *http.Request) int64 {
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	server, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !ok {
		return unknownUser
	}
	return socketOwner(client, netip.AddrPortFrom(server.AddrPort().Addr().Unmap(), server.AddrPort().Port()))
}

// newGuard returns the guard of a console at a URL such as http://127.0.0.1:8080.
func newGuard(address string, now func() time.Time) (*Guard, error) {
	base, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	if !loopback(base.Hostname()) && base.Hostname() != "localhost" {
		return nil, fmt.Errorf("%w, and %s is not that", ErrNotLoopback, base.Host)
	}
	return &Guard{
		now: now, base: base, guest: Session{CSRF: rand.Text()},
		// Browsers share cookies among a host's ports, and two consoles must not sign each other out.
		cookie: "hoplog-" + base.Port(),
		links:  map[digest]time.Time{}, sessions: map[digest]Session{},
	}, nil
}

func loopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}

// Admit sets the headers of every answer, and refuses a request from another
// machine, through a proxy or under another name, which is what DNS rebinding sends.
func (g *Guard) Admit(w http.ResponseWriter, r *http.Request) error {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer a form's Origin is null
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")

	if peer, _, _ := net.SplitHostPort(r.RemoteAddr); !loopback(peer) || r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For") != "" {
		return ErrNotLoopback
	}
	named := url.URL{Host: strings.ToLower(r.Host)}
	name, port := named.Hostname(), named.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[g.base.Scheme]
	}
	if name != g.base.Hostname() && name != "localhost" || port != g.base.Port() {
		return fmt.Errorf("the console answers only at %s", g.base)
	}
	return nil
}

// CheckOrigin refuses a change that another site's page sent. Call it before reading the body.
func (g *Guard) CheckOrigin(r *http.Request) error {
	if r.Header.Get("Origin") != g.base.Scheme+"://"+r.Host {
		return errors.New("the request did not come from the console's own page")
	}
	return nil
}

// CheckToken refuses a change that lacks the token of the session's own pages.
func (s Session) CheckToken(token string) error {
	if subtle.ConstantTimeCompare([]byte(token), []byte(s.CSRF)) != 1 {
		return errors.New("the form is out of date: go back, reload the page and try again")
	}
	return nil
}

// NewLink returns a link that signs one browser in.
func (g *Guard) NewLink() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, secret := g.now(), rand.Text()
	maps.DeleteFunc(g.links, func(_ digest, expires time.Time) bool { return !now.Before(expires) })
	g.links[tokenDigest(secret)] = now.Add(Lifetime)
	return g.base.String() + "/signin?token=" + secret
}

// MayAsk reports whether a browser may have another link printed now.
func (g *Guard) MayAsk() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.now().Sub(g.asked) < askInterval {
		return false
	}
	g.asked = g.now()
	return true
}

// SignIn uses up the token of a link, and starts a session if it was good.
func (g *Guard) SignIn(w http.ResponseWriter, r *http.Request) (Session, bool) {
	token := r.URL.Query().Get("token")
	g.mu.Lock()
	defer g.mu.Unlock()
	now, expires := g.now(), g.links[tokenDigest(token)]
	delete(g.links, tokenDigest(token))
	if !now.Before(expires) {
		return g.guest, false
	}
	maps.DeleteFunc(g.sessions, func(_ digest, s Session) bool { return !now.Before(s.Expires) })
	secret := rand.Text()
	g.sessions[tokenDigest(secret)] = Session{true, rand.Text(), now.Add(Lifetime), userOf(r)}
	g.setCookie(w, secret, int(Lifetime.Seconds()))
	return g.sessions[tokenDigest(secret)], true
}

// SignOut ends the request's session.
func (g *Guard) SignOut(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, cookie := range r.CookiesNamed(g.cookie) {
		delete(g.sessions, tokenDigest(cookie.Value))
	}
	g.setCookie(w, "", -1)
}

func (g *Guard) setCookie(w http.ResponseWriter, value string, age int) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookie, Value: value, Path: "/", MaxAge: age,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: g.base.Scheme == "https",
	})
}

// Session returns the request's session.
func (g *Guard) Session(r *http.Request) Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, cookie := range r.CookiesNamed(g.cookie) {
		if s := g.sessions[tokenDigest(cookie.Value)]; g.now().Before(s.Expires) && s.user == userOf(r) {
			return s
		}
	}
	return g.guest
}
