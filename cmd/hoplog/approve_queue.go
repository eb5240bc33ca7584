package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/gateway"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/home"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// An approvalQueue is this home's, or a gateway's.
type approvalQueue interface {
	Waiting(context.Context) ([]*agentrules.PendingRequest, error)
	Answer(context.Context, agentrules.Approval) error
}

type localQueue struct{ *approvals.Queue }

func (q localQueue) Waiting(context.Context) ([]*agentrules.PendingRequest, error) {
	return q.Queue.Waiting()
}

func (f *approveFlags) openQueue() (approvalQueue, error) {
	if f.server != "" {
		return f.dialQueue()
	}
	h, err := home.Open("")
	if err != nil {
		return nil, err
	}
	queue, err := approvals.Open(h.Path(approvals.Folder))
	return localQueue{queue}, err
}

func (f *approveFlags) dialQueue() (approvalQueue, error) {
	if f.key == "" {
		return nil, errors.New("a gateway shows an action only to its approvers: name your key with --key FILE")
	}
	signer, err := signingKey(f.key, nil)
	if err != nil {
		return nil, err
	}
	options, err := clientOptions(f.ca, f.allowPlainHTTP)
	if err != nil {
		return nil, err
	}
	return gateway.DialQueue(f.server, signer, options)
}

// clientOptions returns what --ca and --allow-plain-http ask for.
func clientOptions(ca string, allowPlainHTTP bool) (api.ClientOptions, error) {
	options := api.ClientOptions{AllowPlainHTTP: allowPlainHTTP}
	if ca == "" {
		return options, nil
	}
	pem, err := text.ReadBytes(ca, 4<<20)
	if err != nil {
		return options, err
	}
	options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	if !options.TLS.RootCAs.AppendCertsFromPEM(pem) {
		return options, fmt.Errorf("%s holds no PEM certificate", ca)
	}
	return options, nil
}
