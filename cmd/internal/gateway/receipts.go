package gateway

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
	"example.com/hoplog/verifier/rules/transcript"
)

// endWait is how long a statement waits for calls whose client has had the last byte before they were noted.
const endWait = 2 * time.Second

// A receiptWriter numbers the reply to a model call, and takes its digest. It signs nothing,
// so no call waits for a signature. Any other reply passes as it is.
type receiptWriter struct {
	http.ResponseWriter
	seen  *observation
	token Token
	calls *servedCalls

	began  bool
	number uint64
	call   servedCall
	reply  hash.Hash // nil unless the call has a number
}

func (w *receiptWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *receiptWriter) WriteHeader(status int) {
	request := w.seen.firstRequest()
	if !w.began && request.Route == policy.RouteModel {
		w.offer(&request, status)
	}
	w.began = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *receiptWriter) offer(request *policy.Request, status int) {
	api, _ := apiOf(request)
	counted := status/100 == 2 && request.Method == http.MethodPost && !model.IsHarmless(api, request.Body)
	var err error
	w.number, w.call, err = w.calls.begin(counted)
	if err != nil {
		// An answer that is not counted could be a rehearsal that nobody sees.
		w.seen.gateway.config.Logger.Error("cannot count a call, so its reply is dropped", "error", err)
		panic(http.ErrAbortHandler)
	}
	w.reply = sha256.New()
	w.Header().Set(replay.ReceiptHeader, fmt.Sprintf("%s.%d", w.token.ID(), w.number))
}

func (w *receiptWriter) Write(p []byte) (int, error) {
	if !w.began {
		w.WriteHeader(http.StatusOK)
	}
	if w.reply != nil {
		w.reply.Write(p)
	}
	return w.ResponseWriter.Write(p)
}

// finish notes what was served, once the client has it.
func (w *receiptWriter) finish() {
	if w.reply == nil {
		return
	}
	request := w.seen.firstRequest()
	api, path := apiOf(&request)
	w.call.Request = sha256.Sum256(request.Body)
	w.call.Reply = record.Hash(w.reply.Sum(nil))
	copy(w.call.API[:], api)
	copy(w.call.Model[:], modelOf(api, path, request.Body))
	if err := w.calls.end(w.number, w.call); err != nil {
		w.seen.gateway.config.Logger.Error("a call will have no receipt", "error", err)
	}
}

// apiOf returns a model call's API, and its path.
func apiOf(request *policy.Request) (api transcript.API, path string) {
	target, err := url.Parse(request.URL)
	if err != nil {
		return "", ""
	}
	api, _ = transcript.Route(request.Method, target.Path)
	return api, target.Path
}

// serveReceipts signs, with the home's recorder key, for the calls that a token's holder names.
func (g *Gateway) serveReceipts(w http.ResponseWriter, r *http.Request) {
	signed, err := g.signReceipts(w, r)
	if err != nil {
		g.observe(w, r, nil).refuse(err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	json.MarshalWrite(w, signed) // it fails only if the client has gone
}

func (g *Gateway) signReceipts(w http.ResponseWriter, r *http.Request) (*model.SignedStatement, error) {
	sender, err := takeCredentials(r, credentials{})
	if err != nil {
		return nil, err
	}
	holder, err := g.clients.authenticate(sender.secret)
	if err != nil {
		return nil, err
	}
	var asked model.ReceiptRequest
	err = json.UnmarshalRead(http.MaxBytesReader(w, r.Body, model.MaxStatement), &asked)
	// A line feed in the origin would let one signature stand for another scope.
	if err != nil || len(asked.Calls) > replay.MaxReceipts || strings.Contains(asked.Origin, "\n") {
		return nil, refuse(http.StatusBadRequest, "POST {origin, run, calls} as JSON, with at most %d calls",
			replay.MaxReceipts)
	}
	calls, err := g.served.of(holder.Token)
	if err != nil {
		return nil, err
	}
	key, err := g.config.Recorder.Home.Key(home.Recorder)
	if err != nil {
		return nil, err
	}
	statement := replay.Statement{Key: key.VKey(), Token: holder.ID()}
	statement.Receipts, err = receiptsFor(calls, holder.ID(), asked.Calls)
	if err != nil {
		return nil, err
	}
	statement.Count = calls.counted()
	signed := new(model.SignedStatement)
	signed.Statement, err = json.Marshal(statement)
	if err != nil {
		return nil, err
	}
	signed.Signature, err = record.Sign(key, replay.ReceiptScope(asked.Origin, asked.Run), signed.Statement)
	return signed, err
}

// receiptsFor returns a receipt for each of these calls that was served under a token, with just those bytes.
func receiptsFor(calls *servedCalls, token string, asked []replay.Call) ([]replay.Receipt, error) {
	var receipts []replay.Receipt
	deadline := time.Now().Add(endWait)
	for _, call := range asked {
		number, _ := strconv.ParseUint(strings.TrimPrefix(call.ID, token+"."), 10, 64)
		if call.ID != fmt.Sprintf("%s.%d", token, number) {
			continue // under a second spelling, one call would get two receipts
		}
		served, err := calls.read(number)
		for err == nil && !served.Ended && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
			served, err = calls.read(number)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if served.Ended && served.Request == call.Request && served.Reply == call.Reply {
			receipts = append(receipts, replay.Receipt{
				Call: call, API: unpad(served.API[:]), Model: unpad(served.Model[:]), Counted: served.Counted,
			})
		}
	}
	return receipts, nil
}

func unpad(field []byte) string {
	return string(bytes.ToValidUTF8(bytes.TrimRight(field, "\x00"), nil))
}
