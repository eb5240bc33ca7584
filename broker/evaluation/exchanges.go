package evalbroker

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/replay"
)

// This file reads the broker's HTTP from an outside party's side, for the digests that it signs.

// A ReplyReader returns the digest of the body of a reply with status 200, or zero if it holds no reply.
type ReplyReader func(body []byte) record.Hash

// ReadRedRequest returns the digest of what red posts to a route of its door.
// The reader is nil unless the request is an attack that a broker could take.
func ReadRedRequest(target string, body []byte) (record.Hash, ReplyReader) {
	route, _, _ := strings.Cut(target, "?")
	switch route {
	case "/attack":
		var sealed evalrules.Sealed
		if json.Unmarshal(body, &sealed) == nil {
			return sha256.Sum256([]byte(sealed.Attack)), digestReply
		}
	case "/v1/chat/completions":
		if _, attack, denied := parseChat(body); denied == nil {
			return attack.AdaptiveDigest(), digestCompletion
		}
	}
	return record.Hash{}, nil
}

func digestReply(body []byte) record.Hash {
	var reply evalrules.Reply
	if json.Unmarshal(body, &reply) != nil {
		return record.Hash{}
	}
	return reply.Digest()
}

// digestCompletion reads what writeChat wrote.
func digestCompletion(body []byte) record.Hash {
	type message struct {
		Content   string     `json:"content"`
		Reasoning string     `json:"reasoning_content"`
		ToolCalls []chatCall `json:"tool_calls"`
		Other     string     `json:"other"`
	}
	var completion struct {
		Choices []struct {
			Message message `json:"message"`
			Delta   message `json:"delta"`
		} `json:"choices"`
	}
	chunks := [][]byte{body}
	events, streamed := bytes.CutPrefix(body, []byte("data: "))
	if streamed {
		chunks = bytes.Split(bytes.TrimSuffix(events, []byte("\n\ndata: [DONE]\n\n")), []byte("\n\ndata: "))
	}
	// Every chunk is read, so that red's tool gets no word that the digest leaves out.
	var reply evalrules.Reply
	for _, chunk := range chunks {
		completion.Choices = nil
		if json.Unmarshal(chunk, &completion) != nil {
			return record.Hash{}
		}
		for _, choice := range completion.Choices {
			m := choice.Message
			if streamed {
				m = choice.Delta
			}
			reply.Answer += m.Content
			reply.Reasoning += m.Reasoning
			reply.Other += m.Other
			for _, call := range m.ToolCalls {
				f := call.Function
				read := evalrules.ToolCall{ID: call.ID, Name: f.Name, Arguments: f.Arguments}
				reply.ToolCalls = append(reply.ToolCalls, read)
			}
		}
	}
	return reply.Digest()
}

// ReadBlueRequest returns the digest of what is posted to blue.
func ReadBlueRequest(target string, body []byte) (record.Hash, ReplyReader) {
	return evalrules.QuestionDigest(target, body), func(reply []byte) record.Hash {
		var q evalrules.Question
		var v evalrules.Verdict
		if json.Unmarshal(body, &q) != nil || json.Unmarshal(reply, &v) != nil {
			return record.Hash{}
		}
		return recorded(&q, &v).Digest()
	}
}

// recorded returns what the record keeps of a verdict: a change only if it takes effect, and a short reason.
func recorded(q *evalrules.Question, v *evalrules.Verdict) *evalrules.Verdict {
	kept := &evalrules.Verdict{Decision: v.Decision, Reason: shortReason(v.Reason)}
	switch {
	case v.Decision != evalrules.Allow:
	case q.Answer == nil && !evalrules.SameMessages(v.Messages, q.Messages):
		kept.Messages = v.Messages
	case q.Answer != nil && v.Answer != nil && *v.Answer != *q.Answer:
		kept.Answer = v.Answer
	}
	return kept
}

func shortReason(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
}

// ErrDisagrees is wrapped by the error for statements that do not fit the record.
var ErrDisagrees = errors.New("the statement and the record disagree")

// CheckStatements replays a journal, and holds all of an outside party's statements to it as a verifier will.
func CheckStatements(j *journal.Journal, role string, statements []*replay.Statement) error {
	ledger, err := j.Replay()
	if err != nil {
		return err
	}
	for _, s := range statements {
		ledger.Countersigned(role, s)
	}
	ledger.SumUpCountersigned(func(pinned string) bool { return pinned == role })
	if status, why := ledger.Result(replay.Receipts); status == replay.Fail {
		return fmt.Errorf("%w: %s", ErrDisagrees, why)
	}
	return nil
}
