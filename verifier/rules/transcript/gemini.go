package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
)

var geminiEndings = map[string]Finish{
	"STOP": Stopped, "MAX_TOKENS": Cut, "CONTINUATION": Cut,
	"SAFETY": Filtered, "RECITATION": Filtered, "BLOCKLIST": Filtered, "PROHIBITED_CONTENT": Filtered,
	"SPII": Filtered, "MODEL_ARMOR": Filtered,
	"IMAGE_SAFETY": Filtered, "IMAGE_PROHIBITED_CONTENT": Filtered, "IMAGE_RECITATION": Filtered,
	"MALFORMED_FUNCTION_CALL": Failed, "MALFORMED_RESPONSE": Failed, "MISSING_THOUGHT_SIGNATURE": Failed,
	"UNEXPECTED_TOOL_CALL": Failed, "TOO_MANY_TOOL_CALLS": Failed,
}

// geminiParts gives the kind of part that each field makes. The empty kind only describes another field.
var geminiParts = map[string]Kind{
	"text": KindText, "inline_data": KindMedia, "file_data": KindMedia,
	"function_call": KindCall, "executable_code": KindCall, "tool_call": KindCall,
	"function_response": KindResult, "code_execution_result": KindResult, "tool_response": KindResult,
	"audio_transcription": KindOther, "part_metadata": KindOther,
	"thought": "", "thought_signature": "", "media_resolution": "", "media_processing": "", "video_metadata": "",
	"speech_metadata": "", "document_metadata": "", "spreadsheet_metadata": "",
	"audio_metadata": "", "image_metadata": "",
}

var capital = regexp.MustCompile(`[A-Z]`)

// snakeCase returns the one spelling of a key. Google's APIs take functionCall and function_call alike.
func snakeCase(key string) string {
	return capital.ReplaceAllStringFunc(key, func(letter string) string { return "_" + strings.ToLower(letter) })
}

// either returns the member that has this key in camel case, or in snake case.
func (n *node) either(key string) *node {
	camel, snake := n.get(key), n.get(snakeCase(key))
	if camel != nil && snake != nil && camel != snake {
		n.failf("it has the key %s in two spellings", key)
	}
	return cmp.Or(camel, snake)
}

// A geminiReader reads Gemini's generateContent.
type geminiReader struct {
	*builder
	// signature is that of a denied call. Gemini wants it back on the first call of a turn.
	signature *node
}

func newGeminiReader(b *builder) reader { return &geminiReader{builder: b} }

func (r *geminiReader) read(doc *node) timing {
	r.reply.ID = cmp.Or(r.reply.ID, doc.get("responseId").text())
	r.reply.Model = cmp.Or(doc.get("modelVersion").text(), r.reply.Model)
	usage := doc.get("usageMetadata")
	r.count(usage.get("promptTokenCount").number()+usage.get("toolUsePromptTokenCount").number(),
		usage.get("candidatesTokenCount").number()+usage.get("thoughtsTokenCount").number())
	when := atOnce
	if reason := doc.get("promptFeedback", "blockReason").text(); reason != "" {
		r.end(reason, map[string]Finish{reason: Filtered})
	}
	for position, candidate := range doc.get("candidates").list() {
		index := candidate.get("index").index(position)
		for _, n := range candidate.get("content", "parts").list() {
			if r.readPart(index, n) {
				when = afterGate
			}
		}
		r.end(candidate.either("finishReason").text(), geminiEndings)
	}
	if r.reply.Finish != Unfinished {
		return afterGate
	}
	return when
}

// readPart reports whether the part is a call or the result of one.
func (r *geminiReader) readPart(index int, n *node) (acts bool) {
	for _, part := range readGeminiPart(n) {
		switch part.Kind {
		case KindCall:
			n.item = cmp.Or(n.item, r.newItem())
			r.add(n.item, part)
			acts = true
		case KindResult:
			r.add(0, part)
			acts = true
		default:
			r.write(textKey{kind: part.Kind, place: index}, part.Text)
		}
	}
	return acts
}

func readGeminiPart(n *node) []Part {
	var parts []Part
	var unknown *node
	for _, member := range n.members() {
		key := snakeCase(member.key)
		kind, known := geminiParts[key]
		id := member.get("id").text()
		switch {
		case string(member.raw) == "null":
		case key == "function_call":
			if member.either("partialArgs") != nil || member.either("willContinue").isTrue() {
				n.failf("a call's arguments come in pieces: turn stream_function_call_arguments off")
			}
			name, args := member.get("name").exact(), arguments(member.get("args").exact())
			parts = append(parts, callPart(&Call{ID: id, Name: name, Type: key, Args: args}))
		case key == "executable_code":
			call := &Call{ID: id, Name: "code_execution", Type: key, Args: []byte(member.exact()), Hosted: true}
			parts = append(parts, callPart(call))
		case key == "tool_call":
			name := cmp.Or(member.either("toolName").exact(), text.Lower(member.either("toolType").exact()), key)
			call := &Call{ID: id, Name: name, Type: key, Args: arguments(member.get("args").exact()), Hosted: true}
			parts = append(parts, callPart(call))
		case !known:
			unknown = cmp.Or(unknown, member)
		case kind == KindResult:
			result := cmp.Or(member.get("response"), member.get("output"), member).text()
			parts = append(parts, Part{Kind: kind, CallID: id, Text: result})
		case kind == KindMedia:
			parts = append(parts, Part{Kind: kind, Text: cmp.Or(member.either("mimeType").text(), key)})
		case kind == KindText && n.get("thought").isTrue():
			parts = append(parts, Part{Kind: KindReasoning, Text: member.text()})
		case kind != "":
			parts = append(parts, Part{Kind: kind, Text: member.text()})
		}
	}
	if unknown != nil {
		parts = append(parts, callPart(unknownCall(unknown.key, n)))
	}
	return parts
}

func (r *geminiReader) finish() {}

func (r *geminiReader) edit(doc *node, denied *denials) []jsontext.Value {
	if denied.items[doc.item] {
		return nil
	}
	var candidates []jsontext.Value
	for _, candidate := range doc.get("candidates").list() {
		content := candidate.get("content")
		parts := content.get("parts").list()
		if !slices.ContainsFunc(parts, func(n *node) bool { return n.item != 0 }) {
			candidates = append(candidates, candidate.json())
			continue
		}
		edited := content.with(object{"parts": r.editParts(parts, denied)})
		candidates = append(candidates, candidate.with(object{"content": edited}))
	}
	if candidates == nil {
		return []jsontext.Value{doc.json()}
	}
	return []jsontext.Value{doc.with(object{"candidates": candidates})}
}

func (r *geminiReader) editParts(parts []*node, denied *denials) []any {
	var kept []any
	for _, n := range parts {
		if n.item != 0 && !denied.told {
			denied.told = true
			kept = append(kept, object{"text": denied.notice})
		}
		signature := n.either("thoughtSignature")
		switch {
		case denied.items[n.item]:
			r.signature = cmp.Or(r.signature, signature)
		case n.item != 0 && signature == nil && r.signature != nil:
			kept = append(kept, n.with(object{"thoughtSignature": r.signature.json()}))
			r.signature = nil
		default:
			kept = append(kept, n.json())
		}
	}
	if kept == nil {
		kept = append(kept, object{"text": ""})
	}
	return kept
}

func readGeminiRequest(r *requestReader, doc *node) {
	for _, tool := range doc.get("tools").oneOrMore() {
		for _, member := range tool.members() {
			readGeminiTool(r, member)
		}
	}
	// A cache can hold tools of any kind.
	if cache := doc.either("cachedContent"); cache != nil {
		r.host(Hosted{Name: "cached_content", Args: encode(object{"name": cache.json()}), Web: true})
	}
	say := func(role string, content *node) {
		parts := content.get("parts").oneOrMore()
		for _, n := range parts {
			r.link(n.either("fileData").either("fileUri"))
		}
		r.say(role, func() (read []Part) {
			for _, n := range parts {
				read = append(read, readGeminiPart(n)...)
			}
			return read
		})
	}
	if system := doc.either("systemInstruction"); system != nil {
		say("system", system)
	}
	for _, content := range doc.get("contents").oneOrMore() {
		say(content.get("role").text(), content)
	}
}

func readGeminiTool(r *requestReader, tool *node) {
	name := snakeCase(tool.key)
	switch reach := toolTypes[name]; {
	case string(tool.raw) == "null" || reach == atAgent:
	case name == "mcp_servers":
		for _, server := range tool.oneOrMore() {
			urls := texts(server.either("streamableHttpTransport").get("url"))
			r.host(Hosted{Name: "mcp", Args: server.json(), Web: true, URLs: urls})
		}
	default:
		r.host(Hosted{Name: name, Args: tool.json(), Web: reach == onWeb})
	}
}
