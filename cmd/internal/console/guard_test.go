package console

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// everyRoute visits each route that any file has registered, so that none can be added unguarded.
func everyRoute(visit func(method, path string)) {
	for _, pattern := range slices.Sorted(maps.Keys(routes)) {
		method, path, _ := strings.Cut(strings.Replace(pattern, "{$}", "", 1), " ")
		visit(method, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(path, "x"))
	}
}

func TestEveryRouteNeedsASession(t *testing.T) {
	g := newRig(t)
	g.events("private-subject")
	stranger := g.stranger()
	stranger.csrf = stranger.get("/").is(200).has("Sign in with a link", "hoplog serve").lacks("private-subject").field("csrf")
	everyRoute(func(method, path string) {
		r := stranger.request(path)
		if r.Method = method; path != "/" {
			stranger.do(r).is(403).has("Sign in with a link")
		}
	})
}

func TestLinkWorksOnceWithinTwoHours(t *testing.T) {
	g := newRig(t)
	open := func(link string) reply { return g.stranger().get(strings.TrimPrefix(link, g.base)) }
	first, second, third := g.SignInLink(), g.SignInLink(), g.SignInLink()
	signedIn := open(first).has("Sign out")
	if cookie := signedIn.Cookies()[0]; !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is %v", cookie)
	}
	open(first).is(403).has("has been used")
	open(g.base + "/signin").is(403)
	g.elapsed.Store(int64(119 * time.Minute))
	open(second).has("Sign out")
	g.get("/log").is(200)
	g.elapsed.Store(int64(2 * time.Hour))
	open(third).is(403)
	g.get("/log").is(403)
}

func TestAnotherLinkGoesOnlyToTheOwner(t *testing.T) {
	g := newRig(t)
	stranger := g.stranger()
	stranger.post("/signin").is(403)
	stranger.csrf = stranger.get("/").field("csrf")
	asked := stranger.post("/signin").is(200)
	link := <-g.links
	asked.lacks(link[strings.Index(link, "=")+1:])
	g.elapsed.Store(int64(-time.Hour)) // however slow this machine, no time has passed
	stranger.post("/signin").is(429)
	if len(g.links) != 0 {
		t.Error("a refused request printed a link")
	}
	stranger.signIn(link)
}

func TestSignOutEndsTheSessionOnTheServer(t *testing.T) {
	g := newRig(t)
	r := must(http.NewRequest("GET", g.base+"/log", nil))
	r.AddCookie(g.http.Jar.Cookies(r.URL)[0])
	g.stranger().do(r).is(200)
	g.post("/signout").has("Sign in with a link")
	g.stranger().do(r).is(403)
}

func TestHostIsCheckedOnEveryRoute(t *testing.T) {
	g := newRig(t)
	port := g.base[strings.LastIndex(g.base, ":"):]
	send := func(method, path, host string) reply {
		r := g.request(path)
		r.Method, r.Host = method, host
		r.Header.Set("Origin", "http://"+host)
		r.AddCookie(g.http.Jar.Cookies(r.URL)[0])
		return g.stranger().do(r)
	}
	check := func(method, path string) {
		for _, host := range []string{"rebound.example.com" + port, "localhost.example.com" + port, "127.0.0.1:1", "127.0.0.1"} {
			send(method, path, host).is(403).has("answers only at")
		}
	}
	everyRoute(check)
	check("GET", "/static/base.css")
	check("GET", strings.TrimPrefix(g.SignInLink(), g.base))
	send("GET", "/log", "localhost"+port).is(200)
}

func TestLoopbackOnly(t *testing.T) {
	g := newRig(t)
	for _, address := range []string{"http://0.0.0.0:80", "https://hoplog.example.com:7390", "http://192.0.2.1:80"} {
		if _, err := New(Config{URL: address, Recorder: g.Recorder}); !errors.Is(err, ErrNotLoopback) {
			t.Errorf("%s: %v", address, err)
		}
	}
	for peer, want := range map[string]int{"192.0.2.1:4000": 403, "127.0.0.1:4000": 200} {
		w, r := httptest.NewRecorder(), httptest.NewRequest("GET", g.base+"/", nil)
		r.RemoteAddr = peer
		if g.ServeHTTP(w, r); w.Code != want {
			t.Errorf("from %s: status %d", peer, w.Code)
		}
	}
	proxied := must(http.NewRequest("GET", g.base+"/", nil))
	proxied.Header.Set("X-Forwarded-For", "192.0.2.1")
	g.do(proxied).is(403)
}

func TestEveryChangeNeedsOriginAndToken(t *testing.T) {
	g := newRig(t)
	other := g.stranger()
	guestToken := other.get("/").field("csrf")
	other.signIn(g.SignInLink())
	everyRoute(func(method, path string) {
		if method == "GET" {
			return
		}
		for _, origin := range []string{"", "null", "http://example.com", "http://127.0.0.1:1", strings.Replace(g.base, "http", "https", 1)} {
			r := g.request(path)
			r.Header.Set("Origin", origin)
			g.do(r).is(403).has("own page")
		}
		for _, token := range []string{"", guestToken, other.csrf} {
			forged := *g.client
			forged.csrf = token
			forged.post(path).is(403).has("out of date")
			forged.upload(path, "bundle:b", "x").is(403).has("out of date")
		}
	})
}

func TestContentSecurityPolicy(t *testing.T) {
	g := newRig(t)
	for _, got := range []reply{g.get("/").is(200), g.get("/nowhere").is(404), g.get("/static/keys.js").is(200), g.stranger().get("/")} {
		policy := got.Header.Get("Content-Security-Policy")
		for _, want := range []string{"default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for"} {
			if !strings.Contains(policy, want) || strings.Contains(policy, "unsafe") || got.Header.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("%s: the headers are %v", got.path(), got.Header)
			}
		}
	}
	// The policy would block any of these, and the page would break unseen.
	blocked := regexp.MustCompile(`\sstyle=|\son[a-z]+=|<script>|(src|href)="(https?:)?//|url\(|@import|innerHTML`)
	for _, name := range must(fs.Glob(files, "*/*")) {
		if found := blocked.Find(must(files.ReadFile(name))); found != nil {
			t.Errorf("%s holds %s", name, found)
		}
	}
}

func TestUploadsHaveStatedLimits(t *testing.T) {
	g := newRig(t)
	g.get("/audit").has("1 GiB", "1 MiB")
	g.get("/evaluations").has("32 MiB", "1 MiB")
	over := strings.Repeat("#", 1<<20+1)
	g.upload("/audit", "bundle:b", "x", "trust:t", over).is(413).has("1 MiB")
	g.upload("/evaluations", "key", g.key.VKey(), "defence:d.yaml", over).is(413).has("1 MiB")
	g.upload("/audit", slices.Repeat([]string{"withheld", "on"}, maxParts+1)...).is(400).has("too many")
	g.post("/tasks", "task", over).is(400).has("1 MiB")

	// A body that says it is too large is refused unread.
	address := must(url.Parse(g.base))
	conn := must(net.Dial("tcp", address.Host))
	defer conn.Close()
	fmt.Fprintf(conn, "POST /audit HTTP/1.1\r\nHost: %s\r\nOrigin: %s\r\nCookie: %s\r\nContent-Length: %d\r\n"+
		"Content-Type: multipart/form-data; boundary=b\r\n\r\n"+
		"--b\r\nContent-Disposition: form-data; name=csrf\r\n\r\n%s\r\n--b--\r\n",
		address.Host, g.base, g.http.Jar.Cookies(address)[0], 2*maxBundle, g.csrf)
	if status := must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode; status != 413 {
		t.Errorf("status %d", status)
	}
	g.get("/audit").has("Nothing uploaded yet")
	g.get("/").has("No runs yet")
}
