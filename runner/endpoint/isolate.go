package endpoint

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/hoplog/broker/gate"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// isolate asks about all the accounts at once, so that an analyst can answer in any order.
func isolate(ctx context.Context, g *gate.Gate, due []*endpointrules.Isolation) error {
	group, each := errgroup.WithContext(ctx)
	for _, isolation := range due {
		// Each takes its place in the chain before the next, so that "next" is the most severe.
		posted := make(chan struct{})
		post := sync.OnceFunc(func() { close(posted) })
		group.Go(func() error {
			defer post()
			return isolateOne(gate.OnWait(each, post), g, isolation)
		})
		<-posted
	}
	return errors.Join(group.Wait(), ctx.Err())
}

func isolateOne(ctx context.Context, g *gate.Gate, isolation *endpointrules.Isolation) error {
	request, err := isolation.Request()
	if err != nil {
		return err
	}
	pass, err := g.Decide(ctx, party, request)
	if denial, ok := errors.AsType[*gate.Denial](err); ok {
		isolation.Status, isolation.Why = endpointrules.Refused, denial.Reason
		return nil
	}
	if err == nil {
		err = pass.Finish(http.StatusOK, nil, []byte(endpointrules.Simulated))
	}
	if err == nil {
		isolation.Status = endpointrules.Isolated
	}
	return err
}
