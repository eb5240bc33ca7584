//go:build long && linux

package systemtest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	s3log "example.com/hoplog/log/s3"
)

func TestLongPruneReadsEachRunBackFromS3(t *testing.T) {
	s := newSite(t)
	s.startS3()
	must(0, os.WriteFile(s.path("events.jsonl"), []byte(`{"note":"parcel"}`+"\n"), 0o600))
	record := func() string {
		said := s.run(0, "record", "--events", "events.jsonl", "--out", "bundles/")
		return regexp.MustCompile(`[0-9a-f]{32}`).FindString(said)
	}
	prune := func(status int, want string, flags ...string) string {
		t.Helper()
		said := s.run(status, append([]string{"prune", "--older-than", "0s"}, flags...)...)
		if !strings.Contains(said, want) {
			t.Fatalf("%q is not in:\n%s", want, said)
		}
		return said
	}

	record()
	s.run(0, "search", "parcel")
	prune(2, "check that it exists", "--archive", "s3://no-such-bucket")
	prune(0, "archive, then remove", "--archive", "s3://evidence/runs", "--dry-run")
	url := regexp.MustCompile(`s3://\S+`).FindString(prune(0, "Removed 1 run", "--archive", "s3://evidence/runs"))
	s.run(0, "archive", "get", url, "--out", "fetched.hoplog")
	s.run(0, "verify", "fetched.hoplog", "--trust", s.home.TrustFile())
	if said := s.run(0, "search", "parcel"); !strings.Contains(said, "No hop matches") {
		t.Error(said)
	}

	// An earlier copy counts only while it is whole, and ends where the run does.
	id := record()
	url = strings.TrimSpace(s.run(0, "archive", "put", id, "--to", "s3://evidence/runs"))
	prune(0, "remove: its copy is "+url, "--dry-run")
	prune(0, "archive, then remove", "--archive", "s3://evidence/other", "--dry-run")
	store := must(s3log.OpenStore(s.ctx, "s3://evidence"))
	must(0, store.Put(s.ctx, strings.TrimPrefix(url, "s3://evidence/"), strings.NewReader("altered")))
	prune(1, "is not what was archived")
	s.run(0, "archive", "put", id, "--to", "s3://evidence/runs")
	s.run(0, "export", id, "--release", "--out", "released.hoplog")
	prune(1, "has no copy")
	s.run(0, "archive", "put", id, "--to", "s3://evidence/runs")
	prune(0, "Removed 1 run")
	s.run(0, "log", "check")
}
