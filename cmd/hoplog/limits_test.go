package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/cmd/internal/cli"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

func TestSmallFilesAreBounded(t *testing.T) {
	t.Setenv("HOPLOG_HOME", t.TempDir())
	t.Setenv("HOPLOG_TOKEN", "hoplog_red_"+record.RunID{1}.String()+"_secret")
	for _, c := range []struct {
		limit int64
		read  func(path string) (any, error)
	}{
		{16 << 10, func(path string) (any, error) { return cli.PublicKey(path) }},
		{64 << 10, func(path string) (any, error) { return signingKey(path, nil) }},
		{16 << 10, func(path string) (any, error) {
			return (&logFlags{storage: "no bucket", mysqlFile: path}).openStorage(t.Context(), nil)
		}},
		{4 << 20, func(path string) (any, error) { return (&remoteFlags{server: "https://127.0.0.1", ca: path}).dial() }},
	} {
		path := filepath.Join(t.TempDir(), "file.pub")
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, c.limit+1)); err != nil {
			t.Fatal(err)
		}
		if _, err := c.read(path); !strings.Contains(fmt.Sprint(err), "over the limit of "+text.Size(int(c.limit))) {
			t.Errorf("got %.200v, want the limit of %d bytes", err, c.limit)
		}
	}
}

func TestASyntheticOfficeIsBounded(t *testing.T) {
	for _, flags := range []string{"--users 80001 --days 1", "--users 401 --days 200", "--users 1 --days 3651"} {
		cmd := newEndpointMeasureCommand()
		// The missing rules would stop an office that got past the limit from being made.
		cmd.SetArgs(append(strings.Fields(flags), "--rules", filepath.Join(t.TempDir(), "missing.yaml")))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.Execute(); !strings.Contains(fmt.Sprint(err), "80,000, and --days at most 3,650") {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}
