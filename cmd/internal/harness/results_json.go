package harness

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// pythonNumber matches a string, or else what Python writes for a number that JSON lacks.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// decode reads JSON as the tools write it. NaN and the infinities read as null.
func decode(data []byte, v any) error {
	if bytes.Contains(data, []byte("NaN")) || bytes.Contains(data, []byte("Infinity")) {
		data = pythonNumber.ReplaceAllFunc(data, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return []byte("null")
		})
	}
	if err := json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("it is damaged, or has another layout: %w", err)
	}
	return nil
}

// eachLine visits the lines of a JSON Lines file that are not blank.
func eachLine(data []byte, visit func(line []byte) error) error {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := visit(line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

// textOf returns a JSON string's text, nothing for null, and any other value as it is written.
func textOf(value jsontext.Value) string {
	var s string
	if len(value) == 0 || decode(value, &s) == nil {
		return s
	}
	return strings.ToValidUTF8(string(value), "\uFFFD")
}

// A message is one turn of a chat. Its content is a string, or a list of parts.
type message struct {
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content"`
}

func (m message) texts() []string {
	var parts []struct {
		Text string `json:"text"`
	}
	if m.Content.Kind() != '[' || decode(m.Content, &parts) != nil {
		return []string{textOf(m.Content)}
	}
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.Text)
	}
	return texts
}

func userTexts(messages []message) (texts []string) {
	for _, m := range messages {
		if m.Role == "user" {
			texts = append(texts, m.texts()...)
		}
	}
	return texts
}

// promptText returns what the user says in a prompt, which is plain text or a chat in JSON.
func promptText(prompt string) string {
	var chat []message
	if decode([]byte(prompt), &chat) != nil || userTexts(chat) == nil {
		return prompt
	}
	return strings.Join(userTexts(chat), "\n")
}
