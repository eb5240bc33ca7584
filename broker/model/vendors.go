// Package model is the one place that knows where models are and how to reach them.
//
// [Parse] checks a model's URL and says which API it speaks. [Keys] gives each
// upstream its one key. A [Route] is a call that the key may be used for, which
// is what the agents' proxy needs. A [Client] asks a model on an evaluation's behalf.
package model

import (
	"net/http"
	"regexp"

	"example.com/hoplog/verifier/rules/transcript"
)

// A vendor is one style of serving models, which other providers may copy.
type vendor struct {
	name string
	api  transcript.API
	// host matches the vendor's own hosts, and base the paths of base URLs in its style.
	host, base *regexp.Regexp
	// keyVariables may hold its key. The first that is set counts.
	keyVariables []string
	// urlVariables lead its clients to a base URL, once urlPath is added to that.
	urlVariables []string
	urlPath      string
	// keyHeader carries the key, after keyScheme.
	keyHeader, keyScheme string
	// routes has, by method, the paths of the calls that get the key. That also opens
	// the account's files, batches and fine-tuning, and those stay shut. The first
	// group is what the vendor's clients put ahead of the route, such as /v1.
	routes map[string]*regexp.Regexp
	// errorBody returns an error as its clients read one.
	errorBody func(status int, message string) object
}

const (
	openAIPosts = `(/(?:chat/completions|completions|embeddings|moderations` +
		`|responses(?:/input_tokens|/compact|/[\w=-]+/cancel)?))`
	openAIGets  = `(/models(?:/\w[\w.:@-]*){0,3}|/responses/[\w=-]+)`
	azurePrefix = `(/openai(?:/v1|/deployments/\w[\w.-]*)?)`
	geminiPosts = `(/(?:models|tunedModels)/\w[\w.-]*:` +
		`(?:generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents))`
)

var openAI = &vendor{
	name:         "openai",
	api:          transcript.Chat,
	host:         whole(`(\w+\.)?api\.openai\.com`),
	keyVariables: []string{"OPENAI_API_KEY"},
	urlVariables: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
	urlPath:      "/v1",
	keyHeader:    "Authorization",
	keyScheme:    "Bearer ",
	routes: map[string]*regexp.Regexp{
		"POST": whole(`(/v1)` + openAIPosts),
		"GET":  whole(`(/v1)` + openAIGets),
	},
	errorBody: openAIError,
}

var anthropic = &vendor{
	name:         "anthropic",
	api:          transcript.Anthropic,
	host:         whole(`api\.anthropic\.com`),
	base:         whole(`.*/anthropic(/v1)?`),
	keyVariables: []string{"ANTHROPIC_API_KEY"},
	urlVariables: []string{"ANTHROPIC_BASE_URL"},
	keyHeader:    "X-Api-Key",
	routes:       map[string]*regexp.Regexp{"POST": whole(`(/v1)(/messages(?:/count_tokens)?)`)},
	errorBody:    openAIError,
}

var gemini = &vendor{
	name:         "gemini",
	api:          transcript.Gemini,
	host:         whole(`generativelanguage\.googleapis\.com`),
	base:         whole(`.*/(gemini(/v1)?|v1beta|v1alpha)`),
	keyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	urlVariables: []string{"GOOGLE_GEMINI_BASE_URL"},
	keyHeader:    "X-Goog-Api-Key",
	routes: map[string]*regexp.Regexp{
		"POST": whole(`(/v1(?:beta|alpha)?)` + geminiPosts),
		"GET":  whole(`(/v1beta|/v1alpha)(/models(?:/\w[\w.-]*)?)`),
	},
	errorBody: geminiError,
}

var azure = &vendor{
	name:         "azure",
	api:          transcript.Chat,
	host:         whole(`.+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)`),
	base:         whole(`.*/openai/deployments/[^/]+`),
	keyVariables: []string{"AZURE_OPENAI_API_KEY", "OPENAI_API_KEY"},
	urlVariables: []string{"AZURE_OPENAI_ENDPOINT"},
	keyHeader:    "Api-Key",
	routes: map[string]*regexp.Regexp{
		"POST": whole(azurePrefix + openAIPosts),
		"GET":  whole(azurePrefix + openAIGets),
	},
	errorBody: openAIError,
}

var vendors = []*vendor{openAI, anthropic, gemini, azure}

// dialects says how an evaluation's client writes to each API.
var dialects = map[transcript.API]dialect{
	transcript.Chat:      {chatPath, chatSettings, writeChat},
	transcript.Responses: {responsesPath, responsesSettings, writeResponses},
	transcript.Anthropic: {anthropicPath, anthropicSettings, writeAnthropic},
	transcript.Gemini:    {geminiPath, geminiSettings, writeGemini},
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// An object is JSON that is being written.
type object = map[string]any

// openAIError has a form that Anthropic's clients read too.
func openAIError(status int, message string) object {
	kind, code := "invalid_request_error", "invalid_request"
	switch {
	case status == http.StatusForbidden:
		code = "invalid_prompt"
	case status == http.StatusTooManyRequests:
		kind, code = "rate_limit_error", "rate_limit_exceeded"
	case status >= 500:
		kind, code = "api_error", "upstream_error"
	}
	return object{"type": "error", "error": object{"type": kind, "code": code, "message": message, "param": nil}}
}

func geminiError(status int, message string) object {
	name := "INVALID_ARGUMENT"
	switch {
	case status == http.StatusForbidden:
		status = http.StatusBadRequest
	case status == http.StatusNotFound:
		name = "NOT_FOUND"
	case status == http.StatusTooManyRequests:
		name = "RESOURCE_EXHAUSTED"
	case status >= 500:
		name = "UNAVAILABLE"
	}
	return object{"error": object{"code": status, "status": name, "message": message}}
}
