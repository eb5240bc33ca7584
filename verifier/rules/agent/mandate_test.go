package agentrules_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

func terms() agentrules.MandateTerms {
	return agentrules.MandateTerms{
		Origin: "example.com/log", Actions: []policy.Type{policy.TypeHTTP, policy.TypeTool},
		Hosts: []string{"*.example.com"}, Tools: []string{"pay", "bills"},
		Budget:  &agentrules.Budget{Tools: []string{"pay"}, Of: "args.cents", Max: 100},
		Expires: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC),
	}
}

func sign(t agentrules.MandateTerms) (*agentrules.Mandate, error) {
	text, _ := record.GenerateKey("owner")
	key, _ := record.ParseKey(text)
	return agentrules.SignMandate(t, key)
}

func TestMandateBytesAreAsSpecified(t *testing.T) {
	m, err := sign(terms())
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(m.Signed), "\n")
	signature, _ := base64.StdEncoding.DecodeString(lines[1])
	public, _ := record.PublicKey(m.Signer)
	message := "hoplog/1 mandate\nexample.com/log\n" + strings.Repeat("0", 32) + "\n" + lines[0]
	if len(lines) != 3 || !ed25519.Verify(public, []byte(message), signature) {
		t.Errorf("the signature in %s is not over %q", m.Signed, message)
	}
}

func TestAnyChangeIsRefused(t *testing.T) {
	m, _ := sign(terms())
	for i := range m.Signed {
		changed := bytes.Clone(m.Signed)
		changed[i] ^= 1
		if _, err := agentrules.ParseMandate(changed); err == nil {
			t.Errorf("accepted: %s", changed)
		}
	}
	text := string(m.Signed)
	for changed, want := range map[string]string{
		strings.Replace(text, `"max":100`, `"max":900`, 1): "changed after it was signed",
		strings.ReplaceAll(text, "\n", "\r\n"):             "line endings",
		text + text:                                        "not a mandate",
		strings.Repeat(" ", agentrules.MaxMandateSize+1):   "at most",
	} {
		if _, err := agentrules.ParseMandate([]byte(changed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := agentrules.ParseMandate([]byte(`{"version":2}`)); !errors.Is(err, record.ErrNewerFormat) {
		t.Errorf("a later version: %v", err)
	}
}

func TestUnclearTermsAreNotSigned(t *testing.T) {
	for want, change := range map[string]func(*agentrules.MandateTerms){
		"origin":                    func(t *agentrules.MandateTerms) { t.Origin = "a\nb" },
		"needs an expiry":           func(t *agentrules.MandateTerms) { t.Expires = time.Time{} },
		"list of hosts":             func(t *agentrules.MandateTerms) { t.Hosts = nil },
		"list of tools":             func(t *agentrules.MandateTerms) { t.Actions = t.Actions[:1] },
		"is no host":                func(t *agentrules.MandateTerms) { t.Hosts = []string{"https://example.com"} },
		"action is one of":          func(t *agentrules.MandateTerms) { t.Actions = append(t.Actions, "shell") },
		"that the mandate lists":    func(t *agentrules.MandateTerms) { t.Budget.Tools = []string{"play"} },
		"with max from 1":           func(t *agentrules.MandateTerms) { t.Budget.Max = 0 },
		"only when may read advice": func(t *agentrules.MandateTerms) { t.Budget.Of = "advice.burst" },
	} {
		unclear := terms()
		change(&unclear)
		if _, err := sign(unclear); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	m, _ := sign(terms())
	f.Add(m.Signed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := agentrules.ParseMandate(data); err == nil && (m.Bounds == nil || !bytes.Equal(m.Signed, data)) {
			t.Errorf("%q gives %+v", data, m)
		}
	})
}

func ExampleParseMandate() {
	signed, _ := sign(terms())
	m, _ := agentrules.ParseMandate(signed.Signed)
	fmt.Println(m.MandateTerms)
	fmt.Println(m.InForce(m.Expires.Add(-time.Second)), m.InForce(m.Expires))
	// Output:
	// http to *.example.com; the tools pay, bills; args.cents of pay up to 100 in all runs together; until 2030-01-31T00:00:00Z
	// <nil> the mandate expired at 2030-01-31T00:00:00Z
}
