package transcript

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// filterCodes are the codes with which providers report that their own filter
// blocked a prompt. OpenAI's invalid_prompt is left out, as other faults have it too.
var filterCodes = []string{
	"content_filter", "content_policy_violation", "image_content_policy_violation",
	"ResponsibleAIPolicyViolation", "bio_policy", "cyber_policy", "misalignment_policy_violation",
}

// errorStatus gives the status that an error in a stream stands for.
var errorStatus = map[string]int{
	"server_error": 500, "api_error": 500, "overloaded_error": 529, "timeout_error": 504,
	"rate_limit_error": 429, "rate_limit_exceeded": 429,
	"authentication_error": 401, "invalid_api_key": 401, "permission_error": 403, "invalid_request_error": 400,
}

// readError reads the error that a document holds or is, and reports whether there is one.
func (b *builder) readError(doc *node) bool {
	fault := doc.get("error")
	if fault.empty() || string(fault.raw) == "false" {
		if b.eventType != "error" && doc.get("object").text() != "error" {
			return false
		}
		fault = doc
	}
	code, kind := fault.get("code").text(), fault.get("type").text()
	status, _ := strconv.Atoi(code)
	if status < 400 || status > 599 {
		status = cmp.Or(errorStatus[code], errorStatus[kind])
	}
	code = cmp.Or(code, kind)
	message := cmp.Or(fault.get("message"), fault).text()
	b.reply.Error = &Error{Status: status, Code: code, Param: fault.get("param").text(), Message: message}
	b.reply.Reason = b.reply.Error.Code
	b.reply.Finish = Failed

	metadata := fault.get("metadata") // OpenRouter's
	flagged := metadata.get("flagged_input") != nil || status == 403 && metadata.get("reasons") != nil ||
		code == "invalid_prompt" && strings.Contains(message, "flagged")
	inner := fault.get("innererror", "code").text() // Azure's
	for _, named := range []string{code, kind, inner, metadata.get("error_type").text()} {
		flagged = flagged || slices.Contains(filterCodes, named)
	}
	if flagged {
		b.reply.Finish = Filtered
	}
	return true
}
