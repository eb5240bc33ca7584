//go:build long && !js

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
)

const vectorFolder = "../../verifier/testdata/vectors"

// driver fills in the form as a reader would, and reads the verdict off the page.
const driver = `
window.fileOf = (name, base64) => new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name);
window.transfer = (files) => files.reduce((t, file) => (t.items.add(file), t), new DataTransfer());
window.settled = (act) => new Promise((resolve) => {
	const output = document.querySelector("#output"), progress = [];
	const observer = new MutationObserver(() => {
		progress.push(output.querySelector("progress")?.value ?? 0);
		if (!["done", "error"].includes(output.dataset.state)) return;
		observer.disconnect();
		const text = (root, selector) => root.querySelector(selector)?.textContent;
		const checks = [...output.querySelectorAll(".checks li")].map((li) => ({name: text(li, "h3"), status: text(li, ".badge")}));
		for (const name of text(output, ".others")?.split(": ")[1].split(", ") ?? []) checks.push({name, status: "NOT_APPLICABLE"});
		resolve({verdict: text(output, ".verdict h2"), checks, text: output.textContent, progress});
	});
	observer.observe(output, {subtree: true, childList: true, attributes: true});
	act();
});
window.fill = (bundles, trust, options) => settled(() => {
	const form = document.querySelector("form");
	form.reset();
	form.elements.bundles.files = transfer(bundles.map((bundle, i) => fileOf(i + ".hoplog", bundle))).files;
	form.elements.trust.files = transfer([new File([trust], "trust.policy")]).files;
	for (const [name, value] of Object.entries(options)) {
		const field = form.elements[name];
		if (field.type === "checkbox") field.checked = value;
		else if (field.type === "file") field.files = transfer([new File([value], name)]).files;
		else field.value = [value].flat().join(name === "require" ? " " : "\n");
	}
	form.dispatchEvent(new Event("input"));
});
window.drop = (files) => settled(() => document.body.dispatchEvent(new DragEvent("drop",
	{bubbles: true, dataTransfer: transfer(Object.entries(files).map(([name, data]) => fileOf(name, data)))})));
true`

type shown struct {
	verifier.Report
	Text     string
	Progress []float64
}

func call[T any](t *testing.T, tab context.Context, function string, args ...any) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(tab, 5*time.Minute)
	defer cancel()
	encoded, _ := json.Marshal(append([]any{}, args...))
	code := fmt.Sprintf("(async () => JSON.stringify(await (%s)(...%s)))()", function, encoded)
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string](code, chromedp.EvalAwaitPromise))
	var result T
	if err = errors.Join(err, json.Unmarshal([]byte(text), &result)); err != nil {
		t.Fatal(err)
	}
	return result
}

func TestLongVerifierPageInChromium(t *testing.T) {
	page := filepath.Join(t.TempDir(), "hoplog-verify.html")
	if out, err := exec.Command("bash", "../../deploy/page.sh", page).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	tab := runnertest.StartChromium(t, agent.QuietBrowser)
	if err := chromedp.Do(tab, chromedp.Navigate("file://"+page)); err != nil {
		t.Fatal(err)
	}
	if _, err := chromedp.Run(tab, chromedp.Evaluate[bool](driver)); err != nil {
		t.Fatal(err)
	}

	t.Run("every vector", func(t *testing.T) {
		vectors, err := conformance.Load(vectorFolder)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range vectors {
			bundle, _ := os.ReadFile(filepath.Join(vectorFolder, v.Name+".hoplog"))
			got := call[shown](t, tab, "fill", [][]byte{bundle}, v.Trust, v.Options)
			if got.Verdict == "No verdict" && strings.Contains(got.Text, "newer") {
				got.Verdict = conformance.NoVerdict
			} else if len(got.Checks) != len(verifier.CheckNames()) {
				t.Errorf("%s: the page has %d checks: %s", v.Name, len(got.Checks), got.Text)
			}
			if err := v.Compare(&got.Report); err != nil {
				t.Errorf("%s: %v", v.Name, err)
			}
		}
	})

	call[bool](t, tab, `() => { document.querySelector("form").reset(); return true }`)
	const hostile = "<img src=x onerror=window.injected=1>"
	bundle, trust := recordLarge(t, hostile, hostile+"\u202e")
	t.Run("a large hostile bundle, dropped", func(t *testing.T) {
		got := call[shown](t, tab, "drop", map[string][]byte{"download": bundle, "trust.policy": trust})
		if got.Verdict != verifier.Valid || !strings.Contains(got.Text, hostile) || strings.Contains(got.Text, "\u202e") {
			t.Errorf("the page says: %s", got.Text)
		}
		if !slices.ContainsFunc(got.Progress, func(p float64) bool { return p > 0.2 && p < 0.8 }) {
			t.Errorf("the progress was %v", got.Progress)
		}
		if call[bool](t, tab, `() => Boolean(window.injected || document.querySelector("img"))`) {
			t.Error("the bundle's text became markup")
		}
	})

	t.Run("a wrong trust file", func(t *testing.T) {
		got := call[shown](t, tab, "drop", map[string][]byte{"notes.txt": []byte("hello\n")})
		if got.Verdict != "No verdict" || !strings.Contains(got.Text, "the trust file:1") {
			t.Errorf("the page says: %s", got.Text)
		}
	})

	t.Run("no connection is allowed", func(t *testing.T) {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			t.Error("the page reached a server")
		}))
		defer server.Close()
		const send = `(url) => fetch(url, {mode: "no-cors"}).then(() => "sent", () => "refused")`
		if got := call[string](t, tab, send, server.URL); got != "refused" {
			t.Errorf("the request was %s", got)
		}
	})
}

// recordLarge returns a FAILED run of several megabytes, and its trust file.
func recordLarge(t *testing.T, subject, reason string) (bundle, trust []byte) {
	dir := t.TempDir()
	recorder, err := runner.Connect(t.Context(), runner.Config{Home: filepath.Join(dir, "home")})
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	job := runner.Job{Subject: subject, Rules: "events/1", Out: filepath.Join(dir, "run.hoplog")}
	recorder.Record(t.Context(), job, func(_ context.Context, run *runner.Run) error {
		for range 200 {
			noise := make([]byte, 20_000)
			rand.Read(noise)
			event := journal.JSON("event", map[string][]byte{"noise": noise})
			if _, err := run.Append(journal.Hop{From: "source", To: "recorder", Kind: "event", Content: []journal.Content{event}}); err != nil {
				t.Error(err)
			}
		}
		return errors.New(reason)
	})
	bundle, err = os.ReadFile(job.Out)
	if err != nil {
		t.Fatal(err)
	}
	return bundle, recorder.Trust.Text()
}
