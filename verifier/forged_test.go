package verifier_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/internal/forge"
)

// eventRun returns a running stream of three events, among other people's entries.
func eventRun(seed uint64) *forge.Run {
	r := forge.Unopened(seed)
	r.Noise(5)
	return startEvents(r)
}

func startEvents(r *forge.Run) *forge.Run {
	r.Open(record.Setting{})
	r.Freeze("events/1", nil)
	r.Noise(2)
	r.Start()
	for _, text := range []string{`{"n":1}`, `{"n":2}`, `{"n":3}`} {
		addEvent(r, text)
		r.Noise(1)
	}
	return r
}

func addEvent(r *forge.Run, text string) {
	r.Add(forge.Hop{From: "source", Kind: "event", Content: forge.Content{"event": text}})
}

func judge(t testing.TB, zip []byte, options verifier.Options) *verifier.Report {
	t.Helper()
	report, err := verifier.Verify(bytes.NewReader(zip), int64(len(zip)), options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestHonestRunIsValid(t *testing.T) {
	r := eventRun(1)
	r.Seal()
	r.Noise(3)
	r.Release()
	r.Noise(9)
	report := judge(t, r.Bundle(), verifier.Options{Trust: r.Trust(), ExpectState: "RELEASED", RunID: r.ID.String()})
	if report.Verdict != verifier.Valid || report.Hops != 8 || report.Subject != forge.Subject {
		t.Fatalf("%+v", report)
	}
}

func TestACosignatureFromTheReadersFutureIsNotCounted(t *testing.T) {
	r := forge.Unopened(1)
	witness := r.LiveWitness("witness.example")
	r.Log.Cosigners = append(r.Log.Cosigners, witness)
	startEvents(r).Seal()
	pins := fmt.Sprintf("log %s\nwitness w %s\nquorum w\n", r.Log.Key.VKey(), witness.VKey())
	options := verifier.Options{Trust: must(trust.Parse("trust", []byte(pins))), Now: r.Now}
	if c := judge(t, r.Bundle(), options).Check("witnesses"); c.Status != verifier.Pass {
		t.Errorf("on the day: %+v", c)
	}
	options.Now = r.Now.AddDate(0, 0, -400)
	c := judge(t, r.Bundle(), options).Check("witnesses")
	if c.Status != verifier.Missing || !strings.Contains(c.Detail, "in the future by this machine's clock") {
		t.Errorf("400 days before: %+v", c)
	}
}
