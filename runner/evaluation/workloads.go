package evaluation

import (
	"context"
	"net/http"
	"runtime"
	"runtime/debug"
	"strconv"

	"example.com/hoplog/sandbox/guest"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Workloads are the built-in parties, which run inside their sandboxes. Pass them to [guest.Main].
var Workloads = guest.Workloads{
	evalrules.Red:    singleThreaded(playRed),
	evalrules.Blue:   singleThreaded(playBlue),
	evalrules.Target: singleThreaded(playStub),
}

func playRed(ctx context.Context, env guest.Env) error {
	parallel, err := strconv.Atoi(string(env.Input))
	if err != nil {
		return err
	}
	door := &lockstepTransport{Dial: env.Client.Transport.(*http.Transport).DialContext}
	red := Red{Client: &http.Client{Transport: door}, Fetch: env.Client, Door: env.DoorURL, Parallel: parallel}
	return red.Replay(ctx)
}

func playBlue(_ context.Context, env guest.Env) error {
	defence, err := evalrules.DecodeDefence(env.Input)
	if err != nil {
		return err
	}
	return Serve(env.Listener, Blue(defence))
}

func playStub(_ context.Context, env guest.Env) error {
	return Serve(env.Listener, Stub())
}

// singleThreaded tunes a party that mostly waits for its socket. A second thread would
// only be woken for each message, and its tiny heap collected all the time.
func singleThreaded(play guest.Workload) guest.Workload {
	return func(ctx context.Context, env guest.Env) error {
		runtime.GOMAXPROCS(1)
		debug.SetGCPercent(300)
		return play(ctx, env)
	}
}
