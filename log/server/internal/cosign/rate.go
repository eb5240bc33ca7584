package cosign

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"example.com/hoplog/log/trust"
)

const (
	// maxRetryAfter bounds how long one answer can keep the log from asking a witness.
	maxRetryAfter = time.Hour
	// lateRetry is the time between requests to a failing witness that the quorum does not need.
	lateRetry = 5 * time.Second
)

// A Pause is a time before which a witness is sent no request.
type Pause struct {
	Until time.Time `json:"until"`
	// Demanded is set if the witness asked for the pause, and not if it is only the witness's rate.
	Demanded bool `json:"demanded"`
}

// Pauses returns the pauses that have not ended, by the witnesses' names.
func (p *Panel) Pauses() map[string]Pause {
	pauses := map[string]Pause{}
	for _, status := range p.Status() {
		if time.Now().Before(status.pause.Until) {
			pauses[status.Name] = status.pause
		}
	}
	return pauses
}

// Observe adopts the pauses of another process that serves the same log.
func (p *Panel) Observe(pauses map[string]Pause) {
	for _, w := range p.witnesses {
		// A longer one was stored under a wrong clock.
		if pause := pauses[w.pin.Name]; time.Until(pause.Until) <= max(maxRetryAfter, w.interval) {
			w.extendPause(pause)
		}
	}
}

// Delay returns how long the witnesses' rates keep the quorum from being asked.
// Waiting it out before signing lets the checkpoint cover all that comes meanwhile.
func (p *Panel) Delay() time.Duration {
	waits := map[string]time.Duration{}
	for name, pause := range p.Pauses() {
		if !pause.Demanded {
			waits[name] = time.Until(pause.Until)
		}
	}
	enough := func(delay time.Duration) bool {
		return p.policy.Satisfied(func(w trust.Witness) bool { return waits[w.Name] <= delay })
	}
	if enough(0) {
		return 0
	}
	var least time.Duration
	for _, wait := range waits {
		if enough(wait) && (least == 0 || wait < least) {
			least = wait
		}
	}
	return least
}

func (w *witness) extendPause(pause Pause) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if pause.Until.After(w.status.pause.Until) {
		w.status.pause = pause
	}
}

// due reports whether a request that nobody waits for may be sent now.
func (w *witness) due() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	failedLately := w.status.Err != nil && time.Since(w.endedAt) < lateRetry
	return !failedLately && !time.Now().Before(w.status.pause.Until)
}

var errUnneeded = errors.New("was not asked: the checkpoint was published without it")

// keepRate waits until the witness may be asked, unless over is closed first.
// A pause that the witness demanded is an error, so that whoever waits learns of it.
func (w *witness) keepRate(ctx context.Context, over <-chan struct{}) error {
	pause := w.snapshot().pause
	wait := time.Until(pause.Until)
	if wait <= 0 {
		return nil
	}
	if pause.Demanded {
		return pause.reason()
	}
	select {
	case <-time.After(wait):
		return nil
	case <-over:
		return errUnneeded
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p Pause) reason() error {
	return fmt.Errorf("is busy, and is not asked again before %s UTC", p.Until.UTC().Format(time.TimeOnly))
}

// demandedPause reads Retry-After, which is a number of seconds or a date. A 429 without it means a second.
func demandedPause(resp *http.Response) (Pause, bool) {
	header := resp.Header.Get("Retry-After")
	unavailable := resp.StatusCode == http.StatusServiceUnavailable && header != ""
	if resp.StatusCode != http.StatusTooManyRequests && !unavailable {
		return Pause{}, false
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	wait := time.Duration(seconds) * time.Second
	if date, err := http.ParseTime(header); err == nil {
		wait = time.Until(date)
	}
	wait = min(max(wait, time.Second), maxRetryAfter)
	return Pause{Until: time.Now().Add(wait), Demanded: true}, true
}

func onLoopback(witnessURL string) bool {
	u, err := url.Parse(witnessURL)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return address.IsLoopback() || u.Hostname() == "localhost"
}
