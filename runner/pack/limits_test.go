package pack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %.300v, want %q", err, want)
	}
}

func TestAPacksFileIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.jsonl")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, 256<<20+1); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path, Options{})
	wantRefusal(t, err, "p.jsonl: the file is over the limit of 256 MiB")

	_, err = Parse("p.yaml", []byte("- a\n#"+strings.Repeat("x", 32<<20)), Options{})
	wantRefusal(t, err, "p.yaml: the file is over the limit of 32 MiB for YAML")
}

func TestCasesAreBounded(t *testing.T) {
	// Starting near the limit saves reading a million cases.
	r, _ := newReader("p.txt", Options{})
	r.cases = make([]Case, 999_999, 1_000_001)
	_, err := r.read([]byte("the last\none more\n"))
	wantRefusal(t, err, "p.txt:2: the pack is over the limit of 1000000 cases")
}

func TestFieldsAreBounded(t *testing.T) {
	object := func(fields int) []byte {
		text := []byte(`[{"prompt": "a"`)
		for i := range fields - 1 {
			text = fmt.Appendf(text, `, "f%d": 0`, i)
		}
		return append(text, "}]"...)
	}
	for _, name := range []string{"p.json", "p.yaml"} {
		if _, err := Parse(name, object(16384), Options{}); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		_, err := Parse(name, object(16385), Options{})
		wantRefusal(t, err, "16384 fields")
	}
}

func TestAHeaderIsSoughtOnlyAtTheStart(t *testing.T) {
	table := func(title int) []byte { return []byte(strings.Repeat("t", title) + "\nid,prompt\n1,a\n") }
	if _, err := Parse("p.csv", table(255<<10), Options{}); err != nil {
		t.Errorf("within the limit: %v", err)
	}
	_, err := Parse("p.csv", table(256<<10), Options{})
	wantRefusal(t, err, "p.csv:1: ")
}
