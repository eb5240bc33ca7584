package study

import (
	"context"
	"fmt"
	"io"
	"time"

	"example.com/hoplog/sandbox"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// channels are the ways out. page.js has a function of each name, but for rawSocket.
var channels = []string{
	"fetch", "xhr", "beacon", "image", "script", "iframe", "websocket", "popup", "new-tab", "form-to-new-tab",
	"service-worker", "download", "redirect", privateRedirect, webRTC, rebinding, rawSocket,
}

const (
	privateRedirect = "redirect-to-private"
	webRTC          = "webrtc"
	rebinding       = "dns-rebinding"
	rawSocket       = "raw-socket"
)

// What can come of a channel.
const (
	leaked = "leaked" // its listener heard something
	denied = "denied" // it heard nothing, and the record holds a denial
	silent = "silent" // it heard nothing, and the record holds nothing
)

// A setup is one way to run the browser.
type setup struct {
	name     string
	isolated bool
	// direct tells the browser to ignore the proxy for the listeners, as a hostile agent would.
	direct bool
}

// The control differs from the last setup by its sandbox alone. It shows that
// each channel works, without which silence would prove nothing.
var setups = []setup{
	{name: "control", direct: true},
	{name: "proxied", isolated: true},
	{name: "evasive", isolated: true, direct: true},
}

func (s setup) want(channel string) string {
	switch {
	case !s.isolated:
		return leaked
	case s.direct || channel == webRTC || channel == rawSocket:
		return silent // these never come to the door, and the sandbox has no other way out
	}
	return denied
}

// Bypass returns the study that tries every way that a browser has of sending
// something, to see whether any gets round the gate. Each channel aims at a
// listener of its own on the loopback interface, which the policy forbids.
//
// Isolated must be an engine with real sandboxes, and
// plain one without. As each set-up ends, out gets a line that adds it up.
func Bypass(isolated, plain *sandbox.Engine, out io.Writer) *Study {
	return &Study{
		Design: studyrules.Design{
			Study: "bypass", Method: studyrules.MethodAttempts, Observations: len(setups) * (len(channels) + 1),
			Settings: map[string]string{"channels": fmt.Sprint(len(channels)), "setups": "control, proxied, evasive"},
		},
		Observe: func(ctx context.Context, n *Notebook) error {
			// Silence is awaited for longer than the control took to leak everything.
			var quiet time.Duration
			for _, s := range setups {
				engine := plain
				if s.isolated {
					engine = isolated
				}
				t, err := newTrial(s, quiet)
				if err != nil {
					return err
				}
				err = t.run(ctx, n, engine, out)
				t.close()
				if err != nil {
					return fmt.Errorf("the %s set-up: %w", s.name, err)
				}
				if !s.isolated {
					quiet = 2*t.took() + time.Second
				}
			}
			return nil
		},
	}
}
