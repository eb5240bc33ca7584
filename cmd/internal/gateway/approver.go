package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

const approverWait = time.Minute

// A RemoteQueue is a gateway's approval queue, seen from an approver's machine.
// The gateway is not trusted. It is not safe for concurrent use.
type RemoteQueue struct {
	url, host string
	client    *api.Client // has the latest proof as its token
	signer    record.Signer
	proved    time.Time
}

// DialQueue returns the queue of the gateway at server, as the holder of this key sees it.
func DialQueue(server string, signer record.Signer, options api.ClientOptions) (*RemoteQueue, error) {
	client, err := api.NewClient(server, "", options)
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(server) // the client has checked it
	return &RemoteQueue{
		url: strings.TrimRight(server, "/") + approvalsPath, host: u.Hostname(), client: client, signer: signer,
	}, nil
}

// Waiting returns what waits for this key, oldest first. It leaves out any
// request that fails [agentrules.PendingRequest.Check], and names those in its error.
func (q *RemoteQueue) Waiting(ctx context.Context) ([]*agentrules.PendingRequest, error) {
	data, err := q.call(ctx, http.MethodGet, nil)
	if err != nil {
		return nil, err
	}
	var listed []agentrules.PendingRequest
	if err := json.Unmarshal(data, &listed); err != nil {
		return nil, fmt.Errorf("%s is not a hoplog gateway's list of actions", q.url)
	}
	var requests []*agentrules.PendingRequest
	var refused []error
	for _, pending := range listed {
		if err := pending.Check(); err != nil {
			refused = append(refused, fmt.Errorf("the request %s is refused: %w", pending.ID(), err))
		} else {
			requests = append(requests, &pending)
		}
	}
	return requests, errors.Join(refused...)
}

// Answer returns once the action's run has recorded the answer, or said why not.
func (q *RemoteQueue) Answer(ctx context.Context, a agentrules.Approval) error {
	body, err := json.Marshal(a)
	if err == nil {
		_, err = q.call(ctx, http.MethodPost, body)
	}
	return err
}

func (q *RemoteQueue) call(ctx context.Context, method string, body []byte) ([]byte, error) {
	// A key in ssh-agent may ask its holder at each use.
	if time.Since(q.proved) > proofLife/4 {
		token, err := newProof(q.signer, q.host, time.Now())
		if err != nil {
			return nil, err
		}
		q.client = q.client.As(token)
		q.proved = time.Now()
	}
	ctx, cancel := context.WithTimeout(ctx, approverWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, q.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := q.client.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the gateway: %w", err)
	}
	defer reply.Body.Close()
	// One request may pass the bound of a list, and base64 adds a third.
	data, err := io.ReadAll(io.LimitReader(reply.Body, 4*maxListed))
	if reply.StatusCode/100 != 2 {
		said := text.Short(strings.TrimSpace(string(data)), 300)
		return nil, fmt.Errorf("the gateway answered %d: %s", reply.StatusCode, said)
	}
	return data, err
}
