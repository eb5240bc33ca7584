package runner_test

import (
	"archive/zip"
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
)

func paragraph() (text string) {
	for range 80 {
		text += rand.Text()
	}
	return text
}

// The second turn copies the first in the journal, and both hide the same value.
func TestOneOfTwoLikeHopsIsWithheldOrShreddedAlone(t *testing.T) {
	rec := must(runner.Connect(t.Context(), runner.Config{Home: t.TempDir()}))
	defer rec.Close()
	shared, aside, secret := paragraph(), paragraph(), paragraph()
	var first uint64
	job := runner.Job{Subject: "turns", Rules: rules.Events3}
	id := must(rec.Record(t.Context(), job, func(_ context.Context, run *runner.Run) error {
		first = run.Len()
		for _, text := range []string{shared + aside, shared} {
			must(run.Add(journal.Hop{From: "source", To: "recorder", Kind: rules.KindEvent, Content: []journal.Content{
				journal.Bytes(rules.KindEvent, []byte(text)), journal.Hidden("hidden.1", []byte(secret)),
			}}))
		}
		return nil
	})).Run
	stored := string(must(os.ReadFile(filepath.Join(rec.Home.RunDir(id), "journal"))))
	if strings.Count(stored, shared) != 1 || strings.Contains(stored, secret[:32]) {
		t.Fatal("the journal must hold the shared text once, and the hidden value never")
	}
	if _, _, err := runner.Shred(rec.Home, id, []runner.Field{{Seq: first, Name: "hidden.1"}}); err != nil {
		t.Fatal(err)
	}

	path := must(rec.ExportFile(t.Context(), id, t.TempDir(), runner.ExportOptions{
		Keep:     func(hop *record.Hop, _ string) bool { return hop.Leaf.Seq != first },
		Disclose: []runner.Field{{Seq: first + 1, Name: "hidden.1"}},
	}))
	report := must(verifier.VerifyFile(path, verifier.Options{Trust: rec.Trust, AllowWithheld: true}))
	if report.Verdict != verifier.Valid {
		t.Error(report.Why())
	}
	members := must(zip.OpenReader(path))
	defer members.Close()
	openings := string(must(fs.ReadFile(members, "openings")))
	if !strings.Contains(openings, shared) || !strings.Contains(openings, secret) {
		t.Error("the second hop is not whole")
	}
	if strings.Contains(openings, aside[:32]) {
		t.Error("the bundle holds what only the withheld hop said")
	}
}
