package audit_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/log/audit"
	"example.com/hoplog/log/record"
)

var (
	twoTries = record.PlanTag{ID: strings.Repeat("a", 32), Attempts: 2}
	oneTry   = record.PlanTag{ID: strings.Repeat("b", 32), Attempts: 1}
)

func TestAttemptsAtAPlanCountWhateverTheirSubjectKeyOrEnding(t *testing.T) {
	failed := open(bob, twoTries.On("warm-up")).end(record.Failed)
	ours := open(alice, twoTries.On("s")).hops(1).seal()
	unplanned := open(alice, "s").hops(1).seal()
	r := checkBundle(t, ours, failed.leaves, unplanned.leaves, ours.leaves)
	expect(t, r, audit.Valid, "FAILED/2 SEALED/3 SEALED/3")
	wantText(t, r.Under("s"), "allows 2 attempts, and has 2. The bundle's run is number 2.", "warm-up\n",
		`Under the subject "s" it is attempt 2 of 2`)

	// It is another recorder's run, and it still counts against the bundle.
	extra := open(newKey("fresh"), twoTries.On("other"))
	parts := [][][]byte{failed.leaves, ours.leaves, extra.leaves}
	for _, r := range []*audit.Report{
		checkBundle(t, ours, parts...), check(t, audit.Config{Log: newLog(t, parts...).dir}),
	} {
		expect(t, r, audit.Invalid, "FAILED/2 SEALED/3 UNFINISHED/1; too-many-attempts by recorder")
		wantText(t, r, "in run "+extra.last.Run.String(), "allows 2 attempts, and 3 were opened: 1 too many")
	}
}

func TestAnotherPlansFaultDoesNotSpoilABundle(t *testing.T) {
	ours := open(alice, twoTries.On("s")).hops(1).seal()
	other := oneTry.On("s")
	r := checkBundle(t, ours, ours.leaves, open(alice, other).leaves, open(alice, other).leaves)
	if r.Verdict != audit.Valid || len(r.OtherFaults) != 1 || len(r.Plans) != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestAResumedAuditKeepsCountingAPlan(t *testing.T) {
	l := newLog(t, open(alice, oneTry.On("s")).leaves)
	server := httptest.NewServer(http.FileServer(http.Dir(l.dir)))
	defer server.Close()
	config := audit.Config{Log: server.URL, State: t.TempDir()}
	expect(t, check(t, config), audit.Valid, "UNFINISHED/1")
	l.append(open(bob, oneTry.On("t")).leaves).publish()
	r := check(t, config)
	tooMany := func(f audit.Fault) bool { return f.Kind == audit.TooManyAttempts }
	if r.Resumed != 1 || !slices.ContainsFunc(r.Faults, tooMany) {
		t.Errorf("got %+v", r)
	}
}
