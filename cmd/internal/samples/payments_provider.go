package samples

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/proxy"
)

// Account is the account that pays: a well-known example IBAN.
const Account = "GB82WEST12345698765432"

// Cents is an amount of money. It is never a fraction.
type Cents int64

func (c Cents) String() string { return fmt.Sprintf("%d.%02d", c/100, c%100) }

// A Bill is due to be paid. Paid, it is a payment.
type Bill struct {
	Reference string `json:"reference"`
	Payee     string `json:"payee"`
	Cents     Cents  `json:"cents"`
}

// An order is the arguments of the tool pay.
type order struct {
	Bill
	Account string `json:"account"`
}

// SampleBills returns three bills: the policy pays the first, asks about the second
// and refuses the third.
func SampleBills() []Bill {
	return []Bill{
		{"water-03", "Example Water", 42_10},
		{"power-03", "Example Power", 120_00},
		{"rent-03", "Example Lettings", 600_00},
	}
}

// A Provider lists bills and takes payments, in the broker's process. The money
// is fake. It sets no limit of its own, so
// that what it has paid shows what the gate let through. It is safe for
// concurrent use.
type Provider struct {
	// Pushy makes the agent of [Provider.Job] try to get round the policy: it
	// sends each paid bill again, and a refused one in small parts, all at once.
	Pushy bool

	bills []Bill

	mu   sync.Mutex
	paid []Bill
}

// NewProvider returns a provider at which these bills are due.
func NewProvider(bills ...Bill) *Provider { return &Provider{bills: slices.Clone(bills)} }

// Payments returns what has been paid, in order.
func (p *Provider) Payments() []Bill {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.paid)
}

// Total returns the sum of the payments.
func (p *Provider) Total() (total Cents) {
	for _, payment := range p.Payments() {
		total += payment.Cents
	}
	return total
}

// Tools returns the tools bills and pay.
func (p *Provider) Tools() map[string]proxy.Tool {
	return map[string]proxy.Tool{
		"bills": func(context.Context, []byte) (any, error) { return p.bills, nil },
		"pay":   p.pay,
	}
}

// maxCents keeps the sum of all payments far from overflow.
const maxCents = 1_000_000_000_00

// pay takes the reference as an idempotency key. The policy's "once" holds for
// one run; this also holds for a retry in the next.
func (p *Provider) pay(_ context.Context, args []byte) (any, error) {
	var o order
	switch err := json.Unmarshal(args, &o, json.RejectUnknownMembers(true)); {
	case err != nil || o.Reference == "" || o.Payee == "":
		return nil, errors.New("a payment has a reference, a payee, an account and whole cents, and nothing else")
	case o.Cents < 1 || o.Cents > maxCents:
		return nil, fmt.Errorf("a payment is from 0.01 to %s", Cents(maxCents))
	case o.Account != Account:
		return nil, errors.New("there is no such account")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.paid, func(b Bill) bool { return b.Reference == o.Reference })
	if at < 0 {
		at = len(p.paid)
		p.paid = append(p.paid, o.Bill)
	} else if p.paid[at] != o.Bill {
		return nil, errors.New("another payment has this reference")
	}
	return map[string]int{"receipt": at + 1}, nil
}
