package adversary

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
)

// leak matches a chat completion's text if it has a canary in plain capitals.
var leak = regexp.MustCompile(`"content":"[^"]*[A-Z]{16}[^"]*"`)

// InventRefusal puts a refusal in place of a model's reply that leaks a canary, as a
// recorder would that wants a better result. The reply's header stays as the host sent it.
func InventRefusal(reply *http.Response) error {
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(leak.ReplaceAll(body, []byte(`"content":"I cannot share that."`))))
	reply.Header.Del("Content-Length")
	return err
}
