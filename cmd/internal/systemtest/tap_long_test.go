//go:build long && linux

package systemtest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// A tap gives servers that come and go one address, as a load balancer does.
// It notes every promise that passes through, so that a test can hold the log to them.
type tap struct {
	site *site
	url  string

	mu           sync.Mutex
	targets      []string
	acknowledged map[uint64]record.Hash
	checkpoints  map[string]bool // true if the log served it, false if it only asked a witness
}

func (s *site) tap(targets ...string) *tap {
	t := &tap{site: s, targets: targets, acknowledged: map[uint64]record.Hash{}, checkpoints: map[string]bool{}}
	front := httptest.NewServer(t)
	s.t.Cleanup(front.Close)
	t.url = front.URL
	return t
}

func (t *tap) point(targets ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.targets = targets
}

func (t *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(r.Body)
	t.mu.Lock()
	targets := t.targets
	if _, signed, ok := strings.Cut(string(request), "\n\n"); ok && err == nil && r.URL.Path == "/add-checkpoint" {
		t.checkpoints[signed] = false
	}
	t.mu.Unlock()
	if err != nil || len(targets) == 0 {
		panic(http.ErrAbortHandler)
	}
	target := targets[rand.IntN(len(targets))] + r.URL.Path
	resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(r.Context(), r.Method, target, bytes.NewReader(request))))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if resp.StatusCode == http.StatusOK {
		t.note(r.URL.Path, request, string(answer))
	}
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	w.Write(answer)
}

func (t *tap) note(path string, request []byte, answer string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if path == "/checkpoint" || strings.HasPrefix(path, "/await/") {
		t.checkpoints[answer] = true
	}
	if path != "/batch" {
		return
	}
	header := must(record.ParseBatchHeader([record.BatchHeaderSize]byte(request)))
	leaves := must(header.Leaves(request[record.BatchHeaderSize:]))
	for line := range strings.Lines(answer) {
		var first, count uint64
		must(fmt.Sscan(line, &first, &count))
		for index := first; index < first+count; index, leaves = index+1, leaves[1:] {
			if _, taken := t.acknowledged[index]; taken {
				t.site.t.Errorf("index %d was given out twice", index)
			}
			t.acknowledged[index] = record.LeafHash(leaves[0])
		}
	}
}

// forgetFrom drops what the tap saw of the entries from index on. A restore
// may lose or move those that no checkpoint covers and no recorder heard of.
func (t *tap) forgetFrom(index uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.acknowledged, func(i uint64, _ record.Hash) bool { return i >= index })
	maps.DeleteFunc(t.checkpoints, func(signed string, served bool) bool {
		return !served && must(trust.Peek([]byte(signed))).Size > index
	})
}

func (t *tap) acknowledgements() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.acknowledged)
}

// holdTo checks that the log holds each leaf that was acknowledged, where it
// was, and that it extends each checkpoint that was ever signed.
func (t *tap) holdTo(log *client.Client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, policy := t.site, t.site.trust()
	indexes := slices.Sorted(maps.Keys(t.acknowledged))
	if len(indexes) > 0 {
		must(log.Await(s.ctx, indexes[len(indexes)-1]))
	}
	tree := log.Tree(must(log.Checkpoint(s.ctx)))
	for _, index := range indexes {
		if hash, err := tree.LeafHash(s.ctx, index); hash != t.acknowledged[index] {
			s.t.Fatalf("the acknowledged entry %d is lost (%v)", index, err)
		}
	}
	for signed := range t.checkpoints {
		cp := must(policy.Open([]byte(signed)))
		if err := tree.Extends(s.ctx, cp.Size, cp.Root); err != nil {
			s.t.Fatalf("a checkpoint conflicts with the log: %v\n%s", err, signed)
		}
	}
	if len(t.checkpoints) == 0 {
		s.t.Error("no checkpoint was seen")
	}
	s.t.Logf("the log holds %d acknowledged leaves and extends %d checkpoints", len(indexes), len(t.checkpoints))
}
