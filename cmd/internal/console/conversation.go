package console

// conversation shows an agent's run as a person reads it. The changed files follow its last page.
func (req *request) conversation(e *evidence) error {
	if e.Conversation == nil {
		return errNoPage
	}
	shown := *e.Conversation
	var pager pager
	shown.Entries, pager = onePage(req, shown.Entries)
	if pager.Next != "" {
		shown.Files, shown.IgnoredFiles, shown.CutAt = nil, 0, 0
	}
	return req.tab(e, "conversation", map[string]any{"Conversation": shown, "Pager": pager})
}
