package evalbroker_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	evalbroker "example.com/hoplog/broker/evaluation"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// The recorder comes from runner.Connect. Package evaluation sets up a whole run.
func ExampleBroker_Door() {
	run := must(recorder.Open(context.Background(), "example"))
	defer run.Close()
	b := evalbroker.New(context.Background(), evalbroker.Config{Journal: run.Journal, MaxAttacks: 1, Parallel: 1, Timeout: time.Minute})
	for _, party := range []string{evalrules.Blue, evalrules.Red} {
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
