//go:build unix

package workdir

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func planted(t *testing.T) string {
	dir, outside := t.TempDir(), t.TempDir()
	if err := errors.Join(
		os.WriteFile(outside+"/key", []byte("secret"), 0o600),
		os.Mkdir(dir+"/sub\xff", 0o700), os.WriteFile(dir+"/sub\xff/file", []byte("12345"), 0o600),
		os.Symlink(outside+"/key", dir+"/link"), os.Symlink(outside, dir+"/way-out"),
		os.Symlink("sub\xff", dir+"/way-in"), syscall.Mkfifo(dir+"/fifo", 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestOnlyRegularFilesAreRead(t *testing.T) {
	dir := planted(t)
	if data, err := ReadFile(dir, "sub\xff/file", 5); string(data) != "12345" {
		t.Errorf("got %q, %v", data, err)
	}
	for _, name := range []string{"link", "way-out/key", "way-in/file", "fifo", "fifo/x", "sub\xff"} {
		if _, err := ReadFile(dir, name, 100); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%q: %v", name, err)
		}
	}
	for name, want := range map[string]string{
		"sub\xff/file": "limit of 4 bytes", "../x": "not a path within", "/x": "not a path within", "x": "no such file",
	} {
		if _, err := ReadFile(dir, name, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestFileSwappedAfterTheLookIsRefused(t *testing.T) {
	defer func() { afterLook = func() {} }()
	for _, swap := range []string{"/fifo", "/link"} {
		dir := planted(t)
		afterLook = func() { os.Rename(dir+swap, dir+"/sub\xff/file") }
		if data, err := ReadFile(dir, "sub\xff/file", 100); err == nil {
			t.Errorf("%s was read as %q", swap, data)
		}
	}
}

func TestWalkListsLinksAndFollowsNone(t *testing.T) {
	var seen []string
	err := Walk(planted(t), func(e Entry) error {
		f, err := e.Open()
		if err == nil {
			f.Close()
		}
		if (err == nil) != e.Info.Mode().IsRegular() || (e.Link != "") != (e.Info.Mode().Type() == fs.ModeSymlink) {
			t.Errorf("%q: link %q, %v", e.Path, e.Link, err)
		}
		seen = append(seen, e.Path)
		return nil
	})
	if want := []string{"fifo", "link", "sub\xff", "sub\xff/file", "way-in", "way-out"}; err != nil || !slices.Equal(seen, want) {
		t.Errorf("saw %q, %v", seen, err)
	}
}

func TestWalkHasLimits(t *testing.T) {
	dir := t.TempDir()
	os.MkdirAll(dir+strings.Repeat("/d", MaxDepth+1), 0o700)
	pass := func(Entry) error { return nil }
	if err := Walk(dir, pass); err == nil || !strings.Contains(err.Error(), "nested more") {
		t.Errorf("too deep: %v", err)
	}
	if err := Walk(dir+"/d", pass); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	root, _ := os.OpenRoot(dir)
	defer root.Close()
	if err := (&walker{pass, 5}).walk(root, "", 1); err == nil || !strings.Contains(err.Error(), "entries") {
		t.Errorf("too many: %v", err)
	}
}
