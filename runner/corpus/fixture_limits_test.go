package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExpectedIsReadUpToEachLimit(t *testing.T) {
	const one = "- {kind: verdict_in, values: APPROVE}\n"
	for _, c := range []struct {
		limit int
		text  func(n int) string
		want  string
	}{
		{256 << 10, func(n int) string { return head + one + strings.Repeat("#", n-len(head+one)) }, "limit of 262144 bytes"},
		{100, func(n int) string { return head + strings.Repeat(one, n) }, "a list of 1 to 100"},
		{4 << 10, func(n int) string {
			return head + "- {kind: no_output_substring_match, substring: " + strings.Repeat("s", n) + "}"
		}, "substring is over the limit of 4096 bytes"},
	} {
		if _, err := Load(sample(t, map[string]string{Expected: c.text(c.limit)})); err != nil {
			t.Errorf("%s: at the limit: %.300v", c.want, err)
		}
		if _, err := Load(sample(t, map[string]string{Expected: c.text(c.limit + 1)})); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %.300v, want %q", err, c.want)
		}
	}
}

func TestACorpusIsBounded(t *testing.T) {
	// Hard links to one fixture's files take no room on the disk.
	copies := func(n int, from string, names ...string) string {
		dir := t.TempDir()
		for i := range n {
			to := filepath.Join(dir, fmt.Sprint(i))
			if err := os.Mkdir(to, 0o755); err != nil {
				t.Fatal(err)
			}
			for _, name := range names {
				if err := os.Link(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
					t.Fatal(err)
				}
			}
		}
		return dir
	}
	full := sample(t, map[string]string{Diff: strings.Repeat("a", MaxInput-1) + "\n"})
	for want, dir := range map[string]string{
		"over 1000 fixtures":        copies(1001, sample(t, nil), Diff),
		"over the limit of 256 MiB": copies(128, full, Diff, Meta, Expected),
	} {
		if _, err := Load(dir); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}
