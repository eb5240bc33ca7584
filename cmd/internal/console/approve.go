package console

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

func init() { routes["POST /approvals/{id}"] = (*visit).answer }

const answerTimeout = time.Minute

// cards returns the actions that wait in one run, or with the zero id in any,
// and why some are left out.
func (c *Console) cards(run record.RunID) (tickets []*agentrules.PendingRequest, problem string) {
	tickets, err := c.desk.Waiting()
	if err != nil {
		problem = err.Error()
	}
	tickets = slices.DeleteFunc(tickets, func(t *agentrules.PendingRequest) bool { return run != record.RunID{} && t.Run != run })
	return tickets[:min(len(tickets), pageSize)], problem
}

// browserKey returns the public key that the page's script added to the form.
func (v *visit) browserKey() (string, error) {
	return checkBrowserKey(v.r.PostFormValue("key"))
}

func checkBrowserKey(vkey string) (string, error) {
	if _, err := record.PublicKey(vkey); err != nil {
		return "", refuse(http.StatusBadRequest, "The browser sent no key",
			"Signing needs JavaScript, and a browser that has Ed25519 in WebCrypto.")
	}
	return vkey, nil
}

func (v *visit) signature() ([]byte, error) {
	signature, err := base64.StdEncoding.DecodeString(v.r.PostFormValue("signature"))
	if err != nil || len(signature) == 0 {
		return nil, refuse(http.StatusBadRequest, "The browser sent no signature", "Reload the page and try again.")
	}
	return signature, nil
}

// answer passes the browser's signature to the gate, which is the one to judge it.
func (v *visit) answer() error {
	vkey, err := v.browserKey()
	if err != nil {
		return err
	}
	signature, err := v.signature()
	if err != nil {
		return err
	}
	answer := agentrules.Answer(v.r.PostFormValue("answer"))
	if answer != agentrules.Grant && answer != agentrules.Deny {
		return refuse(http.StatusBadRequest, "There is no such answer", "Choose Approve or Deny.")
	}
	// The error is of other tickets, and the page shows it.
	tickets, _ := v.desk.Waiting()
	err = approvals.ErrGone
	if i := slices.IndexFunc(tickets, func(t *agentrules.PendingRequest) bool { return t.ID() == v.r.PathValue("id") }); i >= 0 {
		ctx, cancel := context.WithTimeout(v.r.Context(), answerTimeout)
		defer cancel()
		err = v.desk.Answer(ctx, tickets[i].Signed(vkey, answer == agentrules.Grant, signature))
	}
	if err != nil {
		return refuse(http.StatusConflict, "The answer was not taken", "That is because %v.", err)
	}
	v.w.WriteHeader(http.StatusNoContent)
	return nil
}
