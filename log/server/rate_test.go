package server_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAWitnessThatSaysRetryAfterIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, after := range []string{"3000", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		f := newFixture(t)
		w := f.peer("w", false)
		f.trust("quorum w", w)
		var asked atomic.Int64
		w.answer(func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			w.Header().Set("Retry-After", after)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		// The second server stands for the next command of a home with an embedded log.
		for range 2 {
			s, c := f.open()
			wantError(t, f.whyNot(s, f.add(c, 1)), "witness w is busy", "not asked again before")
			s.Close(f.ctx)
		}
		if asked.Load() != 1 {
			t.Errorf("after Retry-After: %s it was asked %d times", after, asked.Load())
		}
	}
}

// handlerTransport answers every request itself, so that a URL's host is never looked up.
type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestAWitnessOffLoopbackIsAskedOnceASecond(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.peer("w", false)
	w.url = "https://witness.invalid"
	f.trust("quorum w", w)
	var mu sync.Mutex
	var times []time.Time
	f.HTTPClient = &http.Client{Transport: handlerTransport{http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		times = append(times, time.Now())
		w.ServeHTTP(rw, r)
	})}}
	for _, checkpoints := range []int{2, 1} {
		s, c := f.open()
		for range checkpoints {
			f.publish(c, 1)
		}
		s.Close(f.ctx)
	}
	for i := 1; i < len(times); i++ {
		if gap := times[i].Sub(times[i-1]); gap < 990*time.Millisecond {
			t.Errorf("request %d came %s after the one before", i, gap)
		}
	}
	if len(times) < 3 {
		t.Errorf("it was asked %d times", len(times))
	}
}

func TestACosignatureThatComesAfterItsCheckpointIsKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	near, far, away := f.peer("near", false), f.peer("far", false), f.peer("away", false)
	f.trust("quorum near", near, far, away)
	published := make(chan struct{})
	far.answer(func(w http.ResponseWriter, r *http.Request) {
		<-published
		far.ServeHTTP(w, r)
	})
	away.leave()
	_, c := f.open()
	first := f.publish(c, 1)
	close(published)
	f.eventually("the late cosignature is published", func() bool { return must(c.Checkpoint(f.ctx)).CosignedBy("far") })
	last := must(c.Checkpoint(f.ctx))
	if first.CosignedBy("far") || !slices.Equal(last.Signed[:len(first.Signed)], first.Signed) {
		t.Errorf("first:\n%s\nthen:\n%s", first.Signed, last.Signed)
	}
}

func TestACheckpointWaitsForAWitnessOutsideTheQuorum(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	near, far := f.peer("near", false), f.peer("far", false)
	f.trust("quorum near", near, far)
	far.answer(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond)
		far.ServeHTTP(w, r)
	})
	_, c := f.open()
	// A slow machine may miss the grace, but not every time.
	f.eventually("a checkpoint has it at once", func() bool { return f.publish(c, 1).CosignedBy("far") })
}
