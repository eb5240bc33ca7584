package runner

import (
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/bundle"
)

// ExportFile is [Recorder.Export] to a private file, which is checked before it
// takes its name. If out is a folder, or ends in a separator, the file is
// ID.hoplog in it. It returns the file's path.
//
// A bundle that is at that path already is replaced only if it is this run's,
// and the home can make it again. Any other is kept under another name.
func (r *Recorder) ExportFile(ctx context.Context, id record.RunID, out string, options ExportOptions) (string, error) {
	written, path, err := writeBeside(out, id, func(w io.Writer) error { return r.Export(ctx, id, w, options) })
	if err != nil {
		return "", err
	}
	defer os.Remove(written)
	if err := verifier.CheckIntegrity(written, r.Trust); err != nil {
		return "", fmt.Errorf("the bundle of run %s would not verify, so it is not written: %w. "+
			"Restore %s from a backup, or the log with hoplog log refill", id, err, r.Home.RunDir(id))
	}
	kept, err := takeName(written, path, func() bool { return r.canRemake(path, id, options) })
	if kept != "" {
		r.notice(fmt.Sprintf("The bundle that was at %s is kept as %s.", path, kept))
	}
	return path, err
}

// SaveBundle is [Recorder.ExportFile] for a bundle that comes from elsewhere,
// and checks nothing. It also returns where it kept the bundle that was at that path, if any.
func SaveBundle(out string, id record.RunID, write func(io.Writer) error) (path, kept string, err error) {
	written, path, err := writeBeside(out, id, write)
	if err != nil {
		return "", "", err
	}
	defer os.Remove(written)
	kept, err = takeName(written, path, func() bool { return false })
	return path, kept, err
}

// CheckOut reports whether a bundle could be written to out, so that a mistyped
// path is found before the run and not after it.
func CheckOut(out string) error {
	f, _, err := createBeside(out, record.RunID{})
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

// writeBeside writes a temporary file to disk. It returns its name, and the path that it will take.
func writeBeside(out string, id record.RunID, write func(io.Writer) error) (written, path string, err error) {
	f, path, err := createBeside(out, id)
	if err != nil {
		return "", "", err
	}
	w := bufio.NewWriterSize(f, 256<<10)
	err = write(w)
	if err == nil {
		err = errors.Join(w.Flush(), f.Sync())
	}
	if err := errors.Join(err, f.Close()); err != nil {
		os.Remove(f.Name())
		return "", "", err
	}
	return f.Name(), path, nil
}

// createBeside returns a private temporary file, and the path that it will take.
func createBeside(out string, id record.RunID) (*os.File, string, error) {
	if out == "" {
		return nil, "", errors.New("name the bundle to write with --out")
	}
	info, err := os.Stat(out)
	switch {
	case err == nil && info.IsDir() || os.IsPathSeparator(out[len(out)-1]):
		out = filepath.Join(out, id.String()+".hoplog")
	case err == nil && !emptyOrBundle(out, info):
		return nil, "", fmt.Errorf("%s exists and is not a bundle, so it is not overwritten: choose another --out", out)
	}
	var f *os.File
	err = os.MkdirAll(filepath.Dir(out), 0o777)
	if err == nil {
		f, err = os.CreateTemp(filepath.Dir(out), ".hoplog-")
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, "", fmt.Errorf("cannot write %s: %w", out, path.Err)
	}
	return f, out, err
}

func emptyOrBundle(path string, info fs.FileInfo) bool {
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return info.Mode().IsRegular()
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	return len(archive.File) > 1 && archive.File[0].Name == "version" && archive.File[1].Name == "checkpoint"
}

// takeName gives a written file its path. A file that is there is moved aside
// first, unless it is empty or replaceable. It returns where that file went.
func takeName(written, path string, replaceable func() bool) (kept string, err error) {
	for {
		// Unlike a rename, a link never replaces what another run has just written.
		if os.Link(written, path) == nil {
			return kept, nil
		}
		info, err := os.Lstat(path)
		if err != nil || info.Size() == 0 || replaceable() {
			return kept, atomic.ReplaceFile(written, path)
		}
		kept = asideName(path)
		if err := os.Rename(path, kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
}

// asideName returns a free name for the bundle at path, with its run's first digits in it.
func asideName(path string) string {
	label := "earlier"
	readBundle(path, func(e *bundle.Entry) bool {
		label = e.Leaf.Run.String()[:8]
		return false
	})
	extension := filepath.Ext(path)
	stem := strings.TrimSuffix(path, extension) + "." + label
	name := stem + extension
	for n := 2; exists(name); n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	return name
}

// readBundle reports whether the bundle at path can be read, and accept holds for all its hops.
func readBundle(path string, accept func(*bundle.Entry) bool) bool {
	reader, err := bundle.Open(path)
	if err != nil {
		return false
	}
	defer reader.Close()
	for {
		entry, err := reader.Next()
		if err != nil || !accept(entry) {
			return err == io.EOF
		}
	}
}

// canRemake reports whether the home holds all that is in the bundle at path.
// The run has just been exported with these options, which checked what they keep.
func (r *Recorder) canRemake(path string, id record.RunID, options ExportOptions) bool {
	dir := r.Home.RunDir(id)
	var last *bundle.Entry
	held := readBundle(path, func(e *bundle.Entry) bool {
		last = e
		for i, c := range e.Body.Content {
			form := e.Openings[i].Form
			if form == record.Blob && options.Keep != nil {
				return false
			}
			if c.Hidden() && form != record.Withheld {
				if _, err := journal.Reveal(dir, c.Hash); err != nil {
					return false
				}
			}
		}
		return e.Leaf.Run == id
	})
	if !held || last == nil {
		return false
	}
	// The last leaf vouches for the chain. It may be a release, or an ending, that only a copy of this home has.
	found := false
	err := journal.Read(dir, func(hop *record.Hop) error {
		found = found || string(hop.RawLeaf) == string(last.RawLeaf)
		return nil
	})
	return err == nil && found
}
