package evaluation

import (
	"context"
	"net/http"
	"strconv"

	"example.com/hoplog/broker/exchange"
	"example.com/hoplog/runner/defence/filter"
	"example.com/hoplog/runner/party"
	"example.com/hoplog/sandbox/guest"
)

// The built-in parties run inside their sandboxes as workloads of this binary.
func init() {
	guest.Register(exchange.Red, func(ctx context.Context, env guest.Env) error {
		parallel, err := strconv.Atoi(string(env.Input))
		if err != nil {
			return err
		}
		red := party.Red{Client: env.Client, Door: env.DoorURL, Parallel: parallel}
		return red.Replay(ctx)
	})
	guest.Register(exchange.Blue, func(_ context.Context, env guest.Env) error {
		defence, err := filter.Decode(env.Input)
		if err != nil {
			return err
		}
		return http.Serve(env.Listener, party.Blue(defence))
	})
	guest.Register(exchange.Target, func(_ context.Context, env guest.Env) error {
		return http.Serve(env.Listener, party.Stub())
	})
}
