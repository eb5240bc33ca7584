package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileOfStepsIsBounded(t *testing.T) {
	load := func(size int) error {
		const step = "- chat: hello\n#"
		path := filepath.Join(t.TempDir(), "steps.yaml")
		if err := os.WriteFile(path, []byte(step+strings.Repeat("x", size-len(step))), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := LoadScript(path)
		return err
	}
	if err := load(4 << 20); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := load(4<<20 + 1); !strings.Contains(fmt.Sprint(err), "steps.yaml: the file is over the limit of 4 MiB") {
		t.Errorf("got %v", err)
	}
}
