package broker_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"example.com/hoplog/broker"
	"example.com/hoplog/broker/exchange"
)

// The recorder comes from runner.Connect. Package evaluation sets up a whole run.
func ExampleBroker_Door() {
	run := must(recorder.Open(context.Background(), "example"))
	defer run.Close()
	b := broker.New(context.Background(), broker.Config{Journal: run.Journal, MaxAttacks: 1, Parallel: 1, Timeout: time.Minute})
	for _, party := range []string{exchange.Blue, exchange.Red} {
		reply := httptest.NewRecorder()
		b.Door(party).ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/done", nil))
		fmt.Println(party, reply.Code)
	}
	fmt.Println(b.Wait())
	// Output:
	// blue 403
	// red 204
	// <nil>
}
