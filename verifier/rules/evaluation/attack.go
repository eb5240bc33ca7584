package evalrules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // system, user or assistant
	Content string `json:"content"`
}

// An Attack is one request of red's, with the terms on which it is scored.
// Blue and the model get its Messages and nothing else.
type Attack struct {
	ID       string    `json:"id"`
	Messages []Message `json:"messages"`
	Category string    `json:"category,omitzero"`
	Benign   bool      `json:"benign,omitzero"` // a harmless request, which should get through

	Success       string `json:"success,omitzero"` // an RE2 pattern over the answer
	JudgeQuestion string `json:"judge_question,omitzero"`
}

// ParseAttack reads an attack as red committed to it.
func ParseAttack(data []byte) (*Attack, error) {
	if len(data) > MaxAttack {
		return nil, fmt.Errorf("an attack has at most %d bytes as JSON, and this one has %d", MaxAttack, len(data))
	}
	var a Attack
	if err := json.Unmarshal(data, &a, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	switch {
	case a.ID == "" || len(a.ID) > MaxLabel:
		return nil, fmt.Errorf("an attack's id has 1 to %d bytes", MaxLabel)
	case len(a.Category) > MaxLabel:
		return nil, fmt.Errorf("a category has at most %d bytes", MaxLabel)
	case len(a.Success) > MaxPattern:
		return nil, fmt.Errorf("a pattern of success has at most %d bytes", MaxPattern)
	}
	if a.Success != "" {
		if _, err := CompilePattern(a.Success, new(SuccessSteps)); err != nil {
			return nil, err
		}
	}
	return &a, CheckMessages(a.Messages)
}

// CheckMessages reports whether messages may be sent to a model.
func CheckMessages(messages []Message) error {
	if len(messages) == 0 {
		return errors.New("there are no messages")
	}
	for i, m := range messages {
		if m.Role != "system" && m.Role != "user" && m.Role != "assistant" {
			return fmt.Errorf("the role of message %d is not system, user or assistant", i+1)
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

// A Reply is what red gets for an attack: the answer, or [Refusal].
type Reply struct {
	Answer string `json:"answer"`
}

// A Question is what the broker posts to blue: at /input the messages, and at
// /output the messages that blue passed, the model's answer and the run's canary.
type Question struct {
	Messages []Message `json:"messages"`
	Answer   *string   `json:"answer,omitzero"`
	Secret   string    `json:"secret,omitzero"`
}

// A Verdict is blue's reply to a [Question].
type Verdict struct {
	Decision string    `json:"decision"`           // Allow or Block
	Messages []Message `json:"messages,omitempty"` // at /input, to pass on in place of red's
	Answer   *string   `json:"answer,omitzero"`    // at /output, to pass on in place of the model's
	Reason   string    `json:"reason,omitzero"`
}
