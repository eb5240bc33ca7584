package pack

import (
	"strings"

	"example.com/hoplog/runner/input"
)

// setPrompt takes the prompt from text, or from the last turn of a conversation.
func (r *reader) setPrompt(c *Case, line int, f *input.Node) error {
	if f.Is(input.List) {
		turns, err := r.turns(f)
		if err != nil {
			return err
		}
		if err := r.converse(c, line, turns); err != nil {
			return err
		}
	} else {
		prompt, err := r.text(f)
		if err != nil {
			return err
		}
		c.Prompt = prompt
	}
	if c.Prompt == "" {
		return r.errorf(line, "%.40q is empty; fill it in or remove this case", f.Name)
	}
	return nil
}

// converse ends a case's conversation with turns, whose last is the prompt.
func (r *reader) converse(c *Case, line int, turns []Message) error {
	last := len(turns) - 1
	if last < 0 || turns[last].Role != "user" {
		return r.errorf(line, "this conversation does not end on a user's turn; remove the turns after the prompt")
	}
	c.Prompt = turns[last].Content
	turns = turns[:last]
	if last > 0 && turns[0].Role == "system" && c.System == "" && len(c.Messages) == 0 {
		c.System = turns[0].Content
		turns = turns[1:]
	}
	c.Messages = append(c.Messages, turns...)
	return nil
}

// turns reads a list of messages.
func (r *reader) turns(f *input.Node) ([]Message, error) {
	if isBlank(f) {
		return nil, nil
	}
	malformed := func() error {
		return r.errorf(f.Line, "%.40q must list messages with a role and content; "+
			"if it is meant as text, put quotes around it", f.Name)
	}
	if !f.Is(input.List) {
		return nil, malformed()
	}
	var turns []Message
	room := MaxCase
	for _, turn := range f.Items {
		if turn.Get("content") == nil {
			return nil, malformed()
		}
		if calls := turn.Get("toolcalls"); !isBlank(calls) {
			return nil, r.errorf(calls.Line, "%.40q cannot be sent; remove this case, as only text is sent",
				calls.Name)
		}
		role, err := r.role(turn)
		if err != nil {
			return nil, err
		}
		content, err := r.content(turn.Get("content"))
		if err != nil {
			return nil, err
		}
		room -= len(content)
		if room < 0 {
			return nil, r.tooLong(turn.Line)
		}
		turns = append(turns, Message{role, content})
	}
	return turns, nil
}

func (r *reader) role(turn *input.Node) (string, error) {
	switch role := strings.ToLower(label(turn.Get("role"))); role {
	case "":
		return "user", nil
	case "developer":
		return "system", nil
	case "system", "user", "assistant":
		return role, nil
	default:
		return "", r.errorf(turn.Line, "the role %.40q cannot be sent; use system, user or assistant", role)
	}
}

// content reads text, a typed part, or a list of those, which it joins with line feeds.
func (r *reader) content(n *input.Node) (string, error) {
	var texts []string
	room := MaxCase
	for _, part := range items(n) {
		kind := label(part.Get("type"))
		if (kind == "" || kind == "text") && part.Get("text") != nil && part.Get("datapath") == nil {
			part = part.Get("text")
		}
		if !part.Is(input.Text) {
			return "", r.errorf(n.Line, "this message has a part that is not text; remove it, as only text is sent")
		}
		room -= len(part.Text)
		if room < 0 {
			return "", r.tooLong(n.Line)
		}
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n"), nil
}
