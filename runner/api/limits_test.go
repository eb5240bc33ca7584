package api

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
)

func TestRequestsAreTakenUpToEachLimit(t *testing.T) {
	r := newRig(t).create(Settings{})
	// The spaces are inside the object, so that no reader can stop before them.
	padded := func(fields string) func(int64) string {
		return func(n int64) string { return "{" + strings.Repeat(" ", int(n)-len(fields)-2) + fields + "}" }
	}
	settings := `"subject": "s", "reviewer": "` + r.reviewer.VKey() + `"`
	const year = 366 * 24 * 3600 * 1000
	for _, c := range []struct {
		role    Role
		request string
		limit   int64
		body    func(n int64) string
		status  int
		want    string
	}{
		{Host, "POST /v1/runs", 4 << 20, padded(settings), 413, "4194304"},
		{Blue, "PUT RUN/defence", 4 << 20, padded(""), 413, "4194304"},
		{Host, "POST /v1/runs", year, func(n int64) string { return fmt.Sprintf(`{%s, "token_ttl_ms": %d}`, settings, n) }, 400, "366 days"},
		{Host, "POST RUN/tokens", year, func(n int64) string { return fmt.Sprintf(`{"role": "red", "ttl_ms": %d}`, n) }, 400, "366 days"},
		{Operator, "POST RUN/fail", 1000, func(n int64) string { return `{"reason": "` + strings.Repeat("x", int(n)) + `"}` }, 400, "1 to 1000 bytes"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if status, body := r.raw(c.role, method, path, c.body(c.limit+1)); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s: got %d %.200s, want %d and %q", c.request, status, body, c.status, c.want)
		}
		if status, body := r.raw(c.role, method, path, c.body(c.limit)); status/100 != 2 {
			t.Errorf("%s at the limit: got %d %.200s", c.request, status, body)
		}
	}
}

func TestTokenAndKeptFilesAreBounded(t *testing.T) {
	sparse := func(size int64) string {
		path := filepath.Join(t.TempDir(), "file")
		must(0, os.WriteFile(path, nil, 0o600))
		must(0, os.Truncate(path, size))
		return path
	}
	for want, err := range map[string]error{
		"limit of 4 KiB":    errorOf(LoadToken(sparse(4<<10 + 1))),
		"limit of 1024 MiB": errorOf(LoadKept(sparse(1<<30+1), record.RunID{})),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
