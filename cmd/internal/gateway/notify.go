package gateway

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// The types of event that a webhook gets.
const (
	eventWaiting = "action.waiting"
	eventDenied  = "action.denied"
)

const (
	// maxUnsent bounds the events of one type that wait for the webhook. Later ones are dropped, and counted.
	maxUnsent    = 1024
	notifyWait   = 10 * time.Second
	secretPrefix = "whsec_"
)

// notifyPauses come before each attempt to deliver an event.
var notifyPauses = []time.Duration{0, 250 * time.Millisecond, 2 * time.Second, 10 * time.Second}

// An event is a webhook's body, in the form of the Standard Webhooks specification.
type event struct {
	Type      string      `json:"type"`
	Timestamp time.Time   `json:"timestamp"`
	Data      notedAction `json:"data"`
}

// A notedAction holds nothing that a client or a model wrote.
type notedAction struct {
	Action  string       `json:"action"`
	Run     record.RunID `json:"run"`
	Hop     uint64       `json:"hop"`
	Token   string       `json:"token"`
	Rule    string       `json:"rule"`
	Gateway string       `json:"gateway"`
	Expires time.Time    `json:"expires,omitzero"`
}

// A notifier posts events, off the requests' path. A nil *notifier posts none.
type notifier struct {
	url      string
	key      []byte
	logger   *slog.Logger
	outcomes *prometheus.CounterVec
	// Each type has a queue of its own, so that a flood of denials hides no wait.
	queues map[string]chan event

	closing chan struct{}
	life    context.Context
	end     context.CancelFunc
	posters sync.WaitGroup
}

// NotifySecret returns the secret that signs the webhooks of a home's gateway. It is made on first use.
func NotifySecret(h *home.Home) (string, error) {
	secret, err := readOrMake(h.Path(Folder, "notify.secret"), func() ([]byte, error) {
		key := make([]byte, 32)
		rand.Read(key)
		return []byte(secretPrefix + base64.StdEncoding.EncodeToString(key) + "\n"), nil
	})
	return strings.TrimSpace(string(secret)), err
}

func newNotifier(c Config, outcomes *prometheus.CounterVec) (*notifier, error) {
	// Errors do not repeat the URL, since many services put a key in it.
	target, err := url.Parse(c.Notify)
	switch {
	case err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "":
		return nil, errors.New("--notify takes a URL, such as https://example.com/hooks/hoplog")
	case target.Scheme == "http" && !isLoopback(target.Hostname()) && !c.AllowPlainHTTP:
		return nil, errors.New("--notify needs https off loopback, " +
			"or --allow-plain-http if something else encrypts the traffic")
	}
	secret, err := NotifySecret(c.Recorder.Home)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) < 24 {
		return nil, fmt.Errorf("notify.secret must hold %s and at least 24 bytes in base64: "+
			"remove it from %s to get a new one", secretPrefix, c.Recorder.Home.Path(Folder))
	}
	n := &notifier{
		url: c.Notify, key: key, logger: c.Logger, outcomes: outcomes,
		queues: map[string]chan event{}, closing: make(chan struct{}),
	}
	n.life, n.end = context.WithCancel(context.Background())
	for _, kind := range []string{eventWaiting, eventDenied} {
		queue := make(chan event, maxUnsent)
		n.queues[kind] = queue
		n.posters.Go(func() { n.work(queue) })
	}
	return n, nil
}

// send never waits.
func (n *notifier) send(kind string, action notedAction) {
	if n == nil {
		return
	}
	select {
	case n.queues[kind] <- event{kind, time.Now().UTC(), action}:
	default:
		n.outcomes.WithLabelValues("dropped").Inc()
	}
}

func (n *notifier) work(queue chan event) {
	for n.life.Err() == nil {
		select {
		case e := <-queue:
			n.deliver(e)
		case <-n.closing:
			if len(queue) == 0 {
				return
			}
		}
	}
}

func (n *notifier) deliver(e event) {
	var err error
	for _, pause := range notifyPauses {
		select {
		case <-time.After(pause):
		case <-n.life.Done():
		}
		if err = n.post(e); err == nil {
			n.outcomes.WithLabelValues("delivered").Inc()
			return
		}
	}
	n.outcomes.WithLabelValues("failed").Inc()
	n.logger.Warn("the webhook did not take an event", "type", e.Type, "action", e.Data.Action, "error", err)
}

// post follows no redirect. Every attempt at an event has the same id.
func (n *notifier) post(e event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.life, notifyWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	id := e.Data.Action + "-" + strings.TrimPrefix(e.Type, "action.")
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, n.key)
	fmt.Fprintf(mac, "%s.%s.%s", id, now, body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	poster := http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := poster.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the outer error repeats the URL
	}
	defer reply.Body.Close()
	io.CopyN(io.Discard, reply.Body, 4<<10) // lets the connection serve again
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", reply.StatusCode)
	}
	return nil
}

func (n *notifier) close() {
	if n == nil {
		return
	}
	close(n.closing)
	limit := time.AfterFunc(flushWait, n.end)
	defer limit.Stop()
	n.posters.Wait()
	n.end()
}
