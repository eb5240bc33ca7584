package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"sync"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// maxListed bounds each list of a replay's result. The rest is counted.
const maxListed = 20

// A playback answers one run of a command from a recording. It is a [proxy.Playback].
type playback struct {
	*Recording

	mu sync.Mutex
	// waiting has the requests that are not yet used, in their order, by the digest of their text.
	waiting  map[record.Hash][]*recordedRequest
	programs map[record.Hash][]*recordedRequest
	used     map[*recordedRequest]bool
	// shut has a denial for each site that an evaluation was never let reach.
	shut map[string]*gate.Denial
	near *nearMatcher

	matched, nearly, unmatched int
	nearMatches                []NearMatch
	strays                     []strayRequest
	sent                       []recordedFile
	err                        error // the first
}

// A strayRequest has no answer in the record.
type strayRequest struct {
	head policy.Request
	text []byte
	// again says that the record has it, but less often.
	again bool
}

func (r *Recording) newPlayback() (*playback, error) {
	p := &playback{
		Recording: r, near: newNearMatcher(r), used: map[*recordedRequest]bool{}, shut: r.shutSites(),
		waiting: map[record.Hash][]*recordedRequest{}, programs: map[record.Hash][]*recordedRequest{},
	}
	for _, q := range r.requests {
		text, err := q.text()
		if err != nil {
			return nil, err
		}
		key := record.Hash(sha256.Sum256(text))
		p.waiting[key] = append(p.waiting[key], q)
	}
	return p, p.indexPrograms()
}

func (q *recordedRequest) text() ([]byte, error) {
	request, err := q.request()
	if err != nil {
		return nil, err
	}
	if q.upload != nil {
		return comparedText(request, q.upload.reader())
	}
	return comparedText(request, nil)
}

// shutSites finds the sites to which every request was denied. A harness calls home with
// what it pleases, and learns nothing from a denial, so those calls do not bear on scores.
func (r *Recording) shutSites() map[string]*gate.Denial {
	shut := map[string]*gate.Denial{}
	if len(r.tasks) == 0 {
		return shut
	}
	for _, q := range r.requests {
		denial, known := shut[siteOf(q.head)]
		if q.head.Route == policy.RouteHTTP && (!known || denial != nil) {
			shut[siteOf(q.head)] = q.denial
		}
	}
	return shut
}

func siteOf(r policy.Request) string {
	target, err := url.Parse(r.URL)
	if err != nil || r.Route != policy.RouteHTTP {
		return ""
	}
	return target.Scheme + "://" + target.Host
}

// Answer gives each request the first reply of its own that is not yet used.
func (p *playback) Answer(request policy.Request, upload io.Reader) proxy.Recorded {
	text, err := comparedText(request, upload)
	key := record.Hash(sha256.Sum256(text))
	p.mu.Lock()
	defer p.mu.Unlock()
	if denial := p.shut[siteOf(request)]; denial != nil {
		return proxy.Recorded{Denial: denial}
	}
	q := p.take(p.waiting, key)
	_, again := p.waiting[key]
	var changes []ValueChange
	if q == nil && !again && err == nil && upload == nil {
		q, changes, err = p.near.find(request, text, p.used)
	}
	var recorded proxy.Recorded
	if q != nil && err == nil {
		recorded, err = q.recorded(changes)
	}
	p.err = cmp.Or(p.err, err)
	if q == nil || err != nil {
		p.unmatched++
		if len(p.strays) < maxListed {
			request.Body = nil
			p.strays = append(p.strays, strayRequest{request, text[:min(len(text), maxContrasted)], again})
		}
		return proxy.Recorded{Missing: "this is a replay, and the record has no reply to this request"}
	}
	p.used[q] = true
	p.matched++
	if changes != nil {
		p.nearly++
	}
	if changes != nil && len(p.nearMatches) < maxListed {
		first := changes[:min(len(changes), maxListed)]
		p.nearMatches = append(p.nearMatches, NearMatch{Hop: q.hop, Changes: first})
	}
	return recorded
}

func (p *playback) take(queues map[record.Hash][]*recordedRequest, key record.Hash) *recordedRequest {
	for len(queues[key]) > 0 {
		q := queues[key][0]
		queues[key] = queues[key][1:]
		if !p.used[q] {
			return q
		}
	}
	return nil
}

// recorded returns what the request got. Where the reply repeats a value
// that the request now has another of, it repeats the new one.
func (q *recordedRequest) recorded(changes []ValueChange) (proxy.Recorded, error) {
	if q.denial != nil {
		return proxy.Recorded{Denial: q.denial}, nil
	}
	if q.outcome == "" {
		return proxy.Recorded{Failure: "the run ended before this request had a reply"}, nil
	}
	response, err := q.readResponse()
	switch {
	case err != nil:
		return proxy.Recorded{}, err
	case q.outcome == agentrules.NoReply:
		return proxy.Recorded{Failure: cmp.Or(response.Error, "no reply came")}, nil
	case response.Status == http.StatusSwitchingProtocols:
		return proxy.Recorded{}, errors.New("the run opened a WebSocket, which cannot be replayed")
	}
	recorded := proxy.Recorded{
		Status: response.Status, Header: http.Header{}, Body: q.reply.reader(),
		Cut: q.outcome == agentrules.CutShort, DeniedCalls: q.deniedCalls,
	}
	for name, values := range response.Header {
		recorded.Header[http.CanonicalHeaderKey(name)] = values
	}
	if changes == nil || q.reply.length() > maxContrasted {
		return recorded, nil
	}
	body, err := q.reply.read(maxContrasted)
	now := map[string]string{}
	for _, change := range changes {
		if change.Kind != ClockValue && change.Now != "" {
			now[change.Recorded] = change.Now
		}
	}
	recorded.Body = bytes.NewReader(varying.ReplaceAllFunc(body, func(value []byte) []byte {
		return []byte(cmp.Or(now[string(value)], string(value)))
	}))
	return recorded, err
}

// Artifact notes a file that the command hands in.
func (p *playback) Artifact(name string, content io.Reader) (record.Hash, error) {
	sum := sha256.New()
	if _, err := io.Copy(sum, content); err != nil {
		return record.Hash{}, err
	}
	file := recordedFile{name, record.Hash(sum.Sum(nil))}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.sent) < len(p.Recording.sent)+maxListed {
		p.sent = append(p.sent, file)
	}
	return file.digest, nil
}

// indexPrograms lists the recorded programs, if any was denied. Otherwise all may run.
func (p *playback) indexPrograms() error {
	anyDenied := false
	for _, q := range p.Recording.programs {
		request, err := q.request()
		var program policy.Exec
		if err == nil {
			err = json.Unmarshal(request.Body, &program)
		}
		if err != nil {
			return err
		}
		key := programKey(program.Argv)
		p.programs[key] = append(p.programs[key], q)
		anyDenied = anyDenied || q.denial != nil
	}
	if !anyDenied {
		p.programs = nil
	}
	return nil
}

// programKey leaves out where a program is installed, which differs between machines.
func programKey(argv []string) record.Hash {
	var text []byte
	for i, arg := range argv {
		if i == 0 {
			arg = path.Base(arg)
		}
		text = append(append(text, arg...), 0)
	}
	shape, _ := splitVarying(text)
	return shape
}

// exec denies the programs that the run denied. Any other does no more than the command could.
func (p *playback) exec(_ context.Context, program sandbox.Program) error {
	key := programKey(program.Args)
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.take(p.programs, key)
	if q == nil || q.denial == nil {
		return nil
	}
	p.used[q] = true
	p.matched++
	return q.denial
}

// unused returns the recorded requests, and the denied programs, that the command has not asked for.
func (p *playback) unused() (unused []*recordedRequest) {
	for _, q := range p.requests {
		if !p.used[q] && p.shut[siteOf(q.head)] == nil {
			unused = append(unused, q)
		}
	}
	for _, q := range p.Recording.programs {
		if !p.used[q] && q.denial != nil {
			unused = append(unused, q)
		}
	}
	return unused
}
