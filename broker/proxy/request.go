package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"example.com/hoplog/verifier/rules/policy"
)

// worstCase returns the memory that the request may need, judging by its header.
func (x *exchange) worstCase() int64 {
	if n := x.r.ContentLength; n >= 0 && !x.inflates() {
		return requestCost + min(n, policy.MaxBody)
	}
	return requestCost + policy.MaxBody
}

// inflates reports whether the body is gzipped only for the journey, as git's
// is. It is then decided, recorded and sent as plain bytes. A digest in the
// header, or a PUT, says that the compressed bytes themselves matter.
func (x *exchange) inflates() bool {
	has := func(name string) bool { return x.r.Header.Get(name) != "" }
	coding := strings.ToLower(strings.Join(x.r.Header.Values("Content-Encoding"), ","))
	return x.r.Method == http.MethodPost && (coding == "gzip" || coding == "x-gzip") &&
		!slices.ContainsFunc([]string{"Content-Md5", "Content-Digest", "Digest", "X-Amz-Content-Sha256"}, has)
}

// mayUpload reports whether the body is a file, which may be larger than rules can read.
func (x *exchange) mayUpload(route policy.Route) bool {
	media, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	return route == policy.RouteHTTP && (media != "" || x.r.Method == http.MethodPut) &&
		!strings.HasSuffix(media, "json") && media != "application/x-www-form-urlencoded"
}

// request reads what the party wants sent to target. If it cannot, it answers
// the party and reports false. A body over [policy.MaxBody] is left in x.upload.
func (x *exchange) request(route policy.Route, target *url.URL) (policy.Request, bool) {
	body, err := x.readBody(route)
	if over, tooLarge := errors.AsType[limitError](err); tooLarge {
		x.refuse(http.StatusRequestEntityTooLarge, "the body of %s %.200s is over the limit of %d MiB",
			x.r.Method, target.Host, over>>20)
		return policy.Request{}, false
	}
	if _, onDisk := errors.AsType[*os.PathError](err); onDisk {
		x.config.Notice("an upload could not be kept in the temporary folder: " + err.Error())
		x.refuse(http.StatusInsufficientStorage, "there is no room for the body of %s %.200s", x.r.Method, target.Host)
		return policy.Request{}, false
	}
	if err != nil {
		x.refuse(http.StatusBadRequest, "the body of %s %.200s is incomplete", x.r.Method, target.Host)
		return policy.Request{}, false
	}
	needed := requestCost + int64(len(body))
	x.memory.Release(x.held - needed)
	x.held = needed

	// A party should hold no key. If it found one, that goes no further.
	keys, header := x.config.Keys, endToEnd(x.r.Header)
	keys.Header(header)
	header.Del("Expect")
	if x.inflates() {
		header.Del("Content-Encoding")
		header.Del("Content-Length")
	}
	// Replies are read, scrubbed and recorded as plain bytes. With no such
	// header the transport asks for gzip itself, and undoes it.
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		header.Del("Accept-Encoding")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
	return policy.Request{
		Route: route, Method: x.r.Method, URL: keys.String(target.String()), Header: header, Body: keys.Bytes(body),
	}, true
}

func (x *exchange) readBody(route policy.Route) ([]byte, error) {
	size, most := x.r.ContentLength, int64(policy.MaxBody)
	if x.mayUpload(route) {
		most = MaxUpload
	}
	from := io.Reader(x.r.Body)
	switch {
	case size > most:
		return nil, limitError(most)
	case x.inflates():
		inflated, err := gzip.NewReader(limit(from, most))
		if err != nil {
			return nil, err
		}
		// A few bytes could otherwise fill the disk.
		return io.ReadAll(limit(inflated, policy.MaxBody))
	case size > policy.MaxBody:
		return nil, x.spool(from)
	case size >= 0:
		body := make([]byte, size)
		_, err := io.ReadFull(from, body)
		return body, err
	}
	from = limit(from, most)
	body, err := io.ReadAll(io.LimitReader(from, policy.MaxBody+1))
	if err != nil || len(body) <= policy.MaxBody {
		return body, err
	}
	return nil, x.spool(io.MultiReader(bytes.NewReader(body), from))
}

// An upload is a request's body in a temporary file that has no name.
type upload struct {
	file *os.File
	size int64
}

func (u *upload) reader() io.Reader { return io.NewSectionReader(u.file, 0, u.size) }

// spool keeps a large body on disk, so that what is sent is what was recorded.
func (x *exchange) spool(from io.Reader) error {
	if err := x.uploads.Acquire(x.ctx, 1); err != nil {
		return err
	}
	file, err := os.CreateTemp("", "hoplog-upload-")
	if err != nil {
		x.uploads.Release(1)
		return err
	}
	x.upload = &upload{file: file}
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	x.upload.size, err = io.Copy(file, x.config.Keys.Reader(from))
	return err
}

// release gives back what the exchange holds.
func (x *exchange) release() {
	x.memory.Release(x.held)
	if x.upload != nil {
		x.upload.file.Close()
		x.uploads.Release(1)
	}
}
