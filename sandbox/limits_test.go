//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEntriesOfAPrivateMountAreBounded(t *testing.T) {
	dir := t.TempDir()
	add := func(n int) {
		path := filepath.Join(dir, fmt.Sprint(n))
		if err := errors.Join(os.Chmod(dir, 0o700), os.WriteFile(path, nil, 0o644), os.Chmod(path, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for n := range 200 {
		add(n)
	}
	mounts, mount := map[string]string{}, Mount{Source: dir, Target: "/data"}
	if err := expose(mounts, mount, ""); err != nil || len(mounts) != 200 {
		t.Errorf("at the limit: %d mounts, and %v", len(mounts), err)
	}
	add(200)
	if err := expose(mounts, mount, ""); !strings.Contains(fmt.Sprint(err), "at most 200 entries") {
		t.Errorf("got %v", err)
	}
}
