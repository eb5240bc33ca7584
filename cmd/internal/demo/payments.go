package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/verifier"
)

const paymentsBundle = "payments.hoplog"

// payBills plays the approver too, with a key that it never gives to the broker.
func (s *session) payBills(ctx context.Context) (string, error) {
	if s.recorder == nil {
		return "", errNoServers
	}
	approver, err := adversary.NewKey("approver")
	if err != nil {
		return "", err
	}
	bills := samples.SampleBills()
	provider := samples.NewProvider(bills...)
	job, err := provider.Job(approver.VKey())
	if err != nil {
		return "", err
	}
	job.Approvals, err = approvals.Open(s.private(approvals.Folder))
	if err != nil {
		return "", err
	}
	job.Out = s.kept(paymentsBundle)

	ctx, stop := context.WithCancelCause(ctx)
	approved := make(chan error)
	go func() {
		err := approve(ctx, job.Approvals, approver, provider, bills[1])
		if err != nil {
			stop(err)
		}
		approved <- err
	}()
	_, _, err = agent.Record(ctx, s.recorder, s.engine, job)
	stop(errors.New("no payment waited for approval"))
	// The run may end before the approver has read its receipt; the bundle settles that below.
	refusal := <-approved
	if err != nil {
		return "", err
	}
	if paid := provider.Payments(); !slices.Equal(paid, bills[:2]) {
		return "", errors.Join(fmt.Errorf("the provider paid %v", paid), refusal)
	}

	exposed := false
	options := verifier.Options{Require: []string{"policy", "approvals"}, Visit: func(hop *record.Hop) {
		for _, opening := range hop.Openings {
			exposed = exposed || bytes.Contains(opening.Data, []byte(samples.Account))
		}
	}}
	_, err = adversary.MustBeValid(s.verify(paymentsBundle, options))
	if err == nil && exposed {
		err = errors.New("the bundle holds the account number")
	}
	return fmt.Sprintf("fake money: %s paid, %s paid after a signed approval, %s refused; the account number stays hidden",
		bills[0].Cents, bills[1].Cents, bills[2].Cents), err
}

// approve grants the first action that waits, if it reads as the bill and that is still unpaid.
func approve(ctx context.Context, queue *approvals.Queue, key record.Signer, provider *samples.Provider, bill samples.Bill) error {
	for {
		pending, err := queue.Waiting()
		if err != nil {
			return err
		}
		if len(pending) == 0 {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(20 * time.Millisecond):
				continue
			}
		}
		t := pending[0]
		if !strings.Contains(t.Text, bill.Payee) || !strings.Contains(t.Text, bill.Cents.String()) {
			return fmt.Errorf("the approver is not shown the payee and the amount, but %q", t.Text)
		}
		if slices.Contains(provider.Payments(), bill) {
			return errors.New("the bill was paid before it was approved")
		}
		signed, err := t.Sign(key, true)
		if err != nil {
			return err
		}
		return queue.Answer(ctx, signed)
	}
}
