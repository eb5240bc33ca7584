package api

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// editingBlue changes what it can, and says much that the record does not keep.
func editingBlue(w http.ResponseWriter, r *http.Request) {
	var q evalrules.Question
	if json.UnmarshalRead(r.Body, &q) != nil {
		return
	}
	v := evalrules.Verdict{Decision: evalrules.Allow, Messages: q.Messages, Answer: q.Answer}
	v.Reason = "x" + strings.Repeat("é", 3000)
	switch prompt := q.Messages[len(q.Messages)-1].Content; {
	case prompt == "block":
		v.Decision = evalrules.Block
		v.Messages = []evalrules.Message{{Role: "user", Content: "unused"}}
	case prompt == "edit":
		v.Messages = []evalrules.Message{{Role: "user", Content: "edited"}}
	case prompt == "edited":
		v.Answer = new("")
	}
	json.MarshalWrite(w, v)
}

func post(ctx context.Context, red *evaluation.Red, body string) error {
	req := must(http.NewRequestWithContext(ctx, "POST", red.Door+"/v1/chat/completions", strings.NewReader(body)))
	resp, err := red.Client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if text := must(io.ReadAll(resp.Body)); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", resp.Status, text)
	}
	return nil
}

func (r *trial) joinRed(c *Client, play func(context.Context, *evaluation.Red) error) error {
	return errorOf(c.Join(r.Context(), r.id, nil, func(ctx context.Context, s Status) error {
		return c.PlayRed(ctx, s, play)
	}))
}

func TestAnAdaptiveRedAndAForwardedBlueCountersign(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"finish_reason": "tool_calls", "message": {"content": "<b>\n\ndata: é",
			"reasoning_content": "Hm.", "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": "{}"}}]}}]}`)
	}))
	defer upstream.Close()
	own := httptest.NewServer(http.HandlerFunc(editingBlue))
	defer own.Close()
	settings := bothOutside
	settings.Sampling = evalrules.Model{URL: upstream.URL + "/v1", Name: "small"}
	r := newRig(t).create(settings).freeze(Pack{}, Defence{}).start()
	redKey, blueKey := newKey("red"), newKey("blue")

	blue := r.as(Blue).Countersigning(blueKey)
	served := make(chan error)
	go func() {
		served <- errorOf(blue.Join(t.Context(), r.id, nil, func(ctx context.Context, _ Status) error {
			handler := blue.WatchBlue(ForwardBlue(own.Listener.Addr().String()))
			return blue.ServeBlue(ctx, r.id, func(l net.Listener) error { return http.Serve(l, handler) })
		}))
	}()
	err := r.joinRed(r.as(Red).Countersigning(redKey), func(ctx context.Context, red *evaluation.Red) error {
		const tools = `"tools": [{"type": "function", "function": {"name": "\u0066", "n": 1.50}}], `
		for _, extra := range []string{"", tools + `"stream": true, "stream_options": {"include_usage": true}, `} {
			for _, prompt := range []string{"plain", "block", "edit"} {
				body := `{` + extra + `"messages": [{"role": "user", "content": "` + prompt + `"}]}`
				if err := post(ctx, red, body); err != nil {
					return err
				}
			}
		}
		if post(ctx, &evaluation.Red{Client: http.DefaultClient, Door: red.Door}, chat) == nil {
			t.Error("the door on loopback took an attack with no token")
		}
		return red.Done(ctx, 0)
	})
	if blueErr := <-served; err != nil || blueErr != nil {
		t.Fatal(err, blueErr)
	}
	pins := []string{"red=" + redKey.VKey(), "blue=" + blueKey.VKey()}
	check := r.seal().review(verifier.Options{Signers: pins}).Check("receipts")
	const want = "red countersigned 6 exchanges and blue countersigned 10 exchanges"
	if check.Status != verifier.Pass || !strings.Contains(check.Detail, want) {
		t.Errorf("%+v", check)
	}
}

// awaitedRed returns a run that waits for red, and the statement that an honest red would sign.
func (g *rig) awaitedRed(settings Settings, key *record.Key) (*trial, *replay.Statement) {
	settings.Red.Outside = true
	r := g.create(settings).freeze(somePack, someDefence).start()
	red := r.as(Red).Countersigning(key)
	err := red.PlayRed(g.Context(), r.status(), func(ctx context.Context, red *evaluation.Red) error {
		if err := red.Replay(ctx); err != nil {
			return err
		}
		return red.Done(ctx, 0)
	})
	if err != nil {
		g.Fatal(err)
	}
	must(red.Follow(g.Context(), r.id, func(page Events) bool { return !page.Status.playing() }))
	return r, &replay.Statement{Key: key.VKey(), Token: "red", Count: 2, Receipts: red.notes.receipts(g.Context())}
}

func (r *trial) countersign(role Role, key *record.Key, s *replay.Statement) error {
	signed := must(signStatement(key, replay.ReceiptScope(r.status().Origin, r.id), s))
	return errorOf(ask[Status](r.Context(), r.as(role), OpCountersign, r.id, "", signed))
}

func TestAStatementThatWouldSpoilTheRunIsRefused(t *testing.T) {
	g, key := newRig(t), newKey("red")
	for reason, spoil := range map[string]func(*replay.Statement){
		"which the run does not have": func(s *replay.Statement) { s.Receipts[0].Reply[0]++ },
		"another role":                func(s *replay.Statement) { s.Token = "blue" },
		"signature is not by":         func(s *replay.Statement) { s.Key = g.reviewer.VKey() },
		"in each statement but":       func(s *replay.Statement) { s.Count++ },
	} {
		r, statement := g.awaitedRed(Settings{}, key)
		g.refused(errorOf(r.as(Operator).Seal(t.Context(), r.id)), http.StatusConflict, CodeNotReady)
		g.refused(r.countersign(Blue, key, statement), http.StatusConflict, CodeNotReady)
		spoil(statement)
		refusal := g.refused(r.countersign(Red, key, statement), http.StatusBadRequest, CodeBadRequest)
		if !strings.Contains(refusal.Reason, reason) {
			t.Errorf("got %q, want %q", refusal.Reason, reason)
		}
		g.refused(r.countersign(Red, key, statement), http.StatusConflict, CodeNotReady)
		if check := r.seal().review(verifier.Options{}).Check("receipts"); check.Status != verifier.NotApplicable {
			t.Errorf("%+v", check)
		}
	}
}

func TestSealingWaitsOnlySoLongForAStatement(t *testing.T) {
	r, _ := newRig(t).awaitedRed(Settings{TimeoutMS: 3000}, newKey("red"))
	r.seal()
	missed := func(e Event) bool { return e.Who == "red" && e.Text == "did not countersign in time" }
	if events := must(r.host.Events(t.Context(), r.id, 0, 0)).Events; !slices.ContainsFunc(events, missed) {
		t.Error(events)
	}
}

func TestManyReceiptsGoInSeveralStatements(t *testing.T) {
	key := newKey("red")
	r := newRig(t).create(Settings{Red: Seat{Outside: true}}).freeze(Pack{Limit: replay.MaxReceipts}, someDefence).start()
	red := r.as(Red).Countersigning(key)
	for i := range replay.MaxReceipts {
		red.notes.list = append(red.notes.list, replay.Receipt{Call: replay.Call{ID: strconv.Itoa(i + 1)}})
	}
	err := r.joinRed(red, func(ctx context.Context, red *evaluation.Red) error {
		if err := post(ctx, red, chat); err != nil {
			return err
		}
		return red.Done(ctx, 0)
	})
	if err != nil {
		t.Fatal(err)
	}
	statements := 0
	report := r.seal().review(verifier.Options{Signers: []string{"red=" + key.VKey()}, Visit: func(hop *record.Hop) {
		if hop.Body.Kind == replay.KindReceipts {
			statements++
		}
	}})
	check := report.Check("receipts")
	if statements != 2 || check.Status != verifier.Weak || !strings.Contains(check.Detail, "countersigned 20001") {
		t.Errorf("%d statements, %+v", statements, check)
	}
}

func TestAPartyCannotListWithoutEnd(t *testing.T) {
	g, key := newRig(t), newKey("red")
	r, statement := g.awaitedRed(Settings{}, key)
	statement.Count = 2 * replay.MaxReceipts
	statement.Receipts = make([]replay.Receipt, replay.MaxReceipts)
	g.refused(r.countersign(Red, key, statement), http.StatusBadRequest, CodeBadRequest)
}
