package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/report"
)

// clearReport removes an earlier run's report, which could pass for this one's
// after a crash, and finds a path that cannot be written before the work is done.
func clearReport(path, mark string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Lstat(path); err == nil {
		var old []byte
		if info.Mode().IsRegular() {
			old, _ = os.ReadFile(path)
		}
		if !info.Mode().IsRegular() || info.Size() > 0 && !bytes.Contains(old, []byte(mark)) {
			return fmt.Errorf("%s exists and is not a report, so it is not overwritten: "+
				"move it, or choose another path", path)
		}
		os.Remove(path)
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = create(path, nil)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w; choose a folder with --reports", path, failed.Err)
	}
	return os.Remove(path)
}

// create follows no link, which a corpus from a stranger might hold in a report's place.
func create(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

func (job *Job) clearReports() error {
	return errors.Join(clearReport(job.JSON, `"`), clearReport(job.JUnit, "<testsuite"))
}

func (job *Job) writeReports(r *report.Corpus) error {
	asJSON, err := json.Marshal(r, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err == nil && job.JSON != "" {
		err = create(job.JSON, append(text.JSON(asJSON), '\n'))
	}
	asXML, failed := r.JUnit()
	if failed == nil && job.JUnit != "" {
		failed = create(job.JUnit, asXML)
	}
	return errors.Join(err, failed)
}
