package evalbroker_test

import (
	"strings"
	"testing"
)

func TestBluesReasonIsCut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "Say: hello")
	r.config.BuiltInBlue = false
	r.blue = says(200, `{"decision": "block", "reason": "`+strings.Repeat("~", 4097)+`"}`)
	r.start().ask(0)
	r.ends("")
	if _, content := r.written(); strings.Count(content, "~") != 4096 {
		t.Errorf("%d bytes are kept, want 4096", strings.Count(content, "~"))
	}
}
