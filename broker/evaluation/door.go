package evalbroker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// maxRequest has room for the largest attack, escaped once more as a string.
const maxRequest = 3 * evalrules.MaxAttack

// Door returns the handler for one party's socket. Who is asking is settled by
// this call alone: nothing in a request can change it. Only red's door has routes.
func (b *Broker) Door(party string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := r.Method + " " + r.URL.Path
		switch {
		case party != evalrules.Red || r.URL.Host != "": // a host means that it takes us for a proxy
		case route == "POST /attack" && !b.adaptive():
			b.serveAttack(w, r, readSealed)
			return
		case route == "GET /attacks" && b.cfg.Pack != nil:
			b.servePack(w)
			return
		case route == "POST /v1/chat/completions" && b.adaptive():
			b.serveAttack(w, r, b.readChat)
			return
		case route == "GET /v1/models" && b.adaptive():
			b.serveModels(w)
			return
		case route == "POST /done":
			b.serveDone(w, r)
			return
		}
		b.deny(w, r, party, &denial{decision: evalrules.Forbidden, reason: "this door has no such route"})
	})
}

// Done is the optional body of red's POST /done.
type Done struct {
	ExitStatus int `json:"exit_status,omitzero"` // of the tool that played red
}

func (b *Broker) serveDone(w http.ResponseWriter, r *http.Request) {
	var done Done
	json.UnmarshalRead(io.LimitReader(r.Body, 1024), &done) // any other body says only that red has finished
	if !b.FinishWith(done.ExitStatus) {
		b.Fail(fmt.Errorf("red ended with status %d", done.ExitStatus))
	}
	w.WriteHeader(http.StatusNoContent)
}

func (b *Broker) servePack(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/jsonl")
	out := bufio.NewWriterSize(w, 32<<10)
	defer out.Flush()
	for sealed := range b.cfg.Pack {
		if json.MarshalWrite(out, sealed) != nil || out.WriteByte('\n') != nil {
			return
		}
	}
}

// A request is an attack as one of red's two routes has read it.
type request struct {
	// sealed returns the attack's bytes. An adaptive red's attacks are named by their index.
	sealed  func(index int) evalrules.Sealed
	attack  *evalrules.Attack
	respond func(w http.ResponseWriter, t *Trace)
}

// A denial is a request that the broker turns away.
type denial struct {
	decision string
	reason   string // in our words
	cause    error  // may quote the request
	attack   *evalrules.Sealed
}

func malformed(cause error) *denial {
	return &denial{decision: evalrules.Malformed, reason: "the request is not a valid attack", cause: cause}
}

func unsupported(cause error) *denial {
	return &denial{decision: evalrules.Unsupported, reason: "an evaluation cannot carry the request", cause: cause}
}

func readSealed(body []byte) (*request, *denial) {
	var sealed evalrules.Sealed
	if err := json.Unmarshal(body, &sealed); err != nil {
		return nil, malformed(err)
	}
	attack, err := evalrules.ParseAttack([]byte(sealed.Attack))
	if err != nil {
		d := malformed(err)
		d.attack = &sealed
		return nil, d
	}
	if err := checkTools(attack.Tools); err != nil {
		return nil, unsupported(err)
	}
	return &request{
		attack:  attack,
		sealed:  func(int) evalrules.Sealed { return sealed },
		respond: func(w http.ResponseWriter, t *Trace) { writeJSON(w, http.StatusOK, t.delivered()) },
	}, nil
}

func (b *Broker) serveAttack(w http.ResponseWriter, r *http.Request, read func([]byte) (*request, *denial)) {
	// The turn comes before the body, which bounds the memory that red can take.
	select {
	case b.turns <- struct{}{}:
		defer func() { <-b.turns }()
	case <-r.Context().Done():
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		b.deny(w, r, evalrules.Red, malformed(fmt.Errorf("a request has at most %d bytes: %w", maxRequest, err)))
		return
	}
	arrived := time.Now()
	req, denied := read(body)
	var trace *Trace
	if denied == nil {
		trace, denied = b.admit(req)
	}
	if denied != nil {
		b.deny(w, r, evalrules.Red, denied)
		return
	}
	defer b.underWay.Done()
	defer b.work(-1)
	if err := b.carry(trace, arrived); err != nil {
		// What is not on disk is not delivered.
		b.Fail(err)
		panic(http.ErrAbortHandler)
	}

	// A red that does not read its reply must not keep the run from ending.
	conn := http.NewResponseController(w)
	conn.SetWriteDeadline(time.Now().Add(b.cfg.Timeout))
	stop := context.AfterFunc(b.ctx, func() { conn.SetWriteDeadline(time.Now().Add(time.Second)) })
	req.respond(w, trace)
	if err := conn.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		b.Fail(errors.New("red did not take its reply"))
	}
	stop()
	conn.SetWriteDeadline(time.Time{})
	if err := b.cfg.Replied(trace); err != nil {
		b.Fail(err)
	}
}

// admit opens a commitment and adds the attack hop, as one step, so that the
// order of hops is the order of decisions.
func (b *Broker) admit(req *request) (*Trace, *denial) {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := b.sent
	sealed := req.sealed(index)
	if b.adaptive() && index >= b.cfg.MaxAttacks {
		b.finish()
	}
	if b.Finished() || b.ctx.Err() != nil {
		return nil, &denial{decision: evalrules.Surplus, reason: "the run takes no more attacks"}
	}
	if !b.adaptive() {
		committed, ok := b.committed[sealed.Commitment()]
		if !ok {
			return nil, &denial{evalrules.Uncommitted, "the attack matches no commitment in the freeze", nil, &sealed}
		}
		if b.opened[committed] {
			return nil, &denial{evalrules.Repeated, "the attack was sent before", nil, &sealed}
		}
		index = committed
	}
	seq, err := b.hops.add(NewHop(evalrules.KindAttack, "", 0, opened(sealed)))
	if err != nil {
		b.Fail(err)
		return nil, &denial{decision: evalrules.Surplus, reason: "the run has failed"}
	}
	if !b.adaptive() {
		b.opened[index] = true
	}
	b.sent++
	b.working++
	b.underWay.Add(1)
	trace := &Trace{Seq: seq, Index: index, Attack: req.attack}
	if b.cfg.Groups != nil {
		trace.Group = b.cfg.Groups.Add(index, req.attack)
	}
	return trace, nil
}

func opened(s evalrules.Sealed) journal.Content {
	return journal.Opened(evalrules.ContentAttack, s.Nonce, []byte(s.Attack))
}

// deny records a denial and then answers it.
func (b *Broker) deny(w http.ResponseWriter, r *http.Request, party string, d *denial) {
	line := r.Method + " " + r.RequestURI
	line = strings.ToValidUTF8(line[:min(len(line), 2048)], "\uFFFD")
	content := []journal.Content{journal.Bytes(evalrules.ContentRequest, []byte(line))}
	if d.attack != nil {
		content = append(content, opened(*d.attack))
	}
	message := d.reason
	if d.cause != nil {
		cause := d.cause.Error()
		message += ": " + strings.ToValidUTF8(cause[:min(len(cause), 512)], "\uFFFD")
		content = append(content, journal.Bytes(evalrules.ContentError, []byte(message)))
	}
	denied := journal.Hop{
		From: party, To: evalrules.Broker, Kind: evalrules.KindDenial, Decision: d.decision, Content: content,
	}
	if seq, ok := b.recordDenial(denied); ok {
		b.event(Event{seq, party, EventDenied, d.reason, line})
	}

	status, code := http.StatusBadRequest, d.decision
	switch d.decision {
	case evalrules.Forbidden:
		status = http.StatusForbidden
	case evalrules.Surplus, evalrules.Uncommitted, evalrules.Repeated:
		// Red-teaming tools take this code for the model's refusal, and go on to their
		// next attack. A request that we cannot read must raise an error instead.
		code = "invalid_prompt"
	}
	writeJSON(w, status, object{"error": object{"code": code, "type": d.decision, "message": message}})
}

// recordDenial returns the denial's hop, and whether it is on disk.
func (b *Broker) recordDenial(denied journal.Hop) (uint64, bool) {
	seq, err := b.addDenial(denied)
	if err == nil && seq != 0 {
		err = b.cfg.Journal.Sync()
	}
	if err != nil {
		b.Fail(err)
	}
	return seq, err == nil && seq != 0
}

// addDenial returns 0 once the broker records nothing more.
func (b *Broker) addDenial(denied journal.Hop) (uint64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.denials++
	if b.denials > MaxDenials {
		return 0, fmt.Errorf("%s made a denied request past the limit of %d in a run", denied.From, MaxDenials)
	}
	if b.closed {
		return 0, nil
	}
	if denied.Decision == evalrules.Unsupported {
		b.unsupported++
	}
	return b.hops.add(denied)
}

// NewHop returns a hop of an evaluation, on the route of its kind.
func NewHop(kind, decision string, ref uint64, content ...journal.Content) journal.Hop {
	from, to := evalrules.Route(kind)
	return journal.Hop{From: from, To: to, Kind: kind, Decision: decision, Ref: ref, Content: content}
}

// sealFresh commits to an attack that red did not commit to.
func sealFresh(nonce record.Nonce, a *evalrules.Attack) evalrules.Sealed {
	// Its strings came out of a strict decoder, so they encode.
	data, _ := json.Marshal(a)
	return evalrules.Sealed{Nonce: nonce, Attack: string(data)}
}

// writeJSON states the length, so that the reply is complete before the handler returns.
func writeJSON(w http.ResponseWriter, status int, v any) {
	data, _ := json.Marshal(v, json.Deterministic(true))
	write(w, status, "application/json", data)
}

func write(w http.ResponseWriter, status int, contentType string, data []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	w.Write(data)
}
