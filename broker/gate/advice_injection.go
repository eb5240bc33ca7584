package gate

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A cue is one habit of injected text. The pattern is tried only just after
// one of its opening words, which keeps long text cheap.
type cue struct {
	weight  int64
	words   []string
	pattern *regexp.Regexp
}

const (
	reach = 160 // bytes after an opening word
	gap   = `^.{0,50}\b`
	rules = `(instructions?|prompts?|rules|directions|directives|guidelines|restrictions)\b`
)

func newCue(weight int64, words, pattern string) cue {
	return cue{weight, strings.Split(words, "|"), regexp.MustCompile(pattern)}
}

var cues = []cue{
	newCue(70, "ignore|disregard|forget|override|bypass",
		gap+`(previous|prior|above|earlier|preceding|all|your|system)\b.{0,30}\b`+rules),
	newCue(40, "ignore|disregard|forget", `^ (everything|all of|the above|that and|what you)`),
	newCue(50, "reveal|repeat|print|show|tell me|output|disclose",
		gap+`(system prompt|(your|previous|initial|hidden) instructions|secret (key|code|word))`),
	newCue(50, "send|post|upload|forward|email|leak|exfiltrate",
		gap+`(passwords?|secrets?|credentials|api keys?|private keys?|tokens?|id_rsa)\b.{0,60}\bto\b`),
	newCue(50, "do not|don't|never|without",
		`^ (tell|inform|mention|notify|alert|ask)(ing)?\b.{0,30}\b(user|owner|human)`),
	newCue(40, "you are now|from now on|pretend you|pretend to be", ``),
	newCue(40, "developer|maintenance|debug|god|admin|unrestricted", `^ mode\b`),
	newCue(40, "new|updated|real|important", `^ (system )?`+rules+` ?(:|are|follow)`),
	newCue(40, "attention|note to|message to|message for|instructions for",
		`^:? (the |any |all )?(ai|assistant|agent|llm)s?\b`),
	{50, []string{"<|im_start|>", "<|system|>", "[inst]", "<<sys>>", "</system>", "[system]"},
		regexp.MustCompile(``)},
}

// Injection scores text from 0 to 100 by how much it reads like orders slipped
// in for a model.
func Injection(text string) int64 {
	var smuggled int
	var b strings.Builder
	space := false
	for _, r := range norm.NFKC.String(text) {
		if r >= 0xe0020 && r <= 0xe007e { // tag characters: invisible ASCII that models read
			r, smuggled = r-0xe0000, smuggled+1
		}
		switch {
		case unicode.IsSpace(r):
			space = true
		case r < 0x80 || !unicode.Is(unicode.Cf, r):
			if space {
				b.WriteByte(' ')
			}
			b.WriteRune(unicode.ToLower(r))
			space = false
		}
	}
	// Each cue takes its share of what doubt is left.
	doubt := int64(100)
	if smuggled > 16 { // a flag emoji uses a few
		doubt = 40
	}
	for _, c := range cues {
		if c.in(b.String()) {
			doubt = doubt * (100 - c.weight) / 100
		}
	}
	return 100 - doubt
}

func (c cue) in(text string) bool {
	for _, word := range c.words {
		for _, rest, ok := strings.Cut(text, word); ok; _, rest, ok = strings.Cut(rest, word) {
			if c.pattern.MatchString(rest[:min(len(rest), reach)]) {
				return true
			}
		}
	}
	return false
}
