package gate_test

import (
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/runner/runnertest"
)

func TestOnlyValuesOf6To8192BytesAreRecognisedLater(t *testing.T) {
	run := runnertest.Start(t, hides, gate.Config{})
	recognised := map[string]bool{
		strings.Repeat("w", 5): false, strings.Repeat("x", 6): true, strings.Repeat("y", 8192): true, strings.Repeat("z", 8193): false,
	}
	for value := range recognised {
		must(0, send(t.Context(), run, call("echo", `{"pin":"`+value+`"}`), ""))
		must(0, send(t.Context(), run, call("echo", "{}"), "<p>"+value+"</p>"))
	}
	text := run.Seal().Text
	for value, want := range recognised {
		if strings.Contains(text, "<p>"+value+"</p>") == want {
			t.Errorf("a value of %d bytes: recognised is %v, want %v", len(value), !want, want)
		}
	}
}
