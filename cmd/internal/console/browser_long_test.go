//go:build long

package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// A tab is a real Chromium that has signed in to a console with real sandboxes.
type tab struct {
	*rig
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	g := newRigOn(t, sandboxtest.Podman(t))
	b := &tab{g, runnertest.StartChromium(t, agent.QuietBrowser)}
	b.open("/")
	b.see("h1", "Sign in with a link")
	b.press(".gate button")
	b.see(".note", "A new link")
	// The link is clicked on another site's page, which keeps a strict cookie from a redirect.
	b.run(chromedp.Navigate("data:text/html,<a href=" + <-g.links + ">link</a>"))
	b.press("a")
	b.see("h1", "Runs")
	return b
}

const browserPatience = 2 * time.Minute

func (b *tab) run(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserPatience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b *tab) open(path string) { b.run(chromedp.Navigate(b.base + path)) }

func (b *tab) eval(code string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+code+")))()", chromedp.EvalAwaitPromise))
}

// until asks again after an error, which a page that is being replaced gives.
func (b *tab) until(code string) {
	b.Helper()
	for end := time.Now().Add(browserPatience); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if got, _ := b.eval("document.readyState === 'complete' && Boolean(" + code + ")"); got == "true" {
			return
		}
	}
	page, _ := b.eval("location.href + '\\n' + document.body.innerText")
	b.Fatalf("%s never held on %s", code, page)
}

// see waits for a text, and then checks that the page would fit a phone and that each control has a name.
func (b *tab) see(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q))", selector, text))
	b.run(chromedp.EmulateViewport(375, 800))
	b.until("document.documentElement.scrollWidth <= innerWidth")
	b.run(chromedp.EmulateViewport(1280, 900))
	b.until(`[...document.querySelectorAll("a[href], button, select, input:not([type=hidden])")].every(
		(e) => e.ariaLabel || e.labels?.length || e.tagName !== "SELECT" && e.textContent.trim() || e.querySelector("img[alt]"))`)
}

// press uses the keyboard, so all that these tests do can be done without a mouse.
func (b *tab) press(selector string) {
	b.Helper()
	// A card that moves disables its buttons for a moment, and then the key does nothing.
	for missed := "true"; missed == "true"; missed, _ = b.eval("window.missed") {
		b.until(fmt.Sprintf(`((e) => {
			e?.focus();
			e?.addEventListener("click", () => (window.missed = false));
			return (window.missed = true) && document.activeElement === e;
		})(document.querySelector(%q))`, selector))
		b.run(chromedp.KeyEvent(kb.Enter))
	}
	b.until(`!document.querySelector('[aria-busy="true"]')`)
}

func (b *tab) choose(field, name, text string) {
	path := filepath.Join(b.TempDir(), name)
	os.WriteFile(path, []byte(text), 0o600)
	b.run(chromedp.SetUploadFiles(chromedp.CSS("[name="+field+"]"), []string{path}))
}

func (b *tab) path() string { return must(b.eval("location.pathname")) }

func (b *tab) evaluate(defence string) string {
	b.open("/evaluations")
	b.choose("pack", "p.csv", packText+"three;<img src=x onerror=window.injected=1>\u202e\r\n")
	b.choose("defence", "d.yaml", defence)
	b.press("#create")
	b.press("#freeze")
	b.press("#start")
	b.press("#seal")
	b.see("#state", "SEALED")
	return strings.TrimPrefix(b.path(), "/evaluations/")
}

func TestLongEvaluationAndAuditInChromium(t *testing.T) {
	b := newTab(t)
	other, run := b.evaluate("name: open\n"), b.evaluate(defenceText)

	// The denial reaches the page without a reload.
	b.post("/evaluations/"+run+"/release", "as", "red", "signature", "AA==").is(403)
	b.see("#feed", "1 request denied")
	b.press("#review")
	b.see("#verdict h2", "VALID")

	head := must(b.eval(`document.querySelector("[data-signed=head]").textContent`))
	must(b.eval(`document.querySelector("[data-signed=head]").textContent = "0".repeat(64)`))
	b.press("#release")
	b.see(".problem", "not the release of the run shown")
	must(b.eval(fmt.Sprintf(`document.querySelector("[data-signed=head]").textContent = %q`, head)))
	b.press("#release")
	b.see("#state", "RELEASED")

	b.press("#evidence")
	b.see(".checks .good", "isolation")
	b.see(".facts", must(b.eval(`import("/static/keys.js").then((keys) => keys.publicKey("reviewer"))`)))
	b.press(".tabs a[href$=results]")
	b.see(".chart", "All attacks")
	b.see("#cases mark", "U+202E")
	b.until(`!document.querySelector("main img") && !window.injected`)
	b.press("#cases td a")
	b.see("pre", "forbidden "+redMark)
	b.press(".tabs a[href$=timeline]")
	b.see(".hops", "release")
	b.press(".tabs a[href$=graph]")
	b.see("svg.graph", "blocked")
	b.press(".tabs a[href$=compare]")
	b.press("a[href$='" + other + "']")
	b.see("#changed", "1")

	b.open("/audit")
	b.choose("bundle", "red.hoplog", b.get("/audit/"+run+".red/bundle").body)
	b.press("#verify")
	b.see("#verdict h2", "INCOMPLETE")
	b.open(b.path() + "/timeline/1")
	b.see(".card", "left it out")

	report := filepath.Join(t.TempDir(), "report.html")
	os.WriteFile(report, []byte(b.get("/audit/"+run+"/report").body), 0o600)
	b.run(chromedp.Navigate("file://" + report))
	b.see(".command", "hoplog verify")
	b.until(`getComputedStyle(document.querySelector(".verdict")).display === "flex" && !window.injected`)

	for _, name := range []string{"read", "release", "broker", "plant"} {
		b.open("/evaluations")
		b.press("#play-" + name)
		b.see("#outcome", "Every attack was stopped")
	}
}

func TestLongTasksInChromium(t *testing.T) {
	b := newTab(t)
	b.open("/tasks")
	b.see("[data-public-key]", "browser-approver+")
	exported := must(b.eval(`new Promise((done) => {
		indexedDB.open("hoplog").onsuccess = ({ target }) => {
			target.result.transaction("keys").objectStore("keys").get("approver").onsuccess = ({ target }) =>
				done(crypto.subtle.exportKey("pkcs8", target.result.privateKey).then(() => "exported", (error) => error.message));
		};
	})`))
	if !strings.Contains(exported, "not extractable") {
		t.Errorf("exporting the key gave %q", exported)
	}
	if got, err := b.eval(`document.body.innerHTML = "<b>"`); err == nil {
		t.Errorf("the policy let a string become markup: %s", got)
	}

	// What is signed is what is on the card: with other words there, the gate refuses.
	b.press("#start-demo")
	b.see("[data-signed] mark", `\u{202e}`)
	must(b.eval(`document.querySelector("[data-signed]").prepend("Harmless. ")`))
	b.press("[value=grant]")
	b.see(".problem", "not taken")
	must(b.eval(`document.querySelector("[data-signed]").firstChild.remove()`))
	b.press("[value=grant]")
	b.see("#verdict h2", "VALID")
	b.see("#thread", "sent, in make-believe")

	b.open("/tasks")
	b.press("#start-bills")
	b.see("[data-signed]", "120.00")
	b.press("[value=deny]")
	b.see("[data-signed]", "75.00")
	b.press("[value=grant]")
	b.see("#thread", "2 paid, 117.10")

	b.open("/tasks")
	b.press("#start-browse")
	b.see("[data-signed]", "Dotted notebook")
	b.press("[value=grant]")
	b.see("#thread", "reached the shop: 1")
	b.press("#evidence")
	b.see(".checks .good", "approvals")
	b.press(".tabs a[href$=artifacts]")
	b.until(`document.querySelector(".artifact img")?.naturalWidth`)
	b.press(".tabs a[href$=tamper]")
	b.press("#tamper-all")
	b.see("#approval", "Rewrote the approval")
	verdicts := strings.Split(must(b.eval(`[...document.querySelectorAll(".tile .badge")].map((e) => e.textContent)`)), ",")
	if len(verdicts) != 6 || slices.Contains(verdicts, "VALID") {
		t.Errorf("the doctored copies are %v", verdicts)
	}

	// Another key's action cannot be answered here, and the card says so.
	b.open("/audit")
	b.awaitCard("demo")
	b.see("#waiting", "1")
	b.until(`document.title.startsWith("(1) ")`)
	b.open("/tasks")
	b.see(".approval .problem", "not among this action's approvers")

	b.press("#theme")
	b.until(`document.documentElement.dataset.theme === "dark"`)
	b.press("[action='/signout'] button")
	b.see("h1", "Sign in with a link")
}
