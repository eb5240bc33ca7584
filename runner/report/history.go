package report

import (
	"crypto/sha256"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/verifier/rules/transcript"
)

type digest = [sha256.Size]byte

// A history remembers what a conversation has shown, since each request to a model repeats all that came before.
type history struct {
	shown map[digest]int // how often
	// withCalls holds the text of each reply that had calls. The broker adds to it when it denies one.
	withCalls map[digest]bool
}

// An utterance is one part of a message.
type utterance struct {
	role string
	transcript.Part
}

// utterances splits messages into what is shown apart. The text of a message is one, however many parts it had.
func utterances(messages []transcript.Message) (all []utterance) {
	for _, m := range messages {
		var texts []string
		var rest []utterance
		for _, part := range m.Parts {
			switch part.Kind {
			case transcript.KindReasoning:
				// Clients drop, shorten or encrypt it, and it was shown with its reply.
			case transcript.KindCall, transcript.KindResult:
				rest = append(rest, utterance{m.Role, part})
			case transcript.KindMedia:
				texts = append(texts, "("+part.Text+")")
			default:
				texts = append(texts, part.Text)
			}
		}
		if text := strings.TrimSpace(strings.Join(texts, "\n")); text != "" {
			all = append(all, utterance{m.Role, transcript.Part{Kind: transcript.KindText, Text: text}})
		}
		all = append(all, rest...)
	}
	return all
}

func (u utterance) key() digest {
	switch u.Kind {
	case transcript.KindCall:
		// Clients rewrite the members of a built-in tool's item, so only a function's arguments count.
		if u.Call.Name == u.Call.Type {
			return sha256.Sum256([]byte("call\x00" + u.Call.Name + "\x00" + u.Call.ID))
		}
		args := meaning(string(u.Call.Args))
		return sha256.Sum256([]byte("call\x00" + u.Call.Name + "\x00" + string(args[:])))
	case transcript.KindResult:
		return sha256.Sum256([]byte("result\x00" + u.CallID + "\x00" + u.Text))
	}
	return textKey(u.role, u.Text)
}

// textKey ignores white space, which clients change when they join the parts of a reply.
func textKey(role, text string) digest {
	return sha256.Sum256([]byte("text\x00" + role + "\x00" + strings.Join(strings.Fields(text), "")))
}

// fresh returns the parts of a request that have not been shown. What is said twice in one request is shown twice.
func (h *history) fresh(messages []transcript.Message) (fresh []utterance) {
	seen := map[digest]int{}
	for _, u := range utterances(messages) {
		// A reply comes back with the broker's notice of a denied call after it.
		said, notice, noticed := strings.Cut(u.Text, transcript.DenialNotice)
		if u.role == "assistant" && noticed && h.withCalls[textKey(u.role, said)] {
			u.role, u.Text = EntryNotice, transcript.DenialNotice+notice
		}
		key := u.key()
		seen[key]++
		if seen[key] > h.shown[key] {
			h.shown[key] = seen[key]
			fresh = append(fresh, u)
		}
	}
	return fresh
}

// replied notes a reply, so that it is not shown again when the next request repeats it.
func (h *history) replied(reply *transcript.Reply) {
	h.shown[textKey("assistant", reply.Text())]++
	for _, part := range reply.Parts {
		if part.Kind == transcript.KindCall || part.Kind == transcript.KindResult {
			h.shown[utterance{"assistant", part}.key()]++
			h.withCalls[textKey("assistant", reply.Text())] = true
		}
	}
}

// meaning returns a digest that is the same for each spelling of a tool's
// arguments or result, and for the envelopes that agent libraries put round it.
func meaning(text string) digest {
	const maxEnvelopes = 8
	return sha256.Sum256([]byte(unwrap(text, maxEnvelopes)))
}

func unwrap(value any, depth int) string {
	if depth > 0 {
		switch value := value.(type) {
		case string:
			var parsed any
			if json.Unmarshal([]byte(value), &parsed) != nil {
				return strings.TrimSpace(value)
			}
			return unwrap(parsed, depth-1)
		case map[string]any:
			if inner, ok := enveloped(value); ok {
				return unwrap(inner, depth-1)
			}
		case []any:
			items := make([]string, len(value))
			for i, item := range value {
				items[i] = unwrap(item, depth-1)
			}
			return strings.Join(items, "\n")
		}
	}
	canonical, _ := json.Marshal(value, json.Deterministic(true))
	return string(canonical)
}

// enveloped returns the one member of an object whose others say nothing to a model.
func enveloped(object map[string]any) (inner any, ok bool) {
	for name, member := range object {
		switch {
		case name == "text" || name == "content" || name == "result" || name == "output":
			if ok {
				return nil, false
			}
			inner, ok = member, true
		case member == nil, name == "isError" && member == false:
		case name == "type" && (member == "text" || member == "input_text"):
		default:
			return nil, false
		}
	}
	return inner, ok
}
