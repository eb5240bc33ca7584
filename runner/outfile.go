package runner

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
)

// ExportFile is [Recorder.Export] to a file, which appears whole or not at
// all. If out is a folder, or ends in a separator, the file is ID.hoplog in
// it. It returns the file's path.
func (r *Recorder) ExportFile(ctx context.Context, id record.RunID, out string, options ExportOptions) (string, error) {
	f, path, err := createBeside(out, id)
	if err != nil {
		return "", err
	}
	defer os.Remove(f.Name())
	w := bufio.NewWriterSize(f, 256<<10)
	err = r.Export(ctx, id, w, options)
	if err == nil {
		err = errors.Join(w.Flush(), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", err
	}
	return path, atomic.ReplaceFile(f.Name(), path)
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

// createBeside returns a temporary file, and the path that it will take.
func createBeside(out string, id record.RunID) (*os.File, string, error) {
	if out == "" {
		return nil, "", errors.New("name the bundle to write with --out")
	}
	info, err := os.Stat(out)
	switch {
	case err == nil && info.IsDir() || os.IsPathSeparator(out[len(out)-1]):
		out = filepath.Join(out, id.String()+".hoplog")
	case err == nil && !replaceable(out, info):
		return nil, "", fmt.Errorf("%s exists and is not a bundle, so it is not overwritten: choose another --out", out)
	}
	var f *os.File
	err = os.MkdirAll(filepath.Dir(out), 0o777)
	if err == nil {
		f, err = os.OpenFile(filepath.Join(filepath.Dir(out), ".hoplog-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, "", fmt.Errorf("cannot write %s: %w", out, path.Err)
	}
	return f, out, err
}

// replaceable allows an empty file or an earlier bundle, which can be exported again.
func replaceable(path string, info fs.FileInfo) bool {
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
