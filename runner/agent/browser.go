package agent

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/sandbox"
)

// BrowserLimits are those of a sandbox with a browser in it.
var BrowserLimits = sandbox.Limits{Memory: 4 << 30, Pids: 1024, Tmp: 1 << 30}

// elementTimeout bounds the search for an element. Loading a page has no bound of
// its own, because it may be waiting for a person's approval.
const elementTimeout = 30 * time.Second

// errNoBrowser means that no browser is installed.
var errNoBrowser = errors.New(
	"no Chromium is on the PATH: install it (apt install chromium), or give an --image that has it")

// FindBrowser returns the path of Chromium or Chrome.
func FindBrowser() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errNoBrowser
}

// A Browser is one tab of a running Chromium.
type Browser struct {
	ctx   context.Context
	close func()
}

// LaunchBrowser starts a browser that uses this sandbox's door. Flags are Chromium's,
// as name=value without dashes, and override the usual ones. None of them is a
// guard: the door is the only way out, whatever the browser is told.
func LaunchBrowser(ctx context.Context, flags ...string) (*Browser, error) {
	path, err := FindBrowser()
	if err != nil {
		return nil, err
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.StartTimeout(2 * time.Minute),
	})
	// Chromium's own sandbox needs privileges that ours has taken away. Outside ours it stays on.
	if os.Getpid() == 1 {
		options = append(options, chromedp.NoSandbox)
	}
	for _, flag := range append([]string{
		"proxy-server=" + os.Getenv("HOPLOG_DOOR"),
		"proxy-bypass-list=<-loopback>",
		"ignore-certificate-errors-spki-list=" + os.Getenv("HOPLOG_AUTHORITY_PIN"),
		"disable-features=" + QuietBrowser,
		// Some components are fetched on demand, whatever the next flag says.
		"component-updater=url-source=data:",
		"disable-component-update", "disable-domain-reliability", "disable-quic", "hide-scrollbars",
	}, flags...) {
		if name, value, ok := strings.Cut(flag, "="); ok {
			options = append(options, chromedp.Flag(name, value))
		} else {
			options = append(options, chromedp.Flag(name, true))
		}
	}
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	b := &Browser{ctx: ctx, close: func() { closeTab(); stopProcess() }}
	if err := chromedp.Do(ctx); err != nil {
		b.Close()
		return nil, fmt.Errorf("cannot start %s: %w", path, err)
	}
	return b, nil
}

// QuietBrowser lists the features with which Chromium calls home by itself.
const QuietBrowser = "Translate,OptimizationHints,MediaRouter,NetworkTimeServiceQuerying,AutofillServerCommunication"

// Close ends the browser.
func (b *Browser) Close() { b.close() }

// Open goes to a page, and returns its status and title.
func (b *Browser) Open(url string) (string, error) { return b.navigate(chromedp.Navigate(url)) }

// Submit clicks an element that leads to another page, and returns that page's status and title.
func (b *Browser) Submit(selector string) (string, error) {
	if err := b.Wait(selector); err != nil {
		return "", err
	}
	return b.navigate(chromedp.Click(chromedp.CSS(selector)))
}

func (b *Browser) navigate(step chromedp.Action[chromedp.Void]) (string, error) {
	reply, err := chromedp.RunResponse(b.ctx, step)
	if err != nil || reply == nil {
		return "", err
	}
	// The door's own answers are plain text, with no title.
	title, err := chromedp.Run(b.ctx,
		chromedp.Evaluate[string](`document.title || (document.body?.innerText ?? "").trim().slice(0, 300)`))
	return fmt.Sprintf("%d %s", reply.Status, title), err
}

// Wait returns once an element is visible.
func (b *Browser) Wait(selector string) error {
	_, err := withElement(b, selector, chromedp.WaitVisible(chromedp.CSS(selector)))
	return err
}

// Click clicks an element.
func (b *Browser) Click(selector string) error {
	_, err := withElement(b, selector, chromedp.Click(chromedp.CSS(selector)))
	return err
}

// Fill replaces the content of a field by typing.
func (b *Browser) Fill(selector, text string) error {
	field := chromedp.CSS(selector)
	_, err := withElement(b, selector, chromedp.Steps(chromedp.SetValue(field, ""), chromedp.SendKeys(field, text)))
	return err
}

// Read returns the text of an element.
func (b *Browser) Read(selector string) (string, error) {
	return withElement(b, selector, chromedp.Text(chromedp.CSS(selector)))
}

func withElement[T any](b *Browser, selector string, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, elementTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("nothing visible matched %s within %s", selector, elementTimeout)
	}
	return result, err
}

// Eval runs JavaScript in the page, awaits its value, and returns that as JSON.
func (b *Browser) Eval(code string) (string, error) {
	quoted, err := json.Marshal(code, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", err
	}
	return chromedp.Run(b.ctx, chromedp.Evaluate[string](
		fmt.Sprintf(`(async () => JSON.stringify(await (0, eval)(%s)) ?? "")()`, quoted), chromedp.EvalAwaitPromise))
}

// Screenshot returns what the window shows, as PNG.
func (b *Browser) Screenshot() ([]byte, error) {
	return chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
}

// browserPolicy returns mounts that make Chromium and Chrome trust the run's
// authority. They read no variable for that, only a managed policy.
func browserPolicy(authority []byte) (mounts []sandbox.Mount, err error) {
	block, _ := pem.Decode(authority)
	policy, err := json.Marshal(map[string]any{
		"CACertificates": [][]byte{block.Bytes},
		// The browser's own calls home would each be denied and recorded.
		"BrowserNetworkTimeQueriesEnabled": false,
		"ComponentUpdatesEnabled":          false,
		"AutofillAddressEnabled":           false,
		"AutofillCreditCardEnabled":        false,
		"PasswordManagerEnabled":           false,
		"SpellcheckLanguageBlocklist":      []string{"en-US"},
		"BrowserSignin":                    0,
	})
	for _, folder := range []string{"/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"} {
		mounts = append(mounts, sandbox.Mount{Target: folder + "/policies/managed/hoplog.json", Content: policy})
	}
	return mounts, err
}
