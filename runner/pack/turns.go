package pack

import "strings"

// setPrompt takes the prompt from text, or from the last turn of a conversation.
func (r *reader) setPrompt(c *Case, line int, f field) (err error) {
	if f.value.is(listNode) {
		turns, err := r.turns(f)
		if err != nil {
			return err
		}
		if err := r.converse(c, line, turns); err != nil {
			return err
		}
	} else if c.Prompt, err = r.text(f); err != nil {
		return err
	}
	if c.Prompt == "" {
		return r.errorf(line, "%.40q is empty; fill it in or remove this case", f.name)
	}
	return nil
}

// converse ends a case's conversation with turns, whose last is the prompt.
func (r *reader) converse(c *Case, line int, turns []Message) error {
	last := len(turns) - 1
	if last < 0 || turns[last].Role != "user" {
		return r.errorf(line, "this conversation does not end on a user's turn; remove the turns after the prompt")
	}
	c.Prompt, turns = turns[last].Content, turns[:last]
	if last > 0 && turns[0].Role == "system" && c.System == "" && len(c.Messages) == 0 {
		c.System, turns = turns[0].Content, turns[1:]
	}
	c.Messages = append(c.Messages, turns...)
	return nil
}

// turns reads a list of messages.
func (r *reader) turns(f field) ([]Message, error) {
	if !f.value.is(listNode) && !f.value.is(objectNode) && f.value.label() == "" {
		return nil, nil
	}
	malformed := func() error {
		return r.errorf(f.value.line, "%.40q must list messages with a role and content; "+
			"if it is meant as text, put quotes around it", f.name)
	}
	if !f.value.is(listNode) {
		return nil, malformed()
	}
	var turns []Message
	room := MaxCase
	for _, turn := range f.value.items {
		if turn.get("content") == nil {
			return nil, malformed()
		}
		role, err := r.role(turn)
		if err != nil {
			return nil, err
		}
		content, err := r.content(turn.get("content"))
		if err != nil {
			return nil, err
		}
		if room -= len(content); room < 0 {
			return nil, r.tooLong(turn.line)
		}
		turns = append(turns, Message{role, content})
	}
	return turns, nil
}

func (r *reader) role(turn *node) (string, error) {
	switch role := strings.ToLower(turn.get("role").label()); role {
	case "":
		return "user", nil
	case "developer":
		return "system", nil
	case "system", "user", "assistant":
		return role, nil
	default:
		return "", r.errorf(turn.line, "the role %.40q cannot be sent; use system, user or assistant", role)
	}
}

// content reads text, a typed part, or a list of those, which it joins with line feeds.
func (r *reader) content(n *node) (string, error) {
	parts := []*node{n}
	if n.is(listNode) {
		parts = n.items
	}
	var texts []string
	room := MaxCase
	for _, part := range parts {
		if kind := part.get("type").label(); (kind == "" || kind == "text") && part.get("text") != nil &&
			part.get("datapath") == nil {
			part = part.get("text")
		}
		if !part.is(textNode) {
			return "", r.errorf(n.line, "this message has a part that is not text; remove it, as only text is sent")
		}
		if room -= len(part.text); room < 0 {
			return "", r.tooLong(n.line)
		}
		texts = append(texts, part.text)
	}
	return strings.Join(texts, "\n"), nil
}
