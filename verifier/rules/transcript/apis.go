package transcript

import (
	"regexp"
	"slices"
	"strings"
)

// An API is a format of requests and replies.
type API string

const (
	Chat      API = "chat" // OpenAI's chat completions, and its older completions
	Responses API = "responses"
	Anthropic API = "anthropic"
	Gemini    API = "gemini"
	// Plain covers the routes whose replies hold no conversation, such as
	// embeddings, lists of models and counts of tokens.
	Plain API = "plain"
)

// A format is all that this package knows of one API.
type format struct {
	api API
	// routes matches "METHOD PATH" by the end of the path.
	routes *regexp.Regexp
	// keys are those that only this API's replies have at the top, and events
	// are the prefixes of the types of its events.
	keys, events []string
	newReader    func(*builder) reader
	readRequest  func(r *requestReader, doc *node)
}

var formats = []format{{
	api:         Chat,
	routes:      routes(`POST .*/completions`),
	keys:        []string{"choices"},
	newReader:   newChatReader,
	readRequest: readChatRequest,
}, {
	api:         Responses,
	routes:      routes(`POST .*/responses(/compact|/[\w=-]+/cancel)?|GET .*/responses/[\w=-]+`),
	keys:        []string{"output"},
	events:      []string{"response."},
	newReader:   newResponsesReader,
	readRequest: readResponsesRequest,
}, {
	api:         Anthropic,
	routes:      routes(`POST .*/messages`),
	keys:        []string{"content"},
	events:      []string{"message_", "content_block_"},
	newReader:   newAnthropicReader,
	readRequest: readAnthropicRequest,
}, {
	api:         Gemini,
	routes:      routes(`POST .*:(generateContent|streamGenerateContent)`),
	keys:        []string{"candidates", "promptFeedback", "usageMetadata"},
	newReader:   newGeminiReader,
	readRequest: readGeminiRequest,
}}

// claims reports whether a reply, or an event of this type, has the format's shape.
func (f *format) claims(doc *node, eventType string) bool {
	return slices.ContainsFunc(f.events, func(prefix string) bool { return strings.HasPrefix(eventType, prefix) }) ||
		slices.ContainsFunc(f.keys, func(key string) bool { return doc.get(key).is('[') || doc.get(key).is('{') })
}

var plainRoutes = routes(`POST .*(/embeddings|/moderations|/responses/input_tokens|/messages/count_tokens` +
	`|:countTokens|:embedContent|:batchEmbedContents)|GET .*/models(/\w[\w.:@-]*){0,3}`)

func routes(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) }

// Route returns the API of a request by the end of its path, so that any base
// URL will do. An empty method stands for any.
func Route(method, path string) (API, bool) {
	if method == "" {
		if api, ok := Route("POST", path); ok {
			return api, true
		}
		method = "GET"
	}
	route := method + " " + path
	for _, f := range formats {
		if f.routes.MatchString(route) {
			return f.api, true
		}
	}
	if plainRoutes.MatchString(route) {
		return Plain, true
	}
	return "", false
}
