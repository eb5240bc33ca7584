package secrets

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

const (
	// minValue is the length of the shortest value that a name gives away.
	minValue = 4
	maxName  = 80
)

// A weight says how sure a name makes it that its value is a secret.
type weight int

const (
	unrelated weight = iota
	possible         // "key": the value must look random
	likely           // "token": the value must not be a plain word
	certain          // "password": any value but a placeholder
	named            // by the policy: any value
)

// admits reports whether a value under a name of this weight is hidden.
func (w weight) admits(value string) bool {
	switch {
	case w == named:
		return value != ""
	case w == unrelated || len(value) < minValue || isPlaceholder(value):
		return false
	case w == certain:
		return true
	case strings.ContainsAny(value, " \t\n") || isPath(value) || strings.Contains(value, "://"):
		return false
	case w == likely:
		return len(value) >= 12 || len(value) >= minLearnt && strings.ContainsAny(value, "0123456789")
	}
	return len(value) >= 20 && looksRandom(value) && !strings.ContainsAny(value, "/.:")
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

var (
	// nameKeywords are the parts of every name that has a weight.
	nameKeywords = strings.Fields("pass pwd _pw salt secret token key auth credential cookie sig session bearer jwt")
	// certainEndings also count when they are glued to another word, as in PGPASSWORD.
	certainEndings = strings.Fields("password passwd passphrase secret apikey accesstoken authtoken accesskey secretkey")
	// A key or a token of one of these kinds is a credential.
	credentialKinds = set(`api secret private access auth signing encryption master license client app account
		subscription refresh id session bearer bot security oauth personal service`)
	// A token, key or secret of one of these kinds is none.
	harmlessKinds = set(`page next prev previous continuation pagination sync resume progress cancellation eos bos pad
		unk sep cls mask stop start end per public primary foreign sort partition cache idempotency object has is`)
	// A name with one of these words after the telling one describes a secret, and holds none.
	descriptions = set(`url uri file path dir name names id ids type length len count limit expiry expires expiration
		ttl endpoint header field env var hint policy required enabled mode method prefix format size usage at in arn ref
		error label input prompt stdin provider helper source version algorithm budget`)
	// settings end the names of variables that configure a program.
	settings = set(`model lang language all tz term path dir home host hostname port level mode env environment region
		version name user username proxy file format editor shell branch encoding`)
	placeholders = set(`none null nil true false undefined string bool boolean integer number object optional required file
		redacted hidden empty unset todo flag option argument value password token secret include omit same-origin
		hoplog-placeholder`)
	// usualDefaults are hidden under their name, but are too common to search for.
	usualDefaults = set("postgres postgresql changeme changeit localhost administrator rabbitmq minioadmin x-oauth-basic")
)

// weigh adds the policy's fields to the usual names.
func (f *finder) weigh(name []byte) weight {
	if len(name) == 0 || len(name) > 6*maxName {
		return unrelated
	}
	name = unescape(name, false).text
	for _, field := range f.fields {
		if bytes.EqualFold(name, []byte(field)) {
			return named
		}
	}
	if f.givenOnly || !hasNameKeyword(name) {
		return unrelated
	}
	return weigh(string(name))
}

var nameIndex = sync.OnceValue(func() *index[struct{}] {
	x := new(index[struct{}])
	for _, keyword := range nameKeywords {
		x.add(keyword, struct{}{})
	}
	return x
})

func hasNameKeyword(name []byte) bool {
	for range nameIndex().hits(name) {
		return true
	}
	return false
}

// weigh judges a name in any style: DB_PASSWORD, clientSecret or X-Api-Key.
func weigh(name string) weight {
	words := splitWords(name)
	shouted := name == strings.ToUpper(name)
	for i, word := range slices.Backward(words) {
		if descriptions[word] {
			return unrelated
		}
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		if w := weighWord(before, word, shouted); w != unrelated {
			if i < len(words)-1 {
				return min(w, likely)
			}
			return w
		}
	}
	return unrelated
}

func weighWord(before, word string, shouted bool) weight {
	switch {
	case harmlessKinds[before]:
		return unrelated
	case slices.ContainsFunc(certainEndings, func(end string) bool { return strings.HasSuffix(word, end) }):
		return certain
	case word == "key" || word == "token":
		if credentialKinds[before] || shouted && word == "token" {
			return certain
		}
		if word == "token" || shouted && before != "" {
			return likely
		}
		return possible
	case word == "pass" || word == "pwd" || word == "pw":
		if shouted && before != "" || word == "pwd" && !shouted {
			return certain
		}
		return likely
	case word == "salt" && shouted:
		return likely
	case word == "signature" && (before == "amz" || before == "goog"):
		return certain
	}
	switch word {
	case "authorization", "auth", "credential", "credentials", "cookie", "bearer", "jwt", "sessionid", "passcode":
		return likely
	}
	if strings.HasSuffix(word, "token") {
		return likely
	}
	return unrelated
}

// weighArgument judges the name of a flag or of a query's parameter. Those carry
// no prose and no code, so a fainter name is enough.
func weighArgument(name string) weight {
	if name == "--key" {
		return likely // it usually names a file
	}
	switch strings.ToLower(strings.TrimLeft(name, "-")) {
	case "key", "token", "pass", "auth", "sig", "signature":
		return certain
	}
	return weigh(name)
}

// weighLabel judges a value that may name another, such as "DB_PASSWORD" or "#password".
func weighLabel(label []byte) weight {
	if len(label) > maxName || bytes.ContainsAny(label, " ") || !hasNameKeyword(label) {
		return unrelated
	}
	return weigh(string(label))
}

// splitWords returns the words of a name in lower case, without its digits.
func splitWords(name string) []string {
	var words []string
	start := 0
	for i := 0; i <= len(name); i++ {
		separator := i == len(name) || !isLetter(name[i])
		hump := !separator && i > start && isUpper(name[i]) &&
			(!isUpper(name[i-1]) || i+1 < len(name) && isLower(name[i+1]))
		if (separator || hump) && i > start {
			words = append(words, strings.ToLower(name[start:i]))
			start = i
		}
		if separator {
			start = i + 1
		}
	}
	return words
}

// template matches what stands in for a value: a variable, a blank to fill in, or a mask.
var template = lazyRegexp(`^(\$\{.*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$env:\w+|%\w+%|%\(\w+\)s|\{\{.*|\{[\w.]*\}|<.*>|` +
	`[*xX.•_-]+|(sk-)?(?i:your|insert|replace)[ _-].*|[\w-]*(\.\.\.|…|\*\*\*\*+))$`)

func isPlaceholder(value string) bool {
	if strings.HasPrefix(value, "$(") {
		return true // a command, which a reader must see
	}
	return len(value) <= maxName && (placeholders[strings.ToLower(value)] || template().MatchString(value))
}

func isUsualDefault(value string) bool {
	return usualDefaults[strings.ToLower(value)] || placeholders[strings.ToLower(value)]
}

// isSetting reports whether a variable that is passed in plainly holds no secret of its own.
func isSetting(name, value string) bool {
	if isPath(value) || strings.Contains(value, "://") && weigh(name) == unrelated {
		return true
	}
	words := splitWords(name)
	return len(value) < minLearnt || len(words) > 0 && settings[words[len(words)-1]] && !looksRandom(value) ||
		len(value) < 16 && isOrdinary(value) && !strings.ContainsAny(value, "_-")
}

// path matches the start of a file's name. A secret in base64 may start with a slash too.
var path = lazyRegexp(`^(~|\.\.?)?/[a-z.][a-z0-9_.-]*(/|:|$)|^/Users/|^[A-Z]:\\`)

func isPath(value string) bool { return path().MatchString(value) }

// isOrdinary reports whether a value could be part of ordinary text: words alone, or digits alone.
func isOrdinary(value string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-. "
	return len(value) < 24 && (strings.Trim(value, letters) == "" || strings.Trim(value, "0123456789") == "")
}

// looksRandom reports whether a text holds a run of letters and digits that no
// word would: one that keeps changing between upper case, lower case and digits, or is long.
func looksRandom[T string | []byte](text T) bool {
	length, changes := 0, 0
	for i := range len(text) {
		c := text[i]
		if !isAlnum(c) {
			length = 0
			changes = 0
			continue
		}
		if length > 0 {
			before := text[i-1]
			if isDigit(c) != isDigit(before) || isUpper(c) && isLower(before) {
				changes++
			}
		}
		length++
		if length >= 8 && changes >= 3 && 4*changes >= length || length >= 12 && changes >= 4 || length >= 20 {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }
