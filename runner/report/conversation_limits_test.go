package report

import (
	"strings"
	"testing"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

func TestAFullConversationSaysWhereItIsCut(t *testing.T) {
	for _, c := range []*conversationReader{
		{Conversation: Conversation{Entries: make([]*Entry, maxEntries)}},
		{size: maxConversation + 1},
	} {
		hop := new(record.Hop)
		hop.Leaf.Seq = 7
		hop.Body.Kind = agentrules.KindRefusal
		c.step(hop, replay.Description{})
		c.Entries = nil
		var shown strings.Builder
		c.Print(&shown)
		if !strings.Contains(shown.String(), "too long to show from hop 7 on") {
			t.Errorf("got %q", shown.String())
		}
	}
}
