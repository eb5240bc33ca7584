package main

import (
	"os"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// awaitServe sets HOPLOG_SERVER once the hoplog serve of the current home has bound its address.
func awaitServe(ts *testscript.TestScript, _ bool, _ []string) {
	for end := time.Now().Add(2 * time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if url, err := os.ReadFile(ts.Getenv("HOPLOG_HOME") + "/control/url"); err == nil {
			ts.Setenv("HOPLOG_SERVER", strings.TrimSpace(string(url)))
			return
		}
	}
	ts.Fatalf("hoplog serve did not start")
}
