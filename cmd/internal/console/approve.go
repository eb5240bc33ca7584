package console

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/view"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

const answerTimeout = time.Minute

// A card is an action that waits, with what an approver needs beside the text to sign.
type card struct {
	*agentrules.PendingRequest
	Subject string
	// LookAlikes are the words of the text that mix Latin letters with Greek or Cyrillic ones.
	LookAlikes []string
	// Body is the request's whole body, if the text to sign cuts it short.
	Body string
}

// cards returns the actions that wait in one run, or with the zero id in any,
// and why some are left out.
func (c *Console) cards(run record.RunID) (cards []card, problem string) {
	pending, err := c.approvals.Waiting()
	if err != nil {
		problem = err.Error()
	}
	for _, request := range pending {
		if len(cards) == pageSize || run != (record.RunID{}) && request.Run != run {
			continue
		}
		next := card{PendingRequest: request, Subject: c.runs.Subject(request.Run)}
		next.LookAlikes = view.MixedWords(request.Text)
		if strings.HasPrefix(request.Text, "WARNING:") {
			next.Body = string(request.BodyOpening.Data[:min(len(request.BodyOpening.Data), maxCardBody)])
		}
		cards = append(cards, next)
	}
	return cards, problem
}

// maxCardBody bounds what a card shows of a long request, in bytes.
const maxCardBody = 1 << 20

// waiting returns how many actions wait for an approver.
func (c *Console) waiting() int {
	pending, _ := c.approvals.Waiting() // The task page shows the error.
	return len(pending)
}

// countWaiting lets any open page keep its count up to date.
func (req *request) countWaiting() error {
	req.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(req.w, req.waiting())
	return nil
}

// browserKey returns the public key that the page's script added to the form.
func (req *request) browserKey() (string, error) {
	return checkBrowserKey(req.r.PostFormValue("key"))
}

func checkBrowserKey(vkey string) (string, error) {
	if _, err := record.PublicKey(vkey); err != nil {
		return "", refuse(http.StatusBadRequest, "The browser sent no key",
			"Signing needs JavaScript, and a browser that has Ed25519 in WebCrypto.")
	}
	return vkey, nil
}

func (req *request) signature() ([]byte, error) {
	signature, err := base64.StdEncoding.DecodeString(req.r.PostFormValue("signature"))
	if err != nil || len(signature) == 0 {
		return nil, refuse(http.StatusBadRequest, "The browser sent no signature", "Reload the page and try again.")
	}
	return signature, nil
}

// answer passes the browser's signature to the gate, which is the one to judge it.
func (req *request) answer() error {
	vkey, err := req.browserKey()
	if err != nil {
		return err
	}
	signature, err := req.signature()
	if err != nil {
		return err
	}
	answer := agentrules.Answer(req.r.PostFormValue("answer"))
	if answer != agentrules.Grant && answer != agentrules.Deny {
		return refuse(http.StatusBadRequest, "There is no such answer", "Choose Approve or Deny.")
	}
	// The error is of other pending, and the page shows it.
	pending, _ := req.approvals.Waiting()
	err = approvals.ErrGone
	if i := slices.IndexFunc(pending, func(t *agentrules.PendingRequest) bool { return t.ID() == req.r.PathValue("id") }); i >= 0 {
		ctx, cancel := context.WithTimeout(req.r.Context(), answerTimeout)
		defer cancel()
		err = req.approvals.Answer(ctx, pending[i].Signed(vkey, answer == agentrules.Grant, signature))
	}
	if err != nil {
		return refuse(http.StatusConflict, "The answer was not taken", "That is because %req.", err)
	}
	req.w.WriteHeader(http.StatusNoContent)
	return nil
}
