package mcp

import (
	"fmt"
	"sync"
	"time"

	"example.com/hoplog/broker/internal/rpc"
)

// progressInterval is well within the 60 seconds after which the TypeScript client gives up on a silent call.
const progressInterval = 5 * time.Second

// A heartbeat tells the side that made a request that it still waits for approval.
type heartbeat struct {
	to      *side
	request rpc.Message
	every   time.Duration
	stopped chan struct{}
	running sync.WaitGroup
}

func (r *relay) newHeartbeat(to *side, request rpc.Message) *heartbeat {
	return &heartbeat{to: to, request: request, every: r.progressInterval, stopped: make(chan struct{})}
}

// start sends progress notifications until stop is called, if the request asked for them.
func (h *heartbeat) start() {
	token := rpc.Member(h.request.Params, "_meta", "progressToken")
	if token.Kind() != '"' && token.Kind() != '0' {
		return
	}
	h.running.Go(func() {
		ticker := time.NewTicker(h.every)
		defer ticker.Stop()
		// Progress must rise each time. The steps are tiny, so that the server's own figures still rise after them.
		for step := 1; ; step++ {
			h.to.write(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/progress","params":`+
				`{"progressToken":%s,"progress":%.6f,"message":"hoplog: waiting for approval"}}`, token, float64(step)/1e6))
			select {
			case <-ticker.C:
			case <-h.stopped:
				return
			}
		}
	})
}

// stop returns once no more is sent.
func (h *heartbeat) stop() {
	close(h.stopped)
	h.running.Wait()
}
