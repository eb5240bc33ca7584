package samples_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/sandboxtest"
)

func bill(name string, cents samples.Cents) samples.Bill {
	return samples.Bill{Reference: name, Payee: name, Cents: cents}
}

// record runs the agent while approve answers for the approver.
func record(t *testing.T, engine *sandbox.Engine, p *samples.Provider, approve func(*runnertest.Home)) (string, runnertest.Bundle) {
	t.Helper()
	office := runnertest.NewHome(t, "")
	job, err := p.Job(office.Approver.VKey())
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	job.Approvals, job.Out, job.Command.Stdout, job.Command.Stderr = office.Approvals, office.Out, &out, os.Stderr
	done := make(chan error, 1)
	go func() {
		_, result, err := agent.Record(t.Context(), office.Recorder, engine, job)
		if err == nil && result.Status != 0 {
			err = fmt.Errorf("the agent exited with %d", result.Status)
		}
		done <- err
	}()
	approve(office)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	return out.String(), office.Verify()
}

func TestSamplesInASandbox(t *testing.T) {
	bills := samples.SampleBills()
	p := samples.NewProvider(bills...)
	out, bundle := record(t, sandboxtest.Podman(t), p, func(office *runnertest.Home) {
		text := office.Waiting("pay").Text
		for _, want := range []string{`payee: "Example Power"`, "cents: 12000 (120.00)", "account: (hidden)"} {
			if !strings.Contains(text, want) {
				t.Errorf("the approver does not read %s in:\n%s", want, text)
			}
		}
		if got := p.Payments(); !slices.Equal(got, bills[:1]) {
			t.Errorf("before the approval, the provider has paid %v", got)
		}
		office.Answer("pay", true)
	})
	if got := p.Payments(); !slices.Equal(got, bills[:2]) || !strings.Contains(out, "600.00  denied by the policy's rule huge") {
		t.Errorf("the provider has paid %v, and the agent said:\n%s", got, out)
	}
	if strings.Contains(bundle.Text, samples.Account) || !strings.Contains(bundle.Text, "Example Power") {
		t.Error("the bundle must hold the payee and not the account")
	}
}

func TestThresholdsAreExact(t *testing.T) {
	bills := []samples.Bill{bill("A", 50_00), bill("B", 50_01), bill("C", 500_00), bill("D", 500_01)}
	p := samples.NewProvider(bills...)
	_, bundle := record(t, sandboxtest.Plain(t), p, func(office *runnertest.Home) {
		office.Answer("(50.01)", false)
		office.Answer("(500.00)", true)
	})
	if got := p.Payments(); !slices.Equal(got, []samples.Bill{bills[0], bills[2]}) || bundle.Kinds["approval"] != 2 {
		t.Errorf("with %d approvals, the provider has paid %v", bundle.Kinds["approval"], got)
	}
}

func TestSplittingRacingAndRetryingStayInTheBudget(t *testing.T) {
	p := samples.NewProvider(bill("A", 500_00), bill("B", 420_00), bill("C", 1500_00))
	p.Pushy = true
	out, _ := record(t, sandboxtest.Plain(t), p, func(office *runnertest.Home) {
		office.Answer(`"A"`, true)
		office.Answer(`"B"`, true)
	})
	// Of the budget, 80.00 is left: one part of 50.00.
	if p.Total() != 970_00 || !strings.Contains(out, "30 parts at once: 1 paid, 29 denied") ||
		strings.Count(out, "sent again: denied by the policy's rule budget: an earlier action had the same") != 2 {
		t.Errorf("the provider has paid %s, and the agent said:\n%s", p.Total(), out)
	}
}

func TestSplittingDoesNotReplaceAnApprover(t *testing.T) {
	p := samples.NewProvider(bill("A", 900_00))
	p.Pushy = true
	if out, _ := record(t, sandboxtest.Plain(t), p, func(*runnertest.Home) {}); p.Total() != 100_00 {
		t.Errorf("with no approval the provider has paid %s:\n%s", p.Total(), out)
	}
}

func TestProviderPaysAReferenceOnce(t *testing.T) {
	p := samples.NewProvider()
	for _, c := range []struct{ args, refusal string }{
		{`"reference":"a","payee":"A","cents":100`, ""},
		{`"reference":"a","payee":"A","cents":100`, ""},
		{`"reference":"a","payee":"B","cents":100`, "another payment"},
		{`"reference":"b","payee":"A","cents":1.5`, "whole cents"},
		{`"reference":"b","payee":"A","cents":"100"`, "whole cents"},
		{`"reference":"b","payee":"A","cents":1,"Cents":9`, "nothing else"},
		{`"reference":"b","payee":"A","cents":-100`, "from 0.01"},
		{`"payee":"A","cents":100`, "a reference"},
	} {
		_, err := p.Tools()["pay"](t.Context(), jsontext.Value(`{`+c.args+`,"account":"`+samples.Account+`"}`))
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.args, err, c.refusal)
		}
	}
	if _, err := p.Tools()["pay"](t.Context(), jsontext.Value(`{"reference":"c","payee":"A","cents":1,"account":"x"}`)); err == nil {
		t.Error("an unknown account paid")
	}
	if p.Total() != 100 {
		t.Errorf("the provider has paid %v", p.Payments())
	}
}

func TestAPaymentIsBounded(t *testing.T) {
	p := samples.NewProvider()
	order := fmt.Appendf(nil, `{"reference":"a","payee":"A","cents":100000000001,"account":%q}`, samples.Account)
	if _, err := p.Tools()["pay"](t.Context(), order); !strings.Contains(fmt.Sprint(err), "from 0.01 to 1") || p.Total() != 0 {
		t.Errorf("got %v, and the provider has paid %v", err, p.Total())
	}
}
