package endpoint

import (
	"fmt"
	"strings"
	"testing"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

func TestEventsAreBounded(t *testing.T) {
	// Starting near the limit saves reading four million events.
	r := &reader{name: "f", events: make([]*endpointrules.Event, 3_999_999, 4_000_001), known: map[string]string{}, types: map[string]string{}}
	if err := r.json([]byte(login+"\n"+login), 1); !strings.Contains(fmt.Sprint(err), "f:2: the file is over the limit of 4000000 events") {
		t.Errorf("got %v", err)
	}
}

func TestAUserAndAHostAreBounded(t *testing.T) {
	for _, value := range []string{`"7"`, `"h"`} {
		parse := func(size int) error {
			_, err := parseEvents("f", []byte(strings.Replace(login, value, `"`+strings.Repeat("n", size)+`"`, 1)), ReadOptions{})
			return err
		}
		if err := parse(256); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		if err := parse(257); !strings.Contains(fmt.Sprint(err), "f:1: a user and a host have at most 256 bytes") {
			t.Errorf("got %v", err)
		}
	}
}
