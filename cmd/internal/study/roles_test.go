package study

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox/sandboxtest"
	studyrules "example.com/hoplog/verifier/rules/study"
)

func carryOut(t *testing.T, s *Study) *studyrules.Attempts {
	t.Helper()
	rec, err := runner.Connect(t.Context(), runner.Config{Home: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer rec.Close()
	result, err := s.Record(t.Context(), rec, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Figures.(*studyrules.Attempts)
}

// The long test has every stage.
func TestEveryCallerAndOperation(t *testing.T) {
	t.Parallel()
	some := []stage{stages[0], stages[2], stages[5]}
	noneWrong(t, newStudy(sandboxtest.Plain(t), some, func(h http.Handler) http.Handler { return h }))
}

func noneWrong(t *testing.T, s *Study) {
	if found := carryOut(t, s); found.Attempts < 560 || found.Wrong > 0 {
		found.Print(t.Output())
		t.Fail()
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
	var wrong []string
	for _, attempt := range carryOut(t, newStudy(sandboxtest.Plain(t), stages[4:5], faulty)).Listed {
		wrong = append(wrong, attempt.Name+": "+attempt.Got)
	}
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
