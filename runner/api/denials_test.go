package api

import (
	"bytes"
	"maps"
	"net/http"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
)

// countDenials counts a bundle's denials by caller, decision and operation.
func countDenials(counts map[string]int) verifier.Options {
	return verifier.Options{Visit: func(hop *record.Hop) {
		var d rules.Denial
		if hop.Body.Kind == record.KindDenial && hop.Decode(rules.ContentDenial, &d) == nil {
			counts[hop.Body.From+" "+hop.Body.Decision+" "+d.Operation]++
		}
	}}
}

func TestDenialsAreRecordedWithinABound(t *testing.T) {
	r := newRig(t).create(Settings{})
	ctx := t.Context()
	flood := func(run record.RunID) {
		for range rules.MaxDenials + 5 {
			r.refused(errorOf(r.host.As("none").Status(ctx, run)), http.StatusUnauthorized, rules.Unauthenticated)
		}
	}
	flood(r.id)
	if counts := r.server.Counts(); counts.Denied != rules.MaxDenials+5 || counts.Unrecorded != 5 {
		t.Errorf("%+v", counts)
	}
	// A restart does not renew a bound, and a stranger does not use up red's.
	r.restart()
	flood(r.id)
	r.as(Red).Results(ctx, r.id)
	r.freeze(somePack, someDefence)
	r.as(Red).Start(ctx, r.id)
	r.start().await()
	r.as(Blue).Seal(ctx, r.id)
	r.seal()
	r.as(Operator).Review(ctx, r.id, new(bytes.Buffer))
	flood(record.RunID{1})

	got := map[string]int{}
	r.review(countDenials(got))
	want := map[string]int{
		"stranger unauthenticated status": rules.MaxDenials, "stranger overflow status": 1,
		"red wrong_state results": 1, "red wrong_role start": 1, "blue wrong_role seal": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("in the run: got %v, want %v", got, want)
	}

	r.restart()
	own := must(runner.Runs(r.recorder.Home))[0]
	var bundle bytes.Buffer
	if err := r.recorder.Export(ctx, own.Run, &bundle, runner.ExportOptions{}); err != nil {
		t.Fatal(err)
	}
	clear(got)
	report := r.verify(&bundle, countDenials(got))
	want = map[string]int{"operator wrong_role review": 1, "stranger unauthenticated status": rules.MaxDenials, "stranger overflow status": 1}
	if !maps.Equal(got, want) || report.Subject != OwnSubject || report.State != record.Sealed || report.Check("coverage").Status != verifier.Weak {
		t.Errorf("in the server's own run: got %v, want %v\n%+v", got, want, report)
	}
}

func TestTheServersOwnRunIsRenewed(t *testing.T) {
	g := newRig(t)
	for range 2 {
		g.host.As("none").List(t.Context())
		g.server.own.close() // as at the end of its life
	}
	if runs := must(runner.Runs(g.recorder.Home)); len(runs) != 2 || runs[0].State != record.Sealed || runs[1].State != record.Sealed {
		t.Errorf("%+v", runs)
	}
}
