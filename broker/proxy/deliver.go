package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/verifier/rules/policy"
)

// hopByHop are the fields that describe one connection and not the message.
var hopByHop = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// endToEnd returns a copy of h without what a proxy must not pass on.
func endToEnd(h http.Header) http.Header {
	out := h.Clone()
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			out.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(out, name)
	}
	return out
}

// outgoing returns a decided request in the form that a transport sends.
func outgoing(ctx context.Context, request policy.Request) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, request.Method, request.URL, bytes.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	// Without this the transport may send a body twice on one decision.
	out.GetBody = nil
	maps.Copy(out.Header, request.Header)
	if _, ok := out.Header["User-Agent"]; !ok {
		out.Header["User-Agent"] = []string{""} // keeps Go's own out
	}
	return out, nil
}

// replyHeader returns the header that is recorded and delivered.
func (x *exchange) replyHeader(reply *http.Response) http.Header {
	header := endToEnd(reply.Header)
	header.Del("Alt-Svc") // offers a route that does not pass the door
	x.config.Keys.Header(header)
	x.encodedSecrets.Header(header)
	return header
}

func (x *exchange) writeHeader(status int, header http.Header) {
	x.w.Header()["Content-Type"] = nil // keeps net/http from guessing one
	for name, values := range header {
		// What a gateway says of its own record is not an upstream's to replace.
		if x.w.Header()[name] == nil || !strings.HasPrefix(name, "Hoplog-") {
			x.w.Header()[name] = values
		}
	}
	x.w.WriteHeader(status)
}

// replyBody returns the body that is recorded and delivered.
func (x *exchange) replyBody(reply *http.Response) io.Reader {
	return x.encodedSecrets.Reader(x.config.Keys.Reader(reply.Body))
}

func encoding(reply *http.Response) string {
	return strings.Join(reply.Header.Values("Content-Encoding"), ",")
}

// isEncoded reports whether a reply is still compressed, so that it can be neither read nor scrubbed.
func isEncoded(reply *http.Response) bool { return policy.Compressed(reply.Header) }

// setLength keeps the length that the reply to HEAD states.
func setLength(header http.Header, body []byte) {
	if len(body) > 0 {
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
}

func (x *exchange) writeWhole(status int, header http.Header, body []byte) {
	setLength(header, body)
	x.writeHeader(status, header)
	x.w.Write(body)
}

// deliverWhole records a reply, and only then delivers it.
func (x *exchange) deliverWhole(pass *gate.Pass, status int, header http.Header, body []byte) {
	setLength(header, body)
	if err := pass.Finish(status, header, body); err != nil {
		x.stop(err)
		return
	}
	x.writeWhole(status, header, body)
}

// deliverStream passes a reply on as it arrives, and then records what passed.
func (x *exchange) deliverStream(pass *gate.Pass, status int, header http.Header, body io.Reader) {
	x.relayStream(pass, status, header, func(recorded, party io.Writer) error {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		_, err := io.CopyBuffer(io.MultiWriter(recorded, party), limit(body, MaxDownload), *buffer)
		return err
	})
}

// relayStream delivers a header, lets relay write the body to the record and to the
// party, and records the result. It breaks the connection unless all of that went well.
func (x *exchange) relayStream(
	pass *gate.Pass, status int, header http.Header, relay func(recorded, party io.Writer) error,
) {
	recorded, control := pass.Stream(status, header), http.NewResponseController(x.w)
	x.writeHeader(status, header)
	err := control.Flush()
	if err == nil {
		err = relay(recorded, flushing{x.w, control})
	}
	if _, over := errors.AsType[limitError](err); over {
		x.config.Notice(fmt.Sprintf("hop %d was cut short: %v", pass.Seq, err))
	}
	if recorded.Close(x.scrubbed(err)) != nil || err != nil {
		// A clean end would pass off a part as the whole.
		panic(http.ErrAbortHandler)
	}
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, 128<<10)) }}

type flushing struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = f.control.Flush()
	}
	return n, err
}

// A limitError is a limit in bytes, which something went over.
type limitError int64

func (e limitError) Error() string { return fmt.Sprintf("it is over the limit of %d MiB", e>>20) }

// limit is [io.LimitReader], but going over is an error and not a silent cut.
func limit(r io.Reader, size int64) io.Reader { return &limited{r, size, size} }

type limited struct {
	r          io.Reader
	size, left int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p[:min(int64(len(p)), l.left+1)])
	if int64(n) > l.left {
		return 0, limitError(l.size)
	}
	l.left -= int64(n)
	return n, err
}
