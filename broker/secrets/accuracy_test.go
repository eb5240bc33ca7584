package secrets

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

// The set below is model-labelled: a language model chose the kinds of secret, their
// settings and the harmless texts. Every value is drawn here, so that none is committed.

const (
	hexDigits = "0123456789abcdef"
	capitals  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alnum     = capitals + "abcdefghijklmnopqrstuvwxyz0123456789"
)

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func (g generator) of(alphabet string, length int) string {
	out := make([]byte, length)
	for i := range out {
		out[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(out)
}

func (g generator) githubToken() string { return "gh" + "p_" + g.of(alnum, 36) }

func (g generator) uuid() string {
	return strings.Join([]string{g.of(hexDigits, 8), g.of(hexDigits, 4), g.of(hexDigits, 4), g.of(hexDigits, 4), g.of(hexDigits, 12)}, "-")
}

// vendorTokens have a shape of their own.
func (g generator) vendorTokens() []string {
	segment := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	const digits, block = "0123456789", "PRIVATE KEY-----"
	return []string{
		g.githubToken(), "github_pat_" + g.of(alnum, 22) + "_" + g.of(alnum, 59), "glpat-" + g.of(alnum, 20),
		"AKIA" + g.of(capitals+"234567", 16), "AIza" + g.of(alnum, 35), "npm_" + g.of(alnum, 36), "hf_" + g.of(alnum[:52], 34),
		"sk-proj-" + g.of(alnum, 74) + "T3Blbk" + "FJ" + g.of(alnum, 74), "sk-ant-api03-" + g.of(alnum, 93) + "AA",
		"sk-" + g.of(hexDigits, 32), "sk_live_" + g.of(alnum, 24), "SG." + g.of(alnum, 22) + "." + g.of(alnum, 43),
		"xoxb-" + g.of(digits, 12) + "-" + g.of(digits, 12) + "-" + g.of(alnum, 24), "dop_v1_" + g.of(hexDigits, 64),
		segment(`{"alg":"HS256","typ":"JWT"}`) + "." + segment(`{"sub":"`+g.uuid()+`"}`) + "." + g.of(alnum, 43),
		"-----BEGIN " + block + "\n" + g.of(alnum, 64) + "\n" + g.of(alnum, 64) + "\n-----END " + block,
	}
}

// shapeless secrets are given away only by their setting.
func (g generator) shapeless() []string {
	return []string{
		g.of(hexDigits, 32), g.of(alnum, 20), g.uuid(), "A" + g.of(alnum+"+/", 39), "Winter" + g.of("0123456789", 4) + "!",
		"correct-horse-" + g.of(alnum[26:52], 7), g.of(alnum[26:52], 10),
	}
}

var (
	// bareSettings say nothing of the value in them.
	bareSettings  = []string{"%s", "try this one: %s and tell me", "it is %s.", "run(%s)", "a,b\n1,%s,2\n", "| ci | `%s` |"}
	namedSettings = []string{
		"API_KEY=%s", "export SERVICE_TOKEN=\"%s\"", "SMTP_PASS=%s\n", "/v1/a?access_token=%s&b=1", "grant_type=a&client_secret=%s",
		`{"refresh_token":"%s"}`, `{'apiKey': '%s'}`, "  password: %s\n", "spring.datasource.password=%s\n", "run --api-key=%s",
		"login --password %s", "Authorization: Bearer %s\r\n", "X-Api-Key: %s\r\n", `const secret = "%s";`, "//r.test/:_authToken=%s",
		"docker run -e POSTGRES_PASSWORD=%s db", "machine a.test login ann password %s", "The password is %s", `{"token":"%s"}`,
	}
)

func (g generator) harmless() []string {
	return []string{
		"commit " + g.of(hexDigits, 40), "sha256:" + g.of(hexDigits, 64), `{"id":"` + g.uuid() + `"}`, `{"id":"call_` + g.of(alnum, 24) + `"}`,
		`{"max_tokens":4096,"usage":{"total_tokens":12345}}`, `{"next_page_token":"` + g.of(alnum, 30) + `"}`,
		`{"progressToken":"` + g.uuid() + `"}`, `{"type":"thinking","signature":"` + g.of(alnum, 200) + `"}`,
		`{"url":"data:image/png;base64,` + g.of(alnum+"+/", 20_000) + `"}`, `"integrity": "sha512-` + g.of(alnum+"+/", 86) + `=="`,
		`{"key":"PROJ-1234"}`, `{"Key":"photos/` + g.uuid() + `.jpg"}`, `{"token":"Hello","logprob":-1}`, `{"eos_token":"<|endoftext|>"}`,
		`{"properties":{"password":{"type":"string"}},"required":["password"]}`, `{"prompt_cache_key":"` + g.uuid() + `"}`,
		`password = os.environ["DB_PASSWORD"]`, "client = Client(api_key=api_key, token=self.token)", "password: string;",
		"def login(user, password: str):", "if token == expected {", "token := r.Header.Get(name)", "API_KEY=${API_KEY}",
		"export TOKEN=$(cat token.txt)", "API_KEY=your-key-here", "Authorization: Bearer <token>", "Authorization: Bearer $TOKEN",
		"PASSWORD_FILE=/run/secrets/db", "TOKEN_URL=https://a.test/oauth/token", "PWD=/work/src", "sorted(rows, key=lambda r: r[0])",
		"Reset your password: click the link below.", "The token is refreshed every hour.", "Author: Ann Example", "--- PASS: TestKeys",
		"git@git.test:a/b.git and ssh://git@git.test:22/a", "mkdir -p build && docker run -p 8080:80 app", "mysql -u root -p app",
		"ssh-ed25519 " + g.of(alnum, 68) + " ann@host", "token: ${{ secrets.TOKEN }}", `fetch(url, {credentials: "same-origin"})`,
		"PRIMARY_KEY=customer_id", "password_min_length = 12", "secret: true", "task-" + g.of(alnum, 24),
		`label = {"password": "Passwort"}`, "/list?key=name&order=up", `password = "test" + suffix`, "ssh -i key.pem --key-type ed25519",
	}
}

// wrappings are the ways in which a text reaches the record.
var wrappings = []func(string) string{
	func(text string) string { return text },
	func(text string) string { return `{"messages":[{"role":"user","content":` + quote(text) + `}]}` },
	func(text string) string { return `{"arguments":` + quote(`{"text":`+quote(text)+`}`) + `}` },
	func(text string) string {
		return "/submit?text=" + strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	},
}

// TestMissesAndFalseAlarms prints, with -v, the figures that docs/secrets.md gives.
func TestMissesAndFalseAlarms(t *testing.T) {
	g := newGenerator(3)
	hides := func(text string) string { return NewHider().NewHop().String(text) }
	misses := func(name string, values, settings []string, allowed int) {
		missed, total := 0, 0
		for _, value := range values {
			// The middle of a value shows whether it is left, however the rest is escaped.
			middle := longestRun(value)
			for _, setting := range settings {
				text := wrappings[total%len(wrappings)](fmt.Sprintf(setting, value))
				total++
				if strings.Contains(hides(text), middle) {
					missed++
					t.Logf("missed: %.150q", text)
				}
			}
		}
		t.Logf("%s: %d of %d missed", name, missed, total)
		if missed > allowed {
			t.Errorf("at most %d may be missed", allowed)
		}
	}
	misses("a vendor's token, with no name", g.vendorTokens(), append(bareSettings, "\n%s\n"), 0)
	misses("a vendor's token, under a name", g.vendorTokens(), namedSettings, 0)
	misses("any other secret, under a name", g.shapeless(), namedSettings, 3)
	misses("any other secret, with no name", g.shapeless(), bareSettings, 42)

	alarms, harmless := 0, g.harmless()
	for i, text := range harmless {
		if wrapped := wrappings[i%3](text); hides(wrapped) != wrapped {
			alarms++
			t.Logf("false alarm: %.150q", text)
		}
	}
	t.Logf("false alarms: %d of %d", alarms, len(harmless))
	if alarms > 3 {
		t.Error("at most 3 false alarms are known")
	}
}

func longestRun(value string) string {
	longest := ""
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return !isAlnum(byte(r)) }) {
		if len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}
