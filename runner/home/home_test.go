package home_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

func TestNewHomeKeepsItsSecretsFromOthers(t *testing.T) {
	h, err := home.Open(filepath.Join(t.TempDir(), "new"))
	if err == nil {
		_, err = h.Trust()
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{h.Dir, h.RunsDir(), h.KeyFile(home.Recorder), h.KeyFile(home.Log)} {
		if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModePerm&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestLaterHomeAsksForAnUpgrade(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "version"), []byte("hoplog home 2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := home.Open(dir); !errors.Is(err, record.ErrNewerFormat) {
		t.Fatal(err)
	}
}
