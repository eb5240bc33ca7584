package study

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileOfRawDataIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raw.jsonl")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 256<<20+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Recompute(path); !strings.Contains(fmt.Sprint(err), "limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}
