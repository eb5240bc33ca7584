package record_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/record"
)

func TestAKeysNameIsBounded(t *testing.T) {
	longest := strings.Repeat("n", 128)
	vkey := newKey(longest).VKey()
	if _, err := record.GenerateKey(longest + "n"); !strings.Contains(fmt.Sprint(err), "1 to 128") {
		t.Errorf("making the key gave %v", err)
	}
	foreign := must(note.NewEd25519VerifierKey(longest+"n", must(record.PublicKey(vkey))))
	if _, err := record.PublicKey(foreign); err == nil {
		t.Error("another tool's key with a longer name was read")
	}
}

func TestAHopsContentsAndWordsAreBounded(t *testing.T) {
	word := func(n int) string { return strings.Repeat("a", n) }
	for name, c := range map[string]struct {
		limit int
		set   func(b *record.Body, n int)
		want  string
	}{
		"from": {64, func(b *record.Body, n int) { b.From = word(n) }, "1 to 64"},
		"to":   {64, func(b *record.Body, n int) { b.To = word(n) }, "1 to 64"},
		"kind": {64, func(b *record.Body, n int) { b.Kind = word(n) }, "1 to 64"},
		"name": {64, func(b *record.Body, n int) { b.Content = []record.Commitment{{Name: word(n)}} }, word(65)},
		"contents": {256, func(b *record.Body, n int) {
			b.Content = make([]record.Commitment, n)
			for i := range b.Content {
				b.Content[i].Name = fmt.Sprintf("c%03d", i)
			}
		}, "at most 256 pieces"},
	} {
		for _, n := range []int{c.limit, c.limit + 1} {
			body := must(record.ParseBody(sampleBody()))
			c.set(&body, n)
			checked := body.Check()
			_, parsed := record.ParseBody(body.Append(nil))
			if over := n > c.limit; (parsed != nil) != over || (checked != nil) != over ||
				over && !strings.Contains(checked.Error(), c.want) {
				t.Errorf("%s of %d: Check gave %v, and ParseBody %v", name, n, checked, parsed)
			}
		}
	}
}
