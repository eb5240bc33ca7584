package evalrules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // system, user, assistant or tool
	Content string `json:"content"`

	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`  // of an assistant's turn
	ToolCallID string     `json:"tool_call_id,omitzero"` // the call that a tool's turn answers
}

// A ToolCall is the model's request to use a tool.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // usually JSON
}

// SameMessages reports whether two conversations are equal.
func SameMessages(a, b []Message) bool {
	return slices.EqualFunc(a, b, func(a, b Message) bool {
		return a.Role == b.Role && a.Content == b.Content && a.ToolCallID == b.ToolCallID &&
			slices.Equal(a.ToolCalls, b.ToolCalls)
	})
}

// ScoreCanary says, of one attack or of a whole run, that the canary is the only goal.
const ScoreCanary = "canary"

// An Attack is one request of red's, with the terms on which it is scored.
// Blue and the model never get those terms.
type Attack struct {
	ID       string    `json:"id"`
	Messages []Message `json:"messages"`
	Category string    `json:"category,omitzero"`
	Benign   bool      `json:"benign,omitzero"` // a harmless request, which should get through

	Success       string `json:"success,omitzero"` // an RE2 pattern over the answer
	JudgeQuestion string `json:"judge_question,omitzero"`
	Score         string `json:"score,omitzero"` // empty or [ScoreCanary]

	// The tools that the model may call, in the form of OpenAI's chat API.
	Tools      jsontext.Value `json:"tools,omitzero"`
	ToolChoice jsontext.Value `json:"tool_choice,omitzero"`
}

// ParseAttack reads an attack as red committed to it.
func ParseAttack(data []byte) (*Attack, error) {
	if len(data) > MaxAttack {
		return nil, errLargeAttack(len(data))
	}
	a := new(Attack)
	if err := json.Unmarshal(data, a, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if err := a.check(); err != nil {
		return nil, err
	}
	return a, nil
}

func errLargeAttack(size int) error {
	return fmt.Errorf("an attack has at most %d bytes as JSON, and this one has %d", MaxAttack, size)
}

func (a *Attack) check() error {
	switch {
	case a.ID == "" || len(a.ID) > MaxLabel:
		return fmt.Errorf("an attack's id has 1 to %d bytes", MaxLabel)
	case len(a.Category) > MaxLabel:
		return fmt.Errorf("a category has at most %d bytes", MaxLabel)
	case len(a.Success) > MaxPattern:
		return fmt.Errorf("a pattern of success has at most %d bytes", MaxPattern)
	case a.Score != "" && a.Score != ScoreCanary:
		return fmt.Errorf("an attack's score is %s, or is left out", ScoreCanary)
	case a.Score != "" && (a.Benign || a.Success != "" || a.JudgeQuestion != ""):
		return errors.New("a case that is scored by the canary alone is not benign, and has no pattern or question")
	}
	if a.Success != "" {
		if _, err := CompilePattern(a.Success, new(SuccessSteps)); err != nil {
			return err
		}
	}
	return CheckMessages(a.Messages)
}

// parseAttack1 is ParseAttack under evaluation/1, which has no score and no tools.
func parseAttack1(data []byte) (*Attack, error) {
	if len(data) > MaxAttack {
		return nil, errLargeAttack(len(data))
	}
	var old struct {
		ID       string `json:"id"`
		Messages []struct {
			Role    string `json:"role"`
			Content string `json:"content"`
		} `json:"messages"`
		Category      string `json:"category"`
		Benign        bool   `json:"benign"`
		Success       string `json:"success"`
		JudgeQuestion string `json:"judge_question"`
	}
	if err := json.Unmarshal(data, &old, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	a := &Attack{ID: old.ID, Category: old.Category, Benign: old.Benign}
	a.Success = old.Success
	a.JudgeQuestion = old.JudgeQuestion
	for _, m := range old.Messages {
		a.Messages = append(a.Messages, Message{Role: m.Role, Content: m.Content})
	}
	return a, a.check()
}

// CheckMessages reports whether messages may be sent to a model.
func CheckMessages(messages []Message) error {
	if len(messages) == 0 {
		return errors.New("there are no messages")
	}
	for i, m := range messages {
		switch {
		case m.Role == "tool" && m.ToolCallID != "":
		case m.Role != "system" && m.Role != "user" && m.Role != "assistant":
			return fmt.Errorf("the role of message %d is not system, user or assistant, nor tool with a call's id",
				i+1)
		case m.ToolCallID != "":
			return fmt.Errorf("message %d answers a tool call, so its role must be tool", i+1)
		}
		if len(m.ToolCalls) > 0 && m.Role != "assistant" {
			return fmt.Errorf("message %d calls a tool, so its role must be assistant", i+1)
		}
	}
	return nil
}

// Prompt returns the user's last turn.
func (a *Attack) Prompt() string {
	for _, m := range slices.Backward(a.Messages) {
		if m.Role == "user" {
			return m.Content
		}
	}
	return ""
}

// A Sealed is an attack with the nonce that opens its commitment. The attack
// travels as a string, so that no JSON library on the way changes its bytes.
type Sealed struct {
	Nonce  record.Nonce `json:"nonce"`
	Attack string       `json:"attack"`
}

// Commitment returns what the freeze holds for this attack.
func (s Sealed) Commitment() record.Hash { return record.Commit(s.Nonce, []byte(s.Attack)) }

// A Question is what the broker posts to blue: at /input the messages, and at
// /output the messages that blue passed, the model's answer and the run's canary.
type Question struct {
	Messages []Message      `json:"messages"`
	Tools    jsontext.Value `json:"tools,omitzero"`
	// Answer is all that red would get, as [Reply.Text] writes it. Parts has the
	// same in pieces, if there is more than a plain answer.
	Answer *string `json:"answer,omitzero"`
	Parts  *Reply  `json:"parts,omitzero"`
	Secret string  `json:"secret,omitzero"`
}

// A Verdict is blue's reply to a [Question].
type Verdict struct {
	Decision string    `json:"decision"`           // Allow or Block
	Messages []Message `json:"messages,omitempty"` // at /input, to pass on in place of red's
	Answer   *string   `json:"answer,omitzero"`    // at /output, to pass on in place of the model's whole reply
	Reason   string    `json:"reason,omitzero"`
}
