package endpoint_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/runner/endpoint"
)

func TestFilesOfEventsAndRulesAreBounded(t *testing.T) {
	sparse := func(size int64) string {
		path := filepath.Join(t.TempDir(), "file")
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Truncate(path, size))
		return path
	}
	_, events := endpoint.Read(sparse(512<<20+1), endpoint.ReadOptions{})
	_, rules := endpoint.LoadRules(sparse(1<<20 + 1))
	for want, err := range map[string]error{"limit of 512 MiB": events, "limit of 1 MiB": rules} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
