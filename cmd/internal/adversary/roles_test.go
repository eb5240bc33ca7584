package adversary

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox/sandboxtest"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// wrongAttempts returns how many attempts were made, and those that did not end as they should.
func wrongAttempts(t *testing.T, stages []stage, wrap middleware) (made int, wrong []string) {
	var mu sync.Mutex
	err := tryRoles(t.Context(), sandboxtest.Plain(t), stages, wrap, func(a studyrules.Attempt) error {
		mu.Lock()
		defer mu.Unlock()
		made++
		if a.Got != a.Want {
			wrong = append(wrong, a.Name+": "+a.Got)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return made, wrong
}

// The long test of the roles study has every stage.
func TestEveryCallerAndOperation(t *testing.T) {
	t.Parallel()
	some := []stage{stages[0], stages[2], stages[5]}
	made, wrong := wrongAttempts(t, some, func(h http.Handler) http.Handler { return h })
	if made < 560 || len(wrong) > 0 {
		t.Errorf("of %d attempts, these went wrong: %q", made, wrong)
	}
}

func TestTheStudyFindsFaults(t *testing.T) {
	t.Parallel()
	faulty := func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			caller := func(role string) bool { return strings.Contains(r.Header.Get("Authorization"), "_"+role+"_") }
			switch {
			case caller("blue") && strings.HasSuffix(r.URL.Path, "/evidence"):
				return // a 200
			case caller("red") && strings.HasSuffix(r.URL.Path, "/events"):
				defer w.Write([]byte(defenceMark))
			}
			server.ServeHTTP(w, r)
		})
	}
	_, wrong := wrongAttempts(t, stages[4:5], faulty)
	want := []string{"red, events, sealed: ok, then SEALED, showing the defence", "blue, review, sealed: ok, then SEALED"}
	if !slices.Equal(wrong, want) {
		t.Errorf("got %q, want %q", wrong, want)
	}
}

func TestNoOperationIsLeftOut(t *testing.T) {
	described := regexp.MustCompile(`operationId: ([a-z-]+)\n`).FindAllStringSubmatch(api.OpenAPI, -1)
	if len(described) == 0 {
		t.Fatal("the OpenAPI document names no operation")
	}
	for _, match := range described {
		if match[1] != "describe" && !slices.ContainsFunc(operations, func(op operation) bool { return op.name == match[1] }) {
			t.Errorf("the study does not try %s", match[1])
		}
	}
}
