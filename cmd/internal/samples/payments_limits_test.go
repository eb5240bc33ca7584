package samples_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/hoplog/cmd/internal/samples"
)

func TestAPaymentIsBounded(t *testing.T) {
	p := samples.NewProvider()
	order := fmt.Appendf(nil, `{"reference":"a","payee":"A","cents":100000000001,"account":%q}`, samples.Account)
	if _, err := p.Tools()["pay"](t.Context(), order); !strings.Contains(fmt.Sprint(err), "from 0.01 to 1") || p.Total() != 0 {
		t.Errorf("got %v, and the provider has paid %v", err, p.Total())
	}
}
