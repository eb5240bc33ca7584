package model

import (
	"cmp"
	"context"
	"net/http"
	"time"

	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/transcript"
)

// New is NewClient for callers that have yet to move.
func New(m evalrules.Model, transport http.RoundTripper, key string, timeout time.Duration) *Client {
	u, _ := Keys{"OPENAI_API_KEY": key}.Target(cmp.Or(m.URL, "http://localhost/v1"))
	return NewClient(u, Settings{Name: m.Name, Temperature: m.Temperature, Seed: m.Seed, MaxTokens: m.MaxTokens}, transport, timeout)
}

// CheckURL is Parse for callers that have yet to move.
func CheckURL(base string) error {
	_, err := Parse(base)
	return err
}

// Ask is Call for callers that have yet to move.
func (c *Client) Ask(ctx context.Context, messages []evalrules.Message) (string, error) {
	answer, err := c.Call(ctx, Prompt{Messages: messages})
	if err != nil {
		return "", err
	}
	if answer.Text() == "" && answer.Finish != transcript.Stopped {
		return "", &Error{Reason: "its answer is empty, perhaps for want of tokens", Rejected: true}
	}
	return answer.Text(), nil
}
