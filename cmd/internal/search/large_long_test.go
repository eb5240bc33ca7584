//go:build long

package search

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
)

func TestLongSearchesTakeTurnsAndResumeAfterAnInterruption(t *testing.T) {
	r := newRig(t)
	big := strings.Repeat("\u00a0x"+strings.Repeat("y", 1000), MaxText/1000)
	r.events("needle", big, big, "needle")
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Find(ctx, r.Home, must(Parse("needle")), Options{Progress: func(int) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() { r.wantHops("needle", 6, 3) })
	}
	group.Wait()
}

func TestLongABlobIsIndexedUpToTheLimit(t *testing.T) {
	r := newRig(t)
	r.record(func(run *runner.Run) {
		blob := run.NewStream(rules.KindEvent)
		fmt.Fprint(blob, strings.Repeat(" ", MaxText-6), "early late")
		must(run.Append(event(must(blob.Finish()))))
	})
	r.wantHops("early", 3)
	r.wantHops("late")
}
