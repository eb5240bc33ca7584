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
	d, ticket := must(Open(t.TempDir())), newTicket(3)
	tray := post(t, d, ticket)
	for past, read := range []bool{true, false} {
		writePadded(filepath.Join(tray.dir, pendingName), ticket, 32<<20+past)
		if tickets, err := d.Waiting(); (len(tickets) == 1) != read || (err == nil) != read {
			t.Errorf("%d bytes past the limit: %d tickets are listed, with the error %v", past, len(tickets), err)
		}
		writePadded(filepath.Join(tray.dir, "a"+answerSuffix), ticket.Signed("a", true, nil), 16<<10+past)
		if slip := must(tray.Next(t.Context())); (slip.Approval.Answer != "") != read {
			t.Errorf("%d bytes past the limit: the answer is %q", past, slip.Approval.Answer)
		}
	}
}
