package payments_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/hoplog/runner/agent/payments"
)

func TestAPaymentIsBounded(t *testing.T) {
	p := payments.New()
	order := fmt.Appendf(nil, `{"reference":"a","payee":"A","cents":100000000001,"account":%q}`, payments.Account)
	if _, err := p.Tools()["pay"](t.Context(), order); !strings.Contains(fmt.Sprint(err), "from 0.01 to 1") || p.Total() != 0 {
		t.Errorf("got %v, and the provider has paid %v", err, p.Total())
	}
}
