package evalrules

import (
	"strconv"
	"strings"
	"testing"
)

func TestWhatAServerSaysOfItselfIsBounded(t *testing.T) {
	long := strings.Repeat("x", 201)
	body := `{"model": "` + long + `", "choices": [{"message": {"content": "Hi"}, "finish_reason": "` + long + `"}]}`
	response, err := ReadResponse([]byte(body), new(Model))
	if err != nil || len(response.Model) != 200 || len(response.Finish) != 200 {
		t.Errorf("got %+v, %v", response, err)
	}

	var results Results
	tally := NewTally(new(Terms), &results)
	for i := range 9 {
		tally.Add(Case{Outcome: Resisted, Model: strconv.Itoa(i)})
	}
	if len(results.Models) != 8 {
		t.Errorf("the results list the models %q", results.Models)
	}
}
