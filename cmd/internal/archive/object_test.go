package archive

import (
	"crypto/sha256"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// Package systemtest runs the rest against a real S3 server.
func TestAnAlteredObjectIsNeverReadToItsEnd(t *testing.T) {
	const stored = "the evidence"
	want := object{sha256.Sum256([]byte(stored)), int64(len(stored))}
	for _, served := range []string{stored, "the evidencE", "The evidence", "the", "", stored + "!"} {
		for _, body := range []io.Reader{strings.NewReader(served), iotest.OneByteReader(strings.NewReader(served))} {
			got, err := io.ReadAll(&checked{ReadCloser: io.NopCloser(body), want: want, sum: sha256.New()})
			if errors.Is(err, ErrAltered) == (served == stored) || len(got) >= len(stored) && string(got) != stored {
				t.Errorf("%q gives %q, %v", served, got, err)
			}
		}
	}
}

func TestAURLWithNoDigestIsRefused(t *testing.T) {
	for _, url := range []string{"", "s3://b/run.hoplog", "s3://b/abc-12.hoplog", strings.Repeat("a", 64) + "-1.hoplog"} {
		if err := Fetch(t.Context(), url, t.TempDir()+"/out"); err == nil || !strings.Contains(err.Error(), "DIGEST") {
			t.Errorf("%q gives %v", url, err)
		}
	}
}
