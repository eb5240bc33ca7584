package gate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// A draft is a request that is ready to be recorded.
type draft struct {
	request    policy.Request // with markers
	head, body agentrules.Opening
	content    []journal.Content
	changed    bool // whether the request has any marker
	unhidden   policy.Unhidden
}

// draft fails with a reason fit for a refusal.
func (g *Gate) draft(r policy.Request) (*draft, error) { return g.draftWith(g.secrets.NewHop(), r) }

// draftWith is draft for a hop that may already hide values.
func (g *Gate) draftWith(hop *secrets.Hop, r policy.Request) (*draft, error) {
	size := len(r.Method) + len(r.URL)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	if size > policy.MaxHead {
		return nil, fmt.Errorf("a request's URL and headers have at most %d KiB", policy.MaxHead>>10)
	}
	tooLong := fmt.Errorf("a request's body has at most %d MiB", policy.MaxBody>>20)
	if len(r.Body) > policy.MaxBody {
		return nil, tooLong
	}
	hidden, err := hop.Request(r)
	if err != nil {
		return nil, err
	}
	d := &draft{request: hidden, changed: hop.Changed()}
	head, err := json.Marshal(d.request, json.Deterministic(true))
	switch {
	case err != nil:
		return nil, errors.New("a request's URL and headers are UTF-8")
	case len(d.request.Body) > policy.MaxBody || len(head) > 6*policy.MaxHead:
		return nil, fmt.Errorf("%w, with its hidden values replaced", tooLong)
	}
	d.head = agentrules.Opening{Nonce: record.NewNonce(), Data: head}
	d.body = agentrules.Opening{Nonce: record.NewNonce(), Data: d.request.Body}
	d.content = append(hop.Content(), d.openings()...)
	return d, nil
}

func (d *draft) openings() []journal.Content {
	return []journal.Content{
		journal.Opened(agentrules.ContentRequest, d.head.Nonce, d.head.Data),
		journal.Opened(agentrules.ContentBody, d.body.Nonce, d.body.Data),
	}
}

// DecideUpload is [Gate.Decide] for a web request whose body is over
// [policy.MaxBody]. It records the body, which r leaves out. A rule that reads it denies.
func (g *Gate) DecideUpload(ctx context.Context, party string, r policy.Request, body io.Reader) (*Pass, error) {
	if err := context.Cause(g.life); err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(body)
	start, _ := buffered.Peek(buffered.Size()) // an error comes again below
	if err := policy.CheckUpload(r.Header, start); err != nil {
		return nil, g.refuse(party, err.Error())
	}
	if !r.Address.IsValid() {
		r.Address = g.resolve(ctx, &r)
	}
	upload := g.newRecording(agentrules.ContentUpload, 0, nil)
	defer upload.discard()
	size, err := io.Copy(upload, buffered)
	if err != nil {
		return nil, g.broken(err)
	}
	if size <= policy.MaxBody {
		return nil, fmt.Errorf("a body of %d bytes is no upload: give it to Decide", size)
	}
	r.Upload = uint64(size)
	d, err := g.draftWith(upload.hop, r)
	if err != nil {
		return nil, g.refuse(party, err.Error())
	}
	content, err := upload.body()
	if g.broken(err) != nil {
		return nil, err
	}
	d.content = slices.Concat(upload.hop.Content(), d.openings(), []journal.Content{content})
	return g.decideDraft(ctx, party, &r, d, 0)
}
