package console

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"html"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier/rules"
)

func TestMain(m *testing.M) {
	guest.Main(evaluation.Workloads, agent.Workloads, samples.Workloads, adversary.Workloads)
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A rig is a console on loopback with a home of its own, and a client that has signed in.
type rig struct {
	testing.TB
	*Console
	*client
	home    string
	web     *httptest.Server
	links   chan string
	elapsed atomic.Int64 // added to the clock
	// key stands for the one that a browser holds.
	key *record.Key
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newRigOn(t, sandboxtest.Plain(t))
}

func newRigOn(t testing.TB, engine *sandbox.Engine) *rig {
	g := &rig{TB: t, home: t.TempDir(), links: make(chan string, 8), key: newKey()}
	g.boot(engine)
	t.Cleanup(g.halt)
	return g
}

func newKey() *record.Key { return must(record.ParseKey(must(record.GenerateKey("browser")))) }

func (g *rig) boot(engine *sandbox.Engine) {
	recorder := must(runner.Connect(g.Context(), runner.Config{Home: g.home}))
	g.web = httptest.NewUnstartedServer(nil)
	g.Console = must(New(Config{
		URL: "http://" + g.web.Listener.Addr().String(), Recorder: recorder, Engine: engine,
		Control: must(api.New(api.Config{Recorder: recorder, Engine: engine})),
		Link:    func(link string) { g.links <- link },
		now:     func() time.Time { return time.Now().Add(time.Duration(g.elapsed.Load())) },
	}))
	g.web.Config.Handler = g.Console
	g.web.Start()
	g.client = g.stranger()
	g.signIn(g.SignInLink())
}

func (g *rig) halt() {
	g.web.Close()
	if err := errors.Join(g.Console.Close(), g.Control.Close(), g.Recorder.Close()); err != nil {
		g.Error(err)
	}
}

// events records a run of one person's, with a hop for each text.
func (g *rig) events(subject string, texts ...string) string {
	job := runner.Job{Subject: subject, Rules: rules.Events1}
	return must(g.Recorder.Record(g.Context(), job, func(_ context.Context, run *runner.Run) error {
		for _, text := range texts {
			content := []journal.Content{journal.Bytes(rules.KindEvent, []byte(text))}
			if _, err := run.Add(journal.Hop{From: "source", To: "recorder", Kind: rules.KindEvent, Content: content}); err != nil {
				return err
			}
		}
		return nil
	})).Run.String()
}

// A client is a browser without scripts.
type client struct {
	t    testing.TB
	base string
	http *http.Client
	csrf string
}

func (g *rig) stranger() *client {
	return &client{t: g.TB, base: g.web.URL, http: &http.Client{Jar: must(cookiejar.New(nil))}}
}

func (c *client) signIn(link string) {
	c.csrf = c.get(strings.TrimPrefix(link, c.base)).has("Sign out").field("csrf")
}

type reply struct {
	t testing.TB
	*http.Response
	body string
}

func (c *client) do(r *http.Request) reply {
	c.t.Helper()
	answer := must(c.http.Do(r))
	defer answer.Body.Close()
	got := reply{c.t, answer, string(must(io.ReadAll(answer.Body)))}
	// Every answer of every test is searched for a role's token.
	if token := regexp.MustCompile(`hoplog_[a-z]+_[0-9a-f]{32}_`).FindString(got.body); token != "" {
		c.t.Errorf("%s holds a token: %s", r.URL, token)
	}
	return got
}

// get waits out a verification, as the page's script does.
func (c *client) get(path string) reply {
	c.t.Helper()
	for {
		if got := c.do(must(http.NewRequest(http.MethodGet, c.base+path, nil))); !strings.Contains(got.body, "Verifying the bundle") {
			return got
		}
	}
}

// await reloads a page until it holds a text.
func (c *client) await(path, text string) reply {
	c.t.Helper()
	for {
		got := c.get(path)
		if strings.Contains(got.body, text) {
			return got
		} else if !strings.Contains(got.body, `id="live"`) {
			got.has(text)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *client) request(path string, fields ...string) *http.Request {
	form := url.Values{"csrf": {c.csrf}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	r := must(http.NewRequest(http.MethodPost, c.base+path, strings.NewReader(form.Encode())))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Origin", c.base)
	return r
}

func (c *client) post(path string, fields ...string) reply {
	c.t.Helper()
	return c.do(c.request(path, fields...))
}

// upload sends pairs of a name and a value. A name such as "pack:a.csv" is a file's.
func (c *client) upload(path string, fields ...string) reply {
	c.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	form.WriteField("csrf", c.csrf)
	for i := 0; i < len(fields); i += 2 {
		if name, file, ok := strings.Cut(fields[i], ":"); ok {
			io.WriteString(must(form.CreateFormFile(name, file)), fields[i+1])
		} else {
			form.WriteField(name, fields[i+1])
		}
	}
	form.Close()
	r := must(http.NewRequest(http.MethodPost, c.base+path, &body))
	r.Header.Set("Content-Type", form.FormDataContentType())
	r.Header.Set("Origin", c.base)
	got := c.do(r)
	if strings.Contains(got.body, "Verifying the bundle") {
		return c.get(got.path())
	}
	return got
}

func (r reply) path() string { return r.Request.URL.Path }

var tags = regexp.MustCompile(`<[^>]*>`)

func (r reply) words() string {
	_, main, _ := strings.Cut(r.body, "<main")
	return strings.Join(strings.Fields(tags.ReplaceAllString(main, " ")), " ")
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Fatalf("%s %s: status %d, want %d: %s", r.Request.Method, r.Request.URL, r.StatusCode, status, r.words())
	}
	return r
}

func (r reply) has(texts ...string) reply {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.t.Fatalf("%s (%d) lacks %q: %s", r.Request.URL, r.StatusCode, text, r.words())
		}
	}
	return r
}

func (r reply) lacks(texts ...string) reply {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.body, text) {
			r.t.Fatalf("%s holds %q: %s", r.Request.URL, text, r.words())
		}
	}
	return r
}

// find returns the first group of a pattern, as a browser would read it.
func (r reply) find(pattern string) string {
	r.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.body)
	if match == nil {
		r.t.Fatalf("%s has no %s: %s", r.Request.URL, pattern, r.words())
	}
	return html.UnescapeString(match[1])
}

func (r reply) field(name string) string {
	r.t.Helper()
	return r.find(`name="` + name + `" value="([^"]*)"`)
}

func sign(key *record.Key, message string) string {
	return base64.StdEncoding.EncodeToString(must(key.Sign([]byte(message))))
}
