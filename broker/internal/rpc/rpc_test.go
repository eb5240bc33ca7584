package rpc

import (
	"bytes"
	"testing"
)

func FuzzSplit(f *testing.F) {
	f.Add([]byte("[{\"id\":1,\r\"method\":\"a\"},{\"id\":\"\xff\",\"id\":2,\n\"result\":{}}]"))
	f.Add([]byte(`{"jsonrpc":"2.0","id":null,"error":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, _, _ := Split(data)
		for _, m := range messages {
			if bytes.ContainsAny(m.Raw, "\r\n") {
				t.Fatalf("%q is not one line", m.Raw)
			}
			if again, batch, err := Split(m.Raw); err != nil || batch || again[0].Method != m.Method {
				t.Fatalf("%q reads differently on its own: %v", m.Raw, err)
			}
			if response, _, err := Split(Error(m.ID, CodeDenied, "no")); err != nil || !response[0].IsResponse() {
				t.Fatalf("the error for %q is no response: %v", m.Raw, err)
			}
		}
	})
}
