package api

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	// maxNoted bounds a request or a reply that a party holds in memory to take its digest, in bytes.
	maxNoted = 64 << 20
	// lastReplyWait is how long a party waits, once the work is over, for replies that are on their way.
	lastReplyWait = 10 * time.Second
)

// notes are the digests of a party's exchanges, in the order in which they began.
type notes struct {
	underWay *semaphore.Weighted // each exchange holds one

	mu   sync.Mutex
	list []replay.Receipt
}

func newNotes() *notes { return &notes{underWay: semaphore.NewWeighted(math.MaxInt64)} }

// watch notes each POST in which read finds an exchange. It signs nothing.
func (n *notes) watch(
	next http.Handler, read func(target string, body []byte) (record.Hash, evalbroker.ReplyReader),
) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxNoted))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
		request, readReply := read(r.URL.RequestURI(), body)
		if readReply == nil {
			next.ServeHTTP(w, r)
			return
		}
		reply := n.exchange(next, r, request, readReply)
		maps.Copy(w.Header(), reply.header)
		w.WriteHeader(reply.status)
		w.Write(reply.body.Bytes())
	})
}

// exchange notes the request before it goes on, and the reply before it goes back.
func (n *notes) exchange(
	next http.Handler, r *http.Request, request record.Hash, readReply evalbroker.ReplyReader,
) *heldReply {
	n.underWay.Acquire(context.Background(), 1) // it fails only with its context
	defer n.underWay.Release(1)
	n.mu.Lock()
	index := len(n.list)
	n.list = append(n.list, replay.Receipt{Call: replay.Call{ID: strconv.Itoa(index + 1), Request: request}})
	n.mu.Unlock()

	r.Header.Del("Accept-Encoding") // the reply must be readable here
	reply := &heldReply{header: http.Header{}, status: http.StatusOK}
	next.ServeHTTP(reply, r)
	if reply.status == http.StatusOK {
		digest := readReply(reply.body.Bytes())
		n.mu.Lock()
		n.list[index].Reply = digest
		n.mu.Unlock()
	}
	return reply
}

// receipts returns the notes. An exchange that got no reply has a zero digest for it.
func (n *notes) receipts(ctx context.Context) []replay.Receipt {
	ctx, cancel := context.WithTimeout(ctx, lastReplyWait)
	defer cancel()
	if n.underWay.Acquire(ctx, math.MaxInt64) == nil {
		defer n.underWay.Release(math.MaxInt64)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.list)
}

// A heldReply is a response in memory.
type heldReply struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (h *heldReply) Header() http.Header    { return h.header }
func (h *heldReply) WriteHeader(status int) { h.status = status }

func (h *heldReply) Write(p []byte) (int, error) {
	if h.body.Len()+len(p) > maxNoted {
		panic(http.ErrAbortHandler)
	}
	return h.body.Write(p)
}
