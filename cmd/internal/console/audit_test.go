package console

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/cmd/internal/view"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/witness"
)

func numbered(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(`{"n": "event-%d."}`, i)
	}
	return texts
}

func TestRunsListSearchesAndCountsAttempts(t *testing.T) {
	g := newRig(t)
	g.get("/").has("No runs yet")
	first, other := g.events("Nightly check", "{}"), g.events("weekly")
	g.get("/").has("1 of 1").lacks("2 of 2</a>")
	second := g.events("Nightly check")
	g.get("/?q=NIGHTLY+sealed").has(first, second, "1 of 2</a>", "2 of 2</a>").lacks(other)
	g.get("/?q=" + other[:6]).has(other).lacks(first)
	g.get("/?subject=weekly&kind=events&state=sealed").has(other).lacks(first)
	for _, query := range []string{"state=FAILED", "kind=agent", "subject=week", "page=99999999999999999999"} {
		g.get("/?" + query).is(200).has("No run matches")
	}

	run := must(g.Recorder.Resume(g.Context(), must(record.ParseRunID(first))))
	if err := run.ReleaseAs(g.Context(), g.key); err != nil {
		t.Fatal(err)
	}
	run.Close()
	g.get("/?state=RELEASED").has(first).lacks(second)
	os.RemoveAll(filepath.Join(g.Recorder.Home.RunsDir(), second))
	g.get("/").lacks(second, "1 of 2</a>")
	g.get("/audit/" + second).is(404)
}

func TestLogPage(t *testing.T) {
	g := newRig(t)
	g.events("one", "{}")
	g.get("/log").has(`id="size">5<`, " ago", "Nobody watches this log")
	if got := g.get("/log/trust.policy").body; got != string(g.Recorder.Trust.Text()) {
		t.Errorf("the trust file is %q", got)
	}
}

func TestLogPageShowsEachWitness(t *testing.T) {
	t.Parallel()
	g := &rig{TB: t, home: t.TempDir()}
	own := must(home.Open(g.home))
	logKey := must(own.Key(home.Log)).VKey()
	near, away := must(witness.ParseKey(must(witness.GenerateKey("localhost/near", false)))), must(witness.ParseKey(must(witness.GenerateKey("example.org/away", false))))
	state := t.TempDir()
	must(0, witness.Create(state))
	w := must(witness.Open(witness.Config{Keys: []*witness.Key{near}, Logs: []string{logKey}, Dir: state}))
	defer w.Close()
	web := httptest.NewServer(w)
	defer web.Close()
	pins := fmt.Sprintf("log %s\nwitness near %s %s\nwitness away %s\ngroup either 1 near away\nquorum either\n", logKey, near.VKey(), web.URL, away.VKey())
	os.WriteFile(own.TrustFile(), []byte(pins), 0o600)
	g.boot(sandboxtest.Plain(t))
	defer g.halt()
	g.events("one")
	page := g.get("/log").has("<dd>Met</dd>", "by the witnesses").words()
	for _, want := range []string{"cosigned beside the log, not independent", "example.org/away missing"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q: %s", want, page)
		}
	}
	web.Close()
	g.await("/log", "Runs are blocked").has(">away<", "<dd>Not met</dd>")
}

func TestTimelinePagesWithoutVerifyingAgain(t *testing.T) {
	g := newRig(t)
	base := "/audit/" + g.events("long", numbered(120)...)
	g.get(base).has("<h2>VALID</h2>", "Is every hop in the log?", "--expect-head")
	// With the copy of the bundle gone, only the index can answer.
	if err := os.Remove(g.cache.list(false)[0].path()); err != nil {
		t.Fatal(err)
	}
	g.get(base+"/timeline").has("event-0.", "event-46.", "1–50 of 124").lacks("event-47.")
	g.get(base+"/timeline?page=3").has("event-97.", "event-119.", "101–124 of 124").lacks("event-96.")
	g.get(base+"/timeline?kind=event&page=2").has("event-50.", "event-99.", "51–100 of 120").lacks("event-49.")
	g.get(base + "/timeline?hop=+1,03").has(`id="hop-103"`)
	g.get(base + "/timeline/103").has("event-100.")
	for _, hop := range []string{"124", "-1", "x"} {
		g.get(base + "/timeline/" + hop).is(404).has("from 0 to 123")
	}
}

func TestHostileTextStaysText(t *testing.T) {
	g := newRig(t)
	const hostile = "<script>alert(1)</script>\u202e\u200b"
	run := g.events(hostile, "\""+hostile+"\"", "<html>"+strings.Repeat(hostile, 20_000))
	base := "/audit/" + run
	for _, path := range []string{
		"/", "/?subject=%3Cscript%3Ealert%E2%80%AE", base, base + "/timeline", base + "/timeline/3", base + "/timeline/4",
		base + "/report", base + "/compare?with=" + run, base + "/graph",
	} {
		page := g.get(path).is(200).has("&lt;script&gt;alert").lacks("<script>alert", "\u202e", "\u200b")
		page.has("<mark>U+202E</mark>")
	}
	// The second is a blob.
	for _, hop := range []string{"3", "4"} {
		got := g.get(base + "/timeline/" + hop + "/event").has(hostile)
		if got.Header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(got.Header.Get("Content-Disposition"), "attachment") {
			t.Errorf("content is served with %v", got.Header)
		}
	}

	var careless strings.Builder
	view.Render(&careless, template.Must(template.New("t").Parse("{{.}}")), "t", "a\u202eb")
	if careless.String() != `a\u202eb` {
		t.Errorf("a template that does not mark its text gives %q", careless.String())
	}
}

func TestUploadedBundles(t *testing.T) {
	g := newRig(t)
	elsewhere := newRigOn(t, g.Engine)
	theirs := elsewhere.get("/audit/" + elsewhere.events("theirs", "{}") + "/bundle").body
	pins := string(elsewhere.Recorder.Trust.Text())

	unpinned := g.upload("/audit", "bundle:../a b.hoplog", theirs).has("<h2>UNVERIFIED</h2>", "a_b.hoplog")
	g.get(unpinned.path() + "/timeline").has("only its claim")
	g.post(unpinned.path()+"/tamper", "kind", "edit").is(409)
	g.upload("/audit", "bundle:b", theirs, "trust:t", "\ufeff"+strings.ReplaceAll(pins, "\n", "\r\n")).has("<h2>VALID</h2>")
	g.upload("/audit", "bundle:b", theirs, "trust:t", string(g.Recorder.Trust.Text())).has("<h2>INVALID</h2>")
	g.upload("/audit", "bundle:b", theirs, "trust:t", "nonsense").is(400).has("t:1")
	g.upload("/audit", "withheld", "on").is(400).has("No bundle")
	for _, broken := range []string{"", "not a zip", theirs[:len(theirs)/2]} {
		path := g.upload("/audit", "bundle:b", broken).has("<h2>INVALID</h2>").path()
		for _, tab := range []string{"/timeline", "/graph", "/artifacts", "/compare", "/tamper", "/report"} {
			g.get(path + tab).is(200)
		}
	}
	for range cacheSize {
		g.upload("/audit", "bundle:b", "x")
	}
	g.get(unpinned.path()).is(404).has("no longer here")
	if left := must(filepath.Glob(filepath.Join(g.cache.dir, "*", "bundle"))); len(left) != cacheSize {
		t.Errorf("%d bundles are on disk", len(left))
	}
}

func TestTamperingIsRejectedAndTouchesOnlyACopy(t *testing.T) {
	g := newRig(t)
	base := "/audit/" + g.events("subject", numbered(4)...)
	before := g.get(base + "/bundle").body
	page := g.post(base+"/tamper", "kind", "all").has("Edited the content", "Dropped hop", "Swapped hops", "Cut off every hop", "nothing of the kind")
	if rejected := strings.Count(page.body, ">INVALID<") + strings.Count(page.body, ">INCOMPLETE<"); rejected != 4 {
		t.Errorf("%d copies were rejected: %s", rejected, page.words())
	}
	if g.get(base+"/bundle").body != before {
		t.Error("the stored bundle changed")
	}
	g.post(base+"/tamper", "kind", "../x").is(400)
}

func TestReportStandsAlone(t *testing.T) {
	g := newRig(t)
	run := g.events("subject", numbered(3)...)
	bundle, path := g.get("/audit/"+run+"/bundle"), filepath.Join(t.TempDir(), "run $(x).hoplog")
	os.WriteFile(path, []byte(bundle.body), 0o600)
	var out bytes.Buffer
	if r := must(WriteReport(&out, path, report.Options{Trust: g.Recorder.Trust})); r.Verdict != verifier.Valid {
		t.Fatal(r.Why)
	}
	page := reply{t, bundle.Response, out.String()}
	page.has("hoplog verify run___x_.hoplog --trust", "--run-id "+run, fmt.Sprintf("%x", sha256.Sum256([]byte(bundle.body))), "event-2.")
	page.lacks("<script", "<link", "src=", "href=\"")
	style := sha256.Sum256([]byte(page.find(`(?s)<style>(.*)</style>`)))
	if policy := page.find(`Policy" content="([^"]*)"`); !strings.Contains(policy, base64.StdEncoding.EncodeToString(style[:])) {
		t.Errorf("%s would block the page's own style", policy)
	}
}

func TestAKilledConsolesCopiesAreRemoved(t *testing.T) {
	parent := t.TempDir()
	live, killed := must(newBundleCache(parent)), must(newBundleCache(parent))
	defer live.lock.Close()
	killed.lock.Close()
	defer must(newBundleCache(parent)).lock.Close()
	if _, err := os.Stat(killed.dir); err == nil {
		t.Error("the folder is still there")
	}
	if _, err := os.Stat(live.dir); err != nil {
		t.Error(err)
	}
}

func TestAKilledRunIsShownAsInterrupted(t *testing.T) {
	g := newRig(t)
	run := must(g.Recorder.Open(t.Context(), "killed"))
	must(0, run.Freeze(t.Context(), rules.Events1))
	must(0, run.Start())
	g.get("/").lacks("INTERRUPTED")
	must(0, run.Close())
	g.get("/").has("INTERRUPTED")
	g.get("/audit/" + run.Run().String()).has("This run was interrupted")
}
