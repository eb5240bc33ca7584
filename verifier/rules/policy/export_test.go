package policy

// The tests are outside the package, since they read policies with package input.
const (
	MaxBatch       = maxBatch
	MaxTokens      = maxTokens
	MaxReplyTokens = maxReplyTokens
	MaxFields      = maxFields
	URLEncoded     = urlEncoded
)

var (
	Marker    = marker
	ValidJSON = validJSON
)
