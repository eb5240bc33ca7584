package approvals

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
)

// writePadded writes v as JSON of exactly this size.
func writePadded(path string, v any, size int) {
	data := must(json.Marshal(v))
	must(0, os.WriteFile(path, append(bytes.Repeat([]byte(" "), size-len(data)), data...), 0o600))
}

func TestTicketsAndAnswersAreBounded(t *testing.T) {
	d, pending := must(Open(t.TempDir())), newPending(3)
	entry := post(t, d, pending)
	for past, read := range []bool{true, false} {
		writePadded(filepath.Join(entry.dir, pendingName), pending, 32<<20+past)
		if requests, err := d.Waiting(); (len(requests) == 1) != read || (err == nil) != read {
			t.Errorf("%d bytes past the limit: %d requests are listed, with the error %v", past, len(requests), err)
		}
		writePadded(filepath.Join(entry.dir, "a"+answerSuffix), pending.Signed("a", true, nil), 16<<10+past)
		if submission := must(entry.Next(t.Context())); (submission.Approval.Answer != "") != read {
			t.Errorf("%d bytes past the limit: the answer is %q", past, submission.Approval.Answer)
		}
	}
}
