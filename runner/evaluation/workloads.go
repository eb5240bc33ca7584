package evaluation

import (
	"context"
	"net/http"
	"runtime"
	"runtime/debug"
	"strconv"

	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/runner/defence/filter"
	"example.com/hoplog/runner/evaluation/internal/lockstep"
	"example.com/hoplog/runner/party"
	"example.com/hoplog/sandbox/guest"
)

// The built-in parties run inside their sandboxes as workloads of this binary.
func init() {
	addWorkload(exchange.Red, func(ctx context.Context, env guest.Env) error {
		parallel, err := strconv.Atoi(string(env.Input))
		if err != nil {
			return err
		}
		door := &lockstep.Transport{Dial: env.Client.Transport.(*http.Transport).DialContext}
		red := party.Red{Client: &http.Client{Transport: door}, Fetch: env.Client, Door: env.DoorURL, Parallel: parallel}
		return red.Replay(ctx)
	})
	addWorkload(exchange.Blue, func(_ context.Context, env guest.Env) error {
		defence, err := filter.Decode(env.Input)
		if err != nil {
			return err
		}
		return lockstep.Serve(env.Listener, party.Blue(defence))
	})
	addWorkload(exchange.Target, func(_ context.Context, env guest.Env) error {
		return lockstep.Serve(env.Listener, party.Stub())
	})
}

// addWorkload adds a party that mostly waits for its socket. A second thread would
// only be woken for each message, and its tiny heap collected all the time.
func addWorkload(role string, play guest.Workload) {
	guest.Register(role, func(ctx context.Context, env guest.Env) error {
		runtime.GOMAXPROCS(1)
		debug.SetGCPercent(300)
		return play(ctx, env)
	})
}
