package transcript

import (
	"cmp"
	"strings"
)

// An itemType says how to read the items, content blocks or content parts that
// have one value of "type". OpenAI's and Anthropic's names do not clash.
type itemType struct {
	kind Kind
	// field holds the item's text, its result, or a named call's arguments. A
	// call with no such field has the whole item as its arguments.
	field  string
	hosted bool
	// outcome lists the fields in which a hosted call carries its own result.
	outcome []string
}

// kindNested marks an item whose content is a list of further items.
const kindNested Kind = "nested"

var itemTypes = map[string]itemType{
	"message":     {kind: kindNested},
	"text":        {kind: KindText, field: "text"},
	"input_text":  {kind: KindText, field: "text"},
	"output_text": {kind: KindText, field: "text"},
	"refusal":     {kind: KindRefusal, field: "refusal"},

	"reasoning":         {kind: kindNested},
	"reasoning_text":    {kind: KindReasoning, field: "text"},
	"summary_text":      {kind: KindReasoning, field: "text"},
	"thinking":          {kind: KindReasoning, field: "thinking"},
	"redacted_thinking": {kind: KindReasoning},

	"function_call":        {kind: KindCall, field: "arguments"},
	"custom_tool_call":     {kind: KindCall, field: "input"},
	"tool_use":             {kind: KindCall, field: "input"},
	"mcp_approval_request": {kind: KindCall, field: "arguments"},
	"apply_patch_call":     {kind: KindCall},
	"computer_call":        {kind: KindCall},
	"local_shell_call":     {kind: KindCall},
	"shell_call":           {kind: KindCall},
	"tool_search_call":     {kind: KindCall},
	"video_metadata_call":  {kind: KindCall},
	"video_read_call":      {kind: KindCall},

	"server_tool_use":       {kind: KindCall, hosted: true, field: "input"},
	"mcp_tool_use":          {kind: KindCall, hosted: true, field: "input"},
	"mcp_call":              {kind: KindCall, hosted: true, field: "arguments", outcome: []string{"output", "error"}},
	"clock_call":            {kind: KindCall, hosted: true},
	"code_interpreter_call": {kind: KindCall, hosted: true, outcome: []string{"outputs"}},
	"file_search_call":      {kind: KindCall, hosted: true, outcome: []string{"results"}},
	"image_generation_call": {kind: KindCall, hosted: true, outcome: []string{"result", "error"}},
	"program":               {kind: KindCall, hosted: true},
	"web_search_call":       {kind: KindCall, hosted: true, outcome: []string{"results"}},

	"apply_patch_call_output":    {kind: KindResult, field: "output"},
	"clock_call_output":          {kind: KindResult, field: "output"},
	"computer_call_output":       {kind: KindResult, field: "output"},
	"custom_tool_call_output":    {kind: KindResult, field: "output"},
	"function_call_output":       {kind: KindResult, field: "output"},
	"local_shell_call_output":    {kind: KindResult, field: "output"},
	"program_output":             {kind: KindResult, field: "result"},
	"shell_call_output":          {kind: KindResult, field: "output"},
	"tool_search_output":         {kind: KindResult, field: "tools"},
	"video_metadata_call_output": {kind: KindResult, field: "output"},
	"video_read_call_output":     {kind: KindResult, field: "output"},

	"advisor_tool_result":                    {kind: KindResult, field: "content"},
	"bash_code_execution_tool_result":        {kind: KindResult, field: "content"},
	"code_execution_tool_result":             {kind: KindResult, field: "content"},
	"mcp_tool_result":                        {kind: KindResult, field: "content"},
	"text_editor_code_execution_tool_result": {kind: KindResult, field: "content"},
	"tool_result":                            {kind: KindResult, field: "content"},
	"tool_search_tool_result":                {kind: KindResult, field: "content"},
	"web_fetch_tool_result":                  {kind: KindResult, field: "content"},
	"web_search_tool_result":                 {kind: KindResult, field: "content"},

	"audio":               {kind: KindMedia},
	"computer_screenshot": {kind: KindMedia},
	"container_upload":    {kind: KindMedia},
	"file":                {kind: KindMedia},
	"image":               {kind: KindMedia},
	"image_url":           {kind: KindMedia},
	"input_audio":         {kind: KindMedia},
	"input_file":          {kind: KindMedia},
	"input_image":         {kind: KindMedia},
	"input_video":         {kind: KindMedia},

	"additional_tools":      {kind: KindOther},
	"compaction":            {kind: KindOther},
	"compaction_trigger":    {kind: KindOther},
	"configuration_update":  {kind: KindOther},
	"current_time_reminder": {kind: KindOther},
	"document":              {kind: KindOther},
	"fallback":              {kind: KindOther},
	"item_reference":        {kind: KindOther},
	"mcp_approval_response": {kind: KindOther},
	"mcp_list_tools":        {kind: KindOther},
	"mcp_tool_listing":      {kind: KindOther},
	"reasoning_deadline":    {kind: KindOther},
	"search_result":         {kind: KindOther},
	"tool_addition":         {kind: KindOther},
	"tool_removal":          {kind: KindOther},
}

// readContent reads a string, an item, or a list of those.
func readContent(content *node) []Part {
	var parts []Part
	for _, item := range content.oneOrMore() {
		parts = append(parts, readItem(item)...)
	}
	return parts
}

func readItem(item *node) []Part {
	if item.is('"') {
		return []Part{{Kind: KindText, Text: item.text()}}
	}
	name := item.get("type").exact()
	t, known := itemTypes[name]
	switch {
	case item == nil:
		return nil
	case name == "":
		item.failf("an item has no type")
		return nil
	case !known:
		return []Part{callPart(unknownCall(name, item))}
	}
	switch t.kind {
	case kindNested:
		return append(readContent(item.get("summary")), readContent(item.get("content"))...)
	case KindCall:
		return readCall(name, t, item)
	case KindResult:
		id := cmp.Or(item.get("call_id"), item.get("tool_use_id"), item.get("id")).text()
		failed := item.get("is_error").isTrue() || item.get("status").text() == "failed"
		return []Part{{Kind: KindResult, CallID: id, Text: resultText(item.get(t.field)), Failed: failed}}
	case KindMedia:
		return []Part{{Kind: KindMedia, Text: name}}
	case KindOther:
		return []Part{{Kind: KindOther, Text: item.text()}}
	}
	return []Part{{Kind: t.kind, Text: resultText(item.get(t.field))}}
}

func readCall(name string, t itemType, item *node) []Part {
	call := &Call{
		ID:     cmp.Or(item.get("call_id"), item.get("id")).text(),
		Name:   name,
		Type:   name,
		Hosted: t.hosted || item.get("execution").text() == "server",
		Server: cmp.Or(item.get("server_label"), item.get("server_name"), item.get("namespace")).text(),
	}
	if t.field != "" {
		call.Name = item.get("name").exact()
		call.Args = arguments(item.get(t.field).exact())
	} else {
		call.Args = wholeArguments(item, t.outcome...)
	}
	parts := []Part{callPart(call)}
	for _, key := range t.outcome {
		if outcome := item.get(key); !outcome.empty() {
			result := Part{Kind: KindResult, CallID: call.ID, Text: outcome.text(), Failed: key == "error"}
			parts = append(parts, result)
		}
	}
	return parts
}

// unknownCall reads an item or event of a type that is in no table.
func unknownCall(name string, item *node) *Call {
	id := cmp.Or(item.get("call_id"), item.get("id")).text()
	return &Call{ID: id, Name: name, Type: name, Args: []byte(item.exact())}
}

// wholeArguments returns a built-in call less its bookkeeping, which differs
// from one event of a stream to the next.
func wholeArguments(item *node, outcome ...string) []byte {
	item.exact()
	return item.without(append([]string{"type", "id", "call_id", "status"}, outcome...)...)
}

func arguments(text string) []byte {
	if strings.TrimSpace(text) == "" {
		return []byte("{}")
	}
	return []byte(text)
}

func callPart(call *Call) Part { return Part{Kind: KindCall, Call: call} }

// resultText returns what a tool returned: the text of text parts, the type of
// media, and the JSON of anything else.
func resultText(content *node) string {
	var lines []string
	for _, part := range content.oneOrMore() {
		name := part.get("type").text()
		switch t := itemTypes[name]; t.kind {
		case KindText:
			lines = append(lines, part.get(t.field).text())
		case KindMedia:
			lines = append(lines, "["+name+"]")
		default:
			lines = append(lines, part.text())
		}
	}
	return strings.Join(lines, "\n")
}
