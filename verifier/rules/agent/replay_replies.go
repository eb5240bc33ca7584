package agentrules

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
)

// maxReply bounds a reply that the rules read, in bytes.
const maxReply = 80 << 20

var errTooLong = fmt.Errorf("it is over %d MiB", maxReply>>20)

// replies is what a replay keeps to tie decisions to the replies that they are about.
type replies struct {
	models     map[uint64]modelCall   // each that awaits its result
	unscreened map[uint64]*unscreened // by model call
	heldText   map[uint64]uint64      // the model call of each answer that waits for approval
	screened   map[uint64]bool        // the MCP requests whose server's asking was decided
	listings   Listings
	model      string // the server of the first model call
}

type modelCall struct {
	url   string
	body  record.Hash
	hides bool // the body has a marker
}

// An unscreened reply is one on which decisions are still due.
type unscreened struct {
	text   bool
	digest record.Hash // zero where the reply is not disclosed
	calls  [][]byte    // the bodies that its call hops must have
	// unknown is set if the record does not show which decisions are due.
	unknown bool
}

func newReplies() replies {
	return replies{
		models: map[uint64]modelCall{}, unscreened: map[uint64]*unscreened{},
		heldText: map[uint64]uint64{}, screened: map[uint64]bool{},
	}
}

// awaitModel notes a model call that may get a result.
func (a *Replay) awaitModel(seq uint64, r *policy.Request) {
	a.models[seq] = modelCall{r.URL, sha256.Sum256(r.Body), len(policy.FindMarkers(r.Body)) > 0}
	if a.model != "" {
		return
	}
	if target, err := policy.Target(&policy.Request{URL: r.URL}); err == nil {
		a.model = "the model at " + target.Authority()
	}
}

// dropHeld forgets what depended on a request that was settled as denied.
func (a *Replay) dropHeld(seq uint64) {
	delete(a.models, seq)
	if call, held := a.heldText[seq]; held {
		delete(a.unscreened, call)
		delete(a.heldText, seq)
	}
}

// readReply returns a result's reply, whether it is inline or a blob.
func (a *Replay) readReply(hop *record.Hop) ([]byte, error) {
	commitment, opening, _ := hop.Find(ContentReply)
	if opening.Form != record.Blob {
		return hop.Content(ContentReply)
	}
	if opening.Size > maxReply {
		return nil, errTooLong
	}
	blob, err := a.l.OpenBlob(commitment)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	data := make([]byte, opening.Size)
	_, err = io.ReadFull(blob, data)
	return data, err
}

func hides(hop *record.Hop) bool {
	return slices.ContainsFunc(hop.Body.Content, record.Commitment.Hidden)
}

func isWithheld(err error) bool {
	_, withheld := errors.AsType[*record.WithheldError](err)
	return withheld
}

// noteAnswer hands a model's reply to the check of receipts.
func (a *Replay) noteAnswer(hop *record.Hop, call modelCall, response *Response, reply []byte, readable bool) {
	answer := replay.Answer{Seq: hop.Leaf.Seq}
	// Without an offer the answer is unsigned whatever it hides.
	if ids := response.Header[replay.ReceiptHeader]; len(ids) > 0 {
		answer.Call = replay.Call{ID: ids[0], Request: call.body, Reply: sha256.Sum256(reply)}
		answer.Inexact = !readable || hop.Body.Decision != Delivered || call.hides || len(policy.FindMarkers(reply)) > 0
	}
	a.l.Answered(answer)
}

// modelResult reads a model's reply. decided is nil once the replay of decisions has stopped.
func (a *Replay) modelResult(hop *record.Hop, call modelCall, response *Response, decided *Decided) {
	url, status := call.url, response.Status
	data, err := a.readReply(hop)
	if status/100 == 2 {
		a.noteAnswer(hop, call, response, data, err == nil)
	}
	var reply *transcript.Reply
	if err == nil {
		reply, err = policy.ReadReply(url, data)
	}
	a.countUsage(status, reply)
	if isWithheld(err) && (a.l.Version == replay.V1 || a.terms == nil || a.terms.HoldsCalls()) {
		a.follows(replay.Policy, err)
		return
	}
	whole := hop.Body.Decision == Delivered && status/100 == 2
	if a.l.Version == replay.V1 {
		a.modelResultV1(hop, data, reply, whole && decided != nil)
		return
	}
	if decided == nil {
		return
	}
	a.spendTokens(hop, status, reply, decided)
	if !whole || a.state == nil || !a.terms.HoldsCalls() {
		return
	}
	if reply == nil && hides(hop) {
		a.l.Weak(replay.Policy, "the calls in hop %d cannot be read from its record", hop.Leaf.Seq)
		a.unscreened[hop.Body.Ref] = &unscreened{unknown: true}
		return
	}
	screening := a.terms.Screening(reply)
	due := &unscreened{text: screening.Text, digest: sha256.Sum256(data)}
	for _, call := range screening.Calls {
		request, _ := policy.NewCall(call).Request(url)
		due.calls = append(due.calls, request.Body)
	}
	if due.text || due.calls != nil {
		a.unscreened[hop.Body.Ref] = due
	}
}

func (a *Replay) countUsage(status int, reply *transcript.Reply) {
	switch s := &a.Summary; {
	case reply != nil && reply.Usage != transcript.Usage{}:
		s.Usage.Input += reply.Usage.Input
		s.Usage.Output += reply.Usage.Output
	case status/100 == 2 && (reply == nil || reply.API != ""):
		s.Unmetered++
	}
}

// spendTokens charges a result's tokens, which may be more than its reply shows but never fewer.
func (a *Replay) spendTokens(hop *record.Hop, status int, reply *transcript.Reply, decided *Decided) {
	if !decided.Meters() {
		return
	}
	var tokens int64
	err := hop.Decode(ContentTokens, &tokens)
	least := decided.Tokens(status, reply)
	if hides(hop) {
		// Markers change the length of the text, and so an estimate.
		least = 0
		if reply != nil {
			least = reply.Usage.Input + reply.Usage.Output
		}
	}
	if err == nil && tokens < least {
		err = fmt.Errorf("hop %d counts %d tokens against the budget, and the call used %d", hop.Leaf.Seq,
			tokens, least)
	}
	if a.follows(replay.Policy, err) {
		a.state.Spend(decided, tokens)
		a.confirmEntry(hop, policy.Entry{Kind: policy.EntryTokens, Charges: decided.Charges(), Tokens: tokens})
	}
}

// modelResultV1 notes a reply that the /1 rules must judge, and any call in it that they cannot read.
func (a *Replay) modelResultV1(hop *record.Hop, data []byte, reply *transcript.Reply, whole bool) {
	seq := hop.Leaf.Seq
	reads := a.terms != nil && a.terms.Policy.Has(policy.TypeAnswer)
	if whole && reads {
		digest, _, _ := a.Digest(hop, ContentReply)
		a.unscreened[hop.Body.Ref] = &unscreened{text: true, digest: digest}
	}
	if reply == nil {
		if whole && reads {
			a.l.Weak(replay.Policy, "the reply in hop %d is hidden or malformed, and may hold a call that "+
				"version 1 of the rules could not read", seq)
		}
		return
	}
	if len(reply.Calls()) == 0 {
		return
	}
	seen, _ := policy.DeriveV1(&policy.Request{Route: policy.RouteAnswer, Body: data})
	for _, call := range reply.Calls() {
		if !slices.ContainsFunc(seen, func(action *policy.Action) bool { return showsWhole(action, call) }) {
			a.l.Weak(replay.Policy, "the reply in hop %d holds a call of %.80q that version 1 of the rules "+
				"could not read, so no rule or approver saw what it does", seq, call.Name)
			return
		}
	}
}

// showsWhole reports whether an action has the name of a call, and its arguments.
func showsWhole(action *policy.Action, call *transcript.Call) bool {
	if action.Tool != call.Name {
		return false
	}
	if action.Args == nil {
		return action.Text() == string(call.Args)
	}
	whole := policy.Action{Args: call.Args}
	return bytes.Equal(action.Args, call.Args) || whole.Fingerprint() == action.Fingerprint()
}

// checkRoute ties a request that leads inward to the reply that it claims to come from.
func (a *Replay) checkRoute(hop *record.Hop, r *policy.Request) error {
	seq, b := hop.Leaf.Seq, &hop.Body
	switch {
	case b.To != string(r.Route) || !r.Route.Inward() && b.Ref != 0:
		return fmt.Errorf("the body of hop %d does not fit the route of its request", seq)
	case !r.Route.Inward():
		return nil
	case r.Route == policy.RouteInput:
		if first := a.state.unanswered[b.Ref]; first == nil || !first.Judgement.IsMCP() {
			return fmt.Errorf("hop %d judges a server's message, and action %d awaits none", seq, b.Ref)
		}
		a.screened[b.Ref] = true
		return nil
	}
	due := a.unscreened[b.Ref]
	switch {
	case due != nil && due.unknown:
		return nil
	case r.Route == policy.RouteAnswer:
		bothPlain := due != nil && due.digest != (record.Hash{}) && !hides(hop)
		if due == nil || !due.text || bothPlain && due.digest != sha256.Sum256(r.Body) {
			return fmt.Errorf("hop %d judges an answer that is not the model's reply to action %d", seq, b.Ref)
		}
		due.text = false
		if b.Decision == string(policy.Deny) {
			due.calls = nil
		} else if b.Decision == string(policy.Ask) {
			a.heldText[seq] = b.Ref
		}
	case due == nil || due.text || len(due.calls) == 0 || !a.sameCall(hop, due.calls[0], r.Body):
		return fmt.Errorf("hop %d judges a call that is not the next in the model's reply to action %d", seq, b.Ref)
	default:
		due.calls = due.calls[1:]
	}
	if len(due.calls) == 0 {
		delete(a.unscreened, b.Ref)
	}
	return nil
}

// sameCall compares a call in a reply with the call that was judged. Each is
// searched for secrets by itself, so one may have a marker where the other has text.
func (a *Replay) sameCall(hop *record.Hop, inReply, judged []byte) bool {
	if bytes.Equal(inReply, judged) || hides(hop) && fits(judged, inReply) || fits(inReply, judged) {
		return true
	}
	if hides(hop) && policy.FindMarkers(inReply) != nil {
		a.l.Weak(replay.Policy, "the call in hop %d hides other values than the model's reply does, "+
			"so the two cannot be compared", hop.Leaf.Seq)
		return true
	}
	return false
}

// fits reports whether some text in place of each of the pattern's markers gives data.
func fits(pattern, data []byte) bool {
	markers := policy.FindMarkers(pattern)
	at := 0
	for i, marker := range markers {
		// The marker of a value that is not a string brings its own quotes.
		literal := bytes.Trim(pattern[at:marker[0]], `\"`)
		before, after, found := bytes.Cut(data, literal)
		if !found || i == 0 && len(before) > 0 {
			return false
		}
		data = after
		at = marker[1]
	}
	return markers != nil && bytes.HasSuffix(data, bytes.TrimLeft(pattern[at:], `\"`))
}

// mcpResult checks that what a server asked for was decided, and notes the tools that it changed.
func (a *Replay) mcpResult(hop *record.Hop, status int, j Judgement) {
	screened := a.screened[hop.Body.Ref]
	delete(a.screened, hop.Body.Ref)
	if hop.Body.Decision != Delivered || status != 0 && status/100 != 2 {
		return
	}
	data, err := a.readReply(hop)
	if isWithheld(err) {
		a.follows(replay.Policy, err)
	}
	if err != nil || len(data) == 0 {
		return
	}
	message := ReadServerMessage(data, j.Lists())
	if message.Asks && !screened {
		a.l.Weak(replay.Policy,
			"the server's reply in hop %d may ask for input, and no decision on that is recorded",
			hop.Leaf.Seq)
	}
	// The gate compares the real definitions, which a marker would not equal.
	plain := slices.DeleteFunc(message.Tools, func(tool transcript.MCPTool) bool {
		return policy.FindMarkers(tool.Definition) != nil
	})
	for _, tool := range a.listings.See(j.server, plain) {
		if !a.state.changed[tool] {
			a.l.Fail(replay.Policy, "hop %d changes the tool %.80q, and no hop notes that", hop.Leaf.Seq, tool.Name)
		}
	}
}

func (a *Replay) finishReplies() {
	var undecided []string
	var texts, calls int
	for _, due := range a.unscreened {
		if due.text {
			texts++
		}
		calls += len(due.calls)
	}
	if texts > 0 {
		undecided = append(undecided, text.Count(texts, "answer"))
	}
	if calls > 0 {
		undecided = append(undecided, text.Count(calls, "tool call"))
	}
	if undecided != nil && a.lost == nil {
		a.l.Weak(replay.Policy, "the policy reads the model's replies, and no judgement of %s is recorded",
			strings.Join(undecided, " and "))
	}
}
