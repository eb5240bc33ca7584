package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// ReceiptsPath is where a host takes a [ReceiptRequest], and answers with a [SignedStatement].
const ReceiptsPath = "/hoplog/receipts"

// MaxStatement bounds each of those two as JSON, in bytes.
const MaxStatement = 15 << 20

// receiptTries is how often a host is asked, a second apart, so that one which restarts is waited for.
const receiptTries = 10

// A ReceiptRequest asks a host to sign for calls, for one run. The host leaves out a call
// whose digests are not its own, so a bundle never gets the digest of a hidden value.
type ReceiptRequest struct {
	Origin string        `json:"origin"`
	Run    record.RunID  `json:"run"`
	Calls  []replay.Call `json:"calls"`
}

// A SignedStatement holds the exact bytes of a [replay.Statement].
type SignedStatement struct {
	Statement []byte `json:"statement"`
	Signature []byte `json:"signature"`
}

// NoteOffer returns the id under which the host offers a receipt for a reply, or "" if it offers none.
func (u *Upstream) NoteOffer(reply http.Header) string {
	id := reply.Get(replay.ReceiptHeader)
	if id != "" {
		u.receiptToken.Store(new(replay.TokenOf(id)))
	}
	return id
}

// KeepReceipts has each host that offered receipts sign for the run's answers, and records
// what it signs. Call it after the last answer, so that no hop waits for a signature.
// An error leaves the run whole, without some receipts.
func KeepReceipts(ctx context.Context, j *journal.Journal, upstreams ...*Upstream) error {
	hosts := map[string]*Upstream{}
	for _, u := range upstreams {
		if token := u.receiptToken.Load(); token != nil {
			hosts[*token] = u
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	ledger, err := j.Replay()
	if err != nil {
		return fmt.Errorf("reading the run's answers for their receipts: %w", err)
	}
	byToken := map[string][]replay.Call{}
	for _, call := range ledger.Offered() {
		token := replay.TokenOf(call.ID)
		byToken[token] = append(byToken[token], call)
	}
	// A run that was interrupted still gets its receipts.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	for token, u := range hosts {
		for page := range slices.Chunk(byToken[token], replay.MaxReceipts) {
			if failure := u.keepStatement(ctx, j, page); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s offered receipts, and gave none: %w", u.URL, failure))
				break
			}
		}
	}
	return err
}

func (u *Upstream) keepStatement(ctx context.Context, j *journal.Journal, calls []replay.Call) error {
	body, err := json.Marshal(ReceiptRequest{j.Origin(), j.Run(), calls})
	if err != nil {
		return err
	}
	signed, again, err := u.askForStatement(ctx, body)
	for try := 1; again && try < receiptTries && ctx.Err() == nil; try++ {
		time.Sleep(time.Second)
		signed, again, err = u.askForStatement(ctx, body)
	}
	if err != nil {
		return err
	}
	if err := signed.check(j, calls); err != nil {
		return err
	}
	_, err = j.Append(journal.Hop{From: "model", To: "recorder", Kind: replay.KindReceipts, Content: []journal.Content{
		journal.Bytes(replay.ContentStatement, signed.Statement),
		journal.Bytes(replay.ContentSignature, signed.Signature),
	}})
	return err
}

// askForStatement makes one try. again says that another may do better.
func (u *Upstream) askForStatement(ctx context.Context, body []byte) (_ *SignedStatement, again bool, err error) {
	target := *u.base
	target.Path = ReceiptsPath
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	request.Header.Set("Authorization", "Bearer "+u.key)
	request.Header.Set("Content-Type", "application/json")
	// A transport follows no redirect, which would carry the key elsewhere.
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, true, err
	}
	defer reply.Body.Close()
	if status := reply.StatusCode; status != http.StatusOK {
		return nil, status == http.StatusTooManyRequests || status >= 500, fmt.Errorf("HTTP status %d", status)
	}
	signed := new(SignedStatement)
	if err := json.UnmarshalRead(io.LimitReader(reply.Body, MaxStatement), signed); err != nil {
		return nil, false, errors.New("its reply is not a signed statement")
	}
	return signed, false, nil
}

// check keeps a host from making an honest run INVALID with a statement that a verifier would refuse.
func (s *SignedStatement) check(j *journal.Journal, asked []replay.Call) error {
	var statement replay.Statement
	if err := record.DecodeJSON(s.Statement, &statement); err != nil {
		return fmt.Errorf("its statement is malformed: %w", err)
	}
	due := map[replay.Call]bool{}
	for _, call := range asked {
		due[call] = true
	}
	for _, receipt := range statement.Receipts {
		if !due[receipt.Call] {
			return fmt.Errorf("it signed for the call %.64q, which the run does not have", receipt.ID)
		}
		delete(due, receipt.Call)
	}
	return record.Verify(statement.Key, replay.ReceiptScope(j.Origin(), j.Run()), s.Statement, s.Signature)
}
