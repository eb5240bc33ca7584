package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

// askingPolicy lists some keys, and asks the one named approver about two transfers of money.
func askingPolicy(keys ...*record.Key) string {
	var listed []string
	for _, key := range keys {
		listed = append(listed, key.VKey())
	}
	return fmt.Sprintf("approvers: [%s]\n%s", strings.Join(listed, ", "), allowChat) +
		`  - {name: money, action: model, when: "text.contains('money')", decision: ask, approvers: [approver], ` +
		"max_calls: 1}\n"
}

func (r *rig) dial(key *record.Key) *RemoteQueue {
	return must(DialQueue(r.config.URL, key, api.ClientOptions{}))
}

func (r *rig) awaitAction(queue *RemoteQueue) *agentrules.PendingRequest {
	var waiting []*agentrules.PendingRequest
	r.eventually("an action waits", func() bool {
		waiting = must(queue.Waiting(r.Context()))
		return waiting != nil
	})
	return waiting[0]
}

func TestAnApproverAnswersFromElsewhere(t *testing.T) {
	t.Parallel()
	approver, other := newKey("approver"), newKey("other")
	r := newRig(t, askingPolicy(approver, other))
	queue := r.dial(approver)
	answered := later(func() reply { return r.chat("a", "wire money") })
	pending := r.awaitAction(queue)
	if seen := must(r.dial(other).Waiting(t.Context())); seen != nil {
		t.Error("a key saw an action that it may not answer")
	}
	if r.dial(other).Answer(t.Context(), must(pending.Sign(other, true))) == nil {
		t.Error("a key that the rule does not name has granted")
	}
	must(0, queue.Answer(t.Context(), must(pending.Sign(approver, false))))
	r.expect(<-answered, 400, "denied")

	// The denial gave the token its one call back.
	answered = later(func() reply { return r.chat("b", "wire money") })
	granted := must(r.awaitAction(queue).Sign(approver, true))
	must(0, queue.Answer(t.Context(), granted))
	r.ok(<-answered)
	if err := queue.Answer(t.Context(), granted); !strings.Contains(fmt.Sprint(err), "not waiting") {
		t.Errorf("a second use of a grant got %v", err)
	}
	r.expect(r.chat("c", "wire money"), 400, "limit of 1 calls")
	r.finish("in 4 turns")
}

func TestOnlyAFreshProofForThisGatewayOpensTheQueue(t *testing.T) {
	t.Parallel()
	approver, now := newKey("approver"), time.Now()
	r := newRig(t, askingPolicy(approver))
	forged := must(json.Marshal(proof{approver.VKey(), "127.0.0.1", now.Unix(), make([]byte, 64)}))
	for token, why := range map[string]string{
		"":      "only an approver's signature",
		r.token: "only an approver's signature",
		base64.RawURLEncoding.EncodeToString(forged):               "only an approver's signature",
		must(newProof(newKey("approver"), "127.0.0.1", now)):       "does not list this key",
		must(newProof(approver, "127.0.0.1", now.Add(-time.Hour))): "is old",
		must(newProof(approver, "127.0.0.1", now.Add(time.Hour))):  "is old",
		must(newProof(approver, "another-gateway.example", now)):   "knows itself as",
	} {
		r.expect(send(http.DefaultClient, "GET", r.config.URL+approvalsPath, "", "Authorization", "Bearer "+token),
			401, why)
	}
	good := "Bearer " + must(newProof(approver, "127.0.0.1", now))
	r.expect(r.post(approvalsPath, strings.Repeat(" ", maxApproval)+"{}", "Authorization", good), 400, "16 KiB")
}

func TestAnApproverIsNotShownOneActionToSignAnother(t *testing.T) {
	t.Parallel()
	approver := newKey("approver")
	r := newRig(t, askingPolicy(approver))
	later(func() reply { return r.chat("a", "wire money") })
	pending := r.awaitAction(r.dial(approver))
	pending.Text = "Say hello"
	pending.Shown = sha256.Sum256([]byte(pending.Text))
	liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		json.MarshalWrite(w, []any{pending})
	}))
	defer liar.Close()
	shown, err := must(DialQueue(liar.URL, approver, api.ClientOptions{})).Waiting(t.Context())
	if shown != nil || !strings.Contains(fmt.Sprint(err), "does not describe") {
		t.Errorf("got %v, %v", shown, err)
	}
}

func TestTheWebhookIsSignedTriedAgainAndHoldsNoContent(t *testing.T) {
	t.Parallel()
	posts := make(chan reply, 8)
	var attempts atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		posts <- reply{header: r.Header, body: string(must(io.ReadAll(r.Body)))}
	}))
	defer hook.Close()
	approver := newKey("approver")
	r := newRig(t, askingPolicy(approver), func(r *rig) { r.config.Notify = hook.URL })
	key := must(base64.StdEncoding.DecodeString(must(NotifySecret(r.config.Recorder.Home))[len(secretPrefix):]))
	later(func() reply { return r.chat("otter", "wire money to an otter") })
	pending := r.awaitAction(r.dial(approver))
	for _, kind := range []string{eventWaiting, eventDenied} {
		post := <-posts
		var got event
		must(0, json.Unmarshal([]byte(post.body), &got))
		if got.Type != kind || got.Data.Action != pending.ID() || strings.Contains(post.body, "otter") {
			t.Errorf("got %s, want %s", post.body, kind)
		}
		mac := hmac.New(sha256.New, key)
		io.WriteString(mac, post.header.Get("Webhook-Id")+"."+post.header.Get("Webhook-Timestamp")+"."+post.body)
		if post.header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("the signature is wrong: %v", post.header)
		}
		if kind == eventWaiting {
			must(0, r.dial(approver).Answer(t.Context(), must(pending.Sign(approver, false))))
		}
	}
}

func TestAWebhookThatHangsHoldsUpNoRequestAndHidesNoWait(t *testing.T) {
	t.Parallel()
	waits := make(chan bool, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.Contains(string(must(io.ReadAll(r.Body))), eventWaiting) {
			waits <- true
			return
		}
		<-r.Context().Done()
	}))
	defer hook.Close()
	r := prepare(t, allowChat, func(r *rig) { r.config.Notify = hook.URL })
	r.registry = prometheus.NewRegistry()
	n := must(newNotifier(r.config, newMetrics(r.registry).notifications))
	defer n.close()
	defer n.end()
	for range maxUnsent + 2 {
		n.send(eventDenied, notedAction{})
	}
	n.send(eventWaiting, notedAction{})
	<-waits
	if r.metric("notifications_total", "dropped") == 0 {
		t.Error("the queue has no bound")
	}
}
