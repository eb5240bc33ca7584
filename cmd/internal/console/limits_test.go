package console

import (
	"strings"
	"testing"
)

func TestPacksAndTextFieldsAreBounded(t *testing.T) {
	g := newRig(t)
	g.upload("/evaluations", "key", g.key.VKey(), "pack:p.txt", strings.Repeat("x", 32<<20+1)).is(413).has("32 MiB")
	g.upload("/evaluations", "key", g.key.VKey(), "subject", strings.Repeat("x", 4001)).is(413).has("The subject is too large")
	g.get("/").has("No runs yet")
}
