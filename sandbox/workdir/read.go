// Package workdir reads back what a workload left in a folder. Call [ReadFile]
// for one file or [Walk] for all, once the sandbox is closed.
//
// The workload chose every name and kind of file there. So no link is
// followed, not even one that stays inside, and only regular files are opened:
// a link could point at the runner's keys, and a FIFO would block for ever.
package workdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The limits of [Walk]. Past one, it fails.
const (
	MaxEntries = 1_000_000
	MaxDepth   = 128
)

// ErrNotRegular is the error for a link, FIFO, socket, device or folder where
// a file was expected, and for a path that leads through one that is no folder.
var ErrNotRegular = errors.New("not a regular file")

// Open opens the regular file name, a slash-separated path within dir.
func Open(dir, name string) (*os.File, error) {
	if !filepath.IsLocal(filepath.FromSlash(name)) || slices.Contains(strings.Split(name, "/"), "..") {
		return nil, fmt.Errorf("%q is not a path within the folder", name)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { root.Close() }()
	parts := strings.Split(path.Clean(name), "/")
	for _, part := range parts[:len(parts)-1] {
		next, err := descend(root, part)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		root.Close()
		root = next
	}
	f, err := open(root, parts[len(parts)-1])
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return f, nil
}

// ReadFile reads the regular file name, which may hold at most limit bytes.
func ReadFile(dir, name string, limit int64) ([]byte, error) {
	f, err := Open(dir, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%q is over the limit of %d bytes", name, limit)
	}
	return data, err
}

// afterLook lets a test swap a file between the look at it and its opening.
var afterLook = func() {}

func open(dir *os.Root, name string) (*os.File, error) {
	seen, err := dir.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	afterLook()
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if got, err := f.Stat(); err != nil || !os.SameFile(seen, got) || !got.Mode().IsRegular() {
		f.Close()
		return nil, ErrNotRegular
	}
	return f, nil
}

func descend(dir *os.Root, name string) (*os.Root, error) {
	seen, err := dir.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, ErrNotRegular
	}
	sub, err := dir.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if got, err := sub.Stat("."); err != nil || !os.SameFile(seen, got) {
		sub.Close()
		return nil, ErrNotRegular
	}
	return sub, nil
}

// An Entry is one thing in a folder.
type Entry struct {
	Path string      // from the top, with slashes; hostile text, and not always UTF-8
	Info fs.FileInfo // of the entry itself; a sparse file's size can be enormous
	Link string      // where a link points, as text

	dir *os.Root
}

// Open opens a regular file. It works only during the visit to e.
func (e Entry) Open() (*os.File, error) {
	f, err := open(e.dir, path.Base(e.Path))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", e.Path, err)
	}
	return f, nil
}

// Walk visits everything in dir, each folder before its entries and those in
// the order of their names. A visit to a folder may return [fs.SkipDir].
func Walk(dir string, visit func(Entry) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	w := walker{visit, MaxEntries}
	return w.walk(root, "", 1)
}

type walker struct {
	visit func(Entry) error
	room  int // entries left under the limit
}

func (w *walker) walk(dir *os.Root, prefix string, depth int) error {
	names, err := w.list(dir)
	if err != nil {
		return err
	}
	if depth > MaxDepth && len(names) > 0 {
		return fmt.Errorf("the folder is nested more than %d deep", MaxDepth)
	}
	for _, name := range names {
		e := Entry{Path: prefix + name, dir: dir}
		e.Info, err = dir.Lstat(name)
		if err == nil && e.Info.Mode().Type() == fs.ModeSymlink {
			e.Link, err = dir.Readlink(name)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", e.Path, err)
		}
		if err := w.visit(e); err == fs.SkipDir || err == nil && !e.Info.IsDir() {
			continue
		} else if err != nil {
			return err
		}
		sub, err := descend(dir, name)
		if err != nil {
			return fmt.Errorf("%q: %w", e.Path, err)
		}
		err = w.walk(sub, e.Path+"/", depth+1)
		sub.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) list(dir *os.Root) ([]string, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(w.room + 1)
	if err != nil && err != io.EOF {
		return nil, err
	}
	w.room -= len(names)
	if w.room < 0 {
		return nil, fmt.Errorf("the folder holds more than %d entries", MaxEntries)
	}
	slices.Sort(names)
	return names, nil
}
