// Package graphtest gives long tests a real FalkorDB, as .ci/tools/graph.sh installs it. Call [StartGraphDatabase].
package runnertest

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// StartGraphDatabase runs an empty server on a Unix socket until the test ends, and returns its URL.
func StartGraphDatabase(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	socket := filepath.Join(dir, "db")
	server := exec.CommandContext(t.Context(), LlamaTool(t, "graph", "bin/falkordb-server"),
		"--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "")
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &said)); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go io.Copy(io.Discard, output)
			return "unix://" + socket
		}
	}
	t.Fatalf("FalkorDB did not come up:\n%s", &said)
	return ""
}
