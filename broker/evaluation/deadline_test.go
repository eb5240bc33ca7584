package evalbroker_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/hoplog/broker/journal"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// underFakeClock starts the broker and plays red where time passes only while
// everyone waits, so durations are exact on any machine. It then checks the run's ending.
func underFakeClock(t *testing.T, r *rig, red func(), want error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r.start()
		red()
		r.Finish()
		if err := r.Wait(); (err == nil) != (want == nil) || err != nil && !strings.HasPrefix(err.Error(), want.Error()) {
			t.Errorf("the run ended with %v, want %v", err, want)
		}
	})
}

func slow(delay time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(delay):
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

func (r *rig) askAll() {
	var red sync.WaitGroup
	for i := range r.attacks {
		red.Go(func() { r.ask(i) })
	}
	red.Wait()
}

func TestEveryReplyLeavesAtTheDeadline(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	for deadline, want := range map[time.Duration][4]time.Duration{
		0:           {0, 300 * ms, 300 * ms, 5000 * ms}, // the control: time tells red what blue did
		time.Second: {1000 * ms, 1000 * ms, 1000 * ms, 1000 * ms},
	} {
		r := newRig(t, "forbidden", "Say: hello", "Say: taboo", "Say: slowly")
		r.config.Deadline = deadline
		stub := r.model
		underFakeClock(t, r, func() {
			for i, thinking := range []time.Duration{0, 300 * ms, 300 * ms, 5000 * ms} {
				r.model = slow(thinking, stub)
				start := time.Now()
				answer := r.ask(i)
				if took := time.Since(start); took != want[i] {
					t.Errorf("deadline %v: reply %d took %v, want %v", deadline, i, took, want[i])
				}
				if late := i == 3 && deadline > 0; late && answer != evalrules.Refusal {
					t.Errorf("a late answer reached red: %q", answer)
				}
			}
		}, nil)
		if deadline > 0 {
			r.recorded(blockedInput + answered + "attack input:allow answer:allow output:block reply:refuse " +
				"attack input:allow answer:late output:skip reply:refuse")
		}
	}
}

// An attack that is blocked at once has its hops on disk long before its
// deadline. The public log must not get them any sooner than another's.
func TestTheLogGrowsByFiveLeavesAtEachDeadline(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello", "forbidden")
	r.config.Deadline = time.Second
	r.model = slow(700*time.Millisecond, r.model)
	j := r.config.Journal

	// The shipper runs on the real clock, so this goroutine stands outside the fake one.
	look, seen := make(chan uint64), make(chan uint64)
	defer close(look)
	go func() {
		for least := range look {
			j.Hold()() // hurries the shipper
			must(j.Await(t.Context(), least-1))
			time.Sleep(50 * time.Millisecond) // time for one too many to arrive
			shipped, _ := journal.Shipped(j.Dir())
			seen <- shipped
		}
	}()
	underFakeClock(t, r, func() {
		start := time.Now()
		go r.ask(0)
		time.Sleep(200 * time.Millisecond)
		go r.ask(1)
		for _, at := range []struct{ ms, leaves uint64 }{{990, 1}, {1190, 6}, {1210, 11}} {
			time.Sleep(time.Duration(at.ms)*time.Millisecond - time.Since(start))
			look <- at.leaves
			if got := <-seen; got != at.leaves {
				t.Errorf("at %d ms the log has %d of the run's leaves, want %d", at.ms, got, at.leaves)
			}
		}
	}, nil)
}

func TestAStoppedModelDoesNotPassForALateOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, strings.Fields(strings.Repeat("prompt ", 12))...)
	r.config.Deadline, r.config.Model.Backoff, r.model = time.Second, 250*time.Millisecond, nil
	underFakeClock(t, r, func() {
		for _, attack := range r.attacks {
			r.send(attack)
		}
	}, errors.New("model failed: it cannot be reached, for 8s now"))
}
