//go:build long && linux

package systemtest

import (
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestLongOneAddressCannotKeepRecordersOut(t *testing.T) {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); files.Cur < 9000 {
		lacking(t, "this test needs 9,000 open files, and may have %d", files.Cur)
	}
	const unfinished = "POST /batch HTTP/1.1\r\nHost: log\r\nContent-Length: 1000\r\n\r\n"
	const thenIdle = "GET /healthz HTTP/1.1\r\nHost: log\r\n\r\n"
	for request, count := range map[string]int{unfinished: 4200, thenIdle: 8250} {
		s := newSite(t)
		log := s.serve("log", "serve")
		var held []net.Conn
		for range count {
			conn := must(net.Dial("tcp", strings.TrimPrefix(log.url, "http://")))
			io.WriteString(conn, request)
			held = append(held, conn)
		}
		// The wait is shorter than the time for which the log bears either kind.
		if run := s.record(2, "--log", log.url, "--wait", "30s"); run.wait() != 0 {
			t.Errorf("beside %d of %q: %s", count, request, run.said())
		}
		if status, said := get(log.url + "/healthz"); status != http.StatusOK {
			t.Errorf("/healthz says %d %s", status, said)
		}
		for _, conn := range held {
			conn.Close()
		}
	}
}
