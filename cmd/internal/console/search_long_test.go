//go:build long

package console

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestLongSearchInChromium(t *testing.T) {
	b := newTab(t)
	b.events("nightly", "<img src=x onerror=window.injected=1> needle "+strings.Repeat("unbroken", 40))
	b.press(`nav a[href="/search"]`)
	b.see(".empty", "Find a hop")
	b.until(`document.activeElement.name === "q"`)
	b.run(chromedp.KeyEvent("needle" + kb.Enter))
	b.see(".excerpt strong", "needle")
	b.until("!window.injected")
	b.press(".excerpt")
	b.until(`location.pathname.endsWith("/timeline/3")`)
	b.see("main", "needle")
}
