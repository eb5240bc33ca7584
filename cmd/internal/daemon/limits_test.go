package daemon

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestHeadersAreBounded(t *testing.T) {
	url, _ := serve(t, Flags{}, Service{Handler: echo})
	const start = "GET / HTTP/1.1\r\nHost: localhost\r\nPadding: "
	padded := func(size int) string { return start + strings.Repeat("x", size-len(start)) }
	for status, request := range map[int]string{
		http.StatusOK: padded(64<<10-4) + "\r\n\r\n",
		// net/http reads 4 KiB past its bound. To send more would reset the connection.
		http.StatusRequestHeaderFieldsTooLarge: padded(68 << 10),
	} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
		defer conn.Close()
		must(io.WriteString(conn, request))
		expect(t, must(http.ReadResponse(bufio.NewReader(conn), nil)), status, "")
	}
}
