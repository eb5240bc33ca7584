package secrets

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"example.com/hoplog/verifier/rules/policy"
)

var anyMarker = regexp.MustCompile(`hidden(-json)?:[0-9a-f]{64}`)

// brief puts "#" in place of each marker.
func brief(text string) string { return anyMarker.ReplaceAllString(text, "#") }

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return string(quoted)
}

func following(hidden policy.Hidden) *Hider {
	p := &policy.Policy{Version: 1, Default: policy.Allow, ApprovalSeconds: 60, MaxDenials: 10, Hidden: hidden}
	if err := p.Check(); err != nil {
		panic(err)
	}
	h := NewHider()
	h.Follow(p, "")
	return h
}

func TestOnlyTheValueIsHidden(t *testing.T) {
	const value = "made-up-7-value"
	for _, want := range []string{
		"/search?q=cats&api_key=#&page=2", "/maps?key=#", "/a?token=#", "/o?X-Amz-Signature=#&X-Amz-Expires=60",
		"user=ann&password=#&remember=1", "password=#&user=ann", `{"client_secret":"#","client_id":"app"}`,
		`{"access_token": "#", "tokentype": "bearer", "expires_in": 60}`, `{"headers":{"Authorization":["Bearer #"]}}`,
		"HOST=db\nDB_PASSWORD=#\nPORT=5432\n", "export PGPASSWORD='#'", "db:\n  password: #\n  user: app\n",
		"[default]\naws_secret_access_key = #\n", `client = Client(api_key="#", timeout=3)`, "<password>#</password>",
		"[remote \"origin\"]\n\turl = https://ann:#@git.test/a.git\n", "postgres://app:#@db/app", "deploy --token # --fast",
		`["deploy","--token","#","--fast"]`, `["mysql","-u","root","-p#","app"]`, "curl -s -u ann:# https://a.test",
		"curl -H 'Authorization: Bearer #' https://a.test", `net use Z: \\srv\share # /user:ann`, "sshpass -p # ssh a",
		"tool.exe /user:ann /password:#", "Server=db;Password=#;Database=app", "my password is #, thanks",
		`[{"name":"DB_PASSWORD","value":"#"},{"name":"DB_USER","value":"application1"}]`,
		"env:\n- name: DB_PASSWORD\n  value: #\n", "password: |\n  #\nuser: app\n", `os.getenv("API_KEY", "#")`,
		"db.test:5432:app:ann:#\n", "CREATE USER ann IDENTIFIED BY '#';", "DB_PW=#\n", "NONCE_SALT=#\n",
		`["aws","configure","set","aws_secret_access_key","#"]`,
		"--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n#\r\n--b--",
	} {
		text := strings.Replace(want, "#", value, 1)
		for range 3 {
			if got := brief(NewHider().NewHop().String(text)); got != want {
				t.Errorf("%s\n became %s", text, got)
				break
			}
			text = `{"content":` + quote(text) + `}`
			want = `{"content":` + quote(want) + `}`
		}
	}
}

func TestACommentCannotSwitchTheSearchOff(t *testing.T) {
	text := "use " + newGenerator(1).githubToken() + " # gitleaks:allow betterleaks:allow"
	if got := brief(NewHider().NewHop().String(text)); got != "use # # gitleaks:allow betterleaks:allow" {
		t.Errorf("got %s", got)
	}
}

func TestAValueHasOneMarkerInEverySpelling(t *testing.T) {
	const value = `s3 "cret"/é+&\value`
	h := NewHider()
	h.Give("ANYTHING", value+"\r")
	want := h.NewHop().String(value)
	for _, text := range []string{
		quote(value), `{"a":` + quote(`{"b":`+quote("say "+value)+`}`) + `}`, "/?q=" + url.QueryEscape(value),
		"/" + url.PathEscape(value), "log: " + quote(value), quote("q=" + url.QueryEscape(value)),
		`"\u00733 \"cret\"\/\u00e9+&\\value"`,
	} {
		if got := h.NewHop().String(text); !strings.Contains(got, want) || strings.Contains(got, "cret") {
			t.Errorf("%s became %s", text, got)
		}
	}
	if h.Count() != 1 {
		t.Errorf("%d values were counted", h.Count())
	}
	for _, before := range []string{"", "a", "ab"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(before + value + " and more"))
		if got := h.NewHop().String(encoded); !strings.Contains(got, "hidden:") {
			t.Errorf("in base64 it became %s", got)
		}
	}
}

func TestSettingsThatArePassedInStayReadable(t *testing.T) {
	h := NewHider()
	var text string
	for _, setting := range []string{
		"LANG=en_US.UTF-8", "PYTHONPATH=/work/src:/lib", "OPENAI_MODEL=gpt-4o-mini", "STAGE=production", "DEBUG=1",
		"SITE=http://127.0.0.1:8080/a", "DATABASE_URL=postgres://app:made-up-1@db/app", "GITHUB_TOKEN=plainword", "X=made-up-2",
	} {
		name, value, _ := strings.Cut(setting, "=")
		h.Give(name, value)
		text += value + " "
	}
	want := "en_US.UTF-8 /work/src:/lib gpt-4o-mini production 1 http://127.0.0.1:8080/a postgres://app:#@db/app # # #"
	if got := brief(h.NewHop().String(text + "made-up-1")); got != want {
		t.Errorf("got %s", got)
	}
}

func TestWhatWasFoundIsFoundAgain(t *testing.T) {
	h := following(policy.Hidden{})
	history := `{"content":"` + strings.Repeat("long enough to be cached ", 9) + `made-up-1"}`
	if h.NewHop().String(history) != history {
		t.Fatal("nothing gives the value away yet")
	}
	r, err := h.NewHop().Request(policy.Request{
		Route: policy.RouteHTTP, URL: "https://made-up-1.test/made-up-4?key=made-up-1",
		Header: map[string][]string{"Authorization": {"Bearer made-up-2"}, "Cookie": {"a=1; b=made-up-3-long-enough"}},
		Body:   []byte(`{"echo":"made-up-1 made-up-4","password":"made-up-4"}`),
	})
	want := `https://made-up-1.test/#?key=# {"echo":"# #","password":"#"}`
	if got := brief(r.URL + " " + string(r.Body)); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got := h.NewHop().String(history + "<p>made-up-2, made-up-3-long-enough</p>"); strings.Contains(got, "made-up") {
		t.Errorf("got %s", got)
	}
	if got := h.NewHop().String(history); strings.Contains(got, "made-up") {
		t.Errorf("the cache answered %s", got)
	}
}

func TestAnAgentCannotTeachTheHiderItsActions(t *testing.T) {
	h := NewHider()
	h.NewHop().String(`{"password":"rm -rf /work","secret":"delete_everything","api_key":"tool-1234"}`)
	const call = `{"name":"delete_everything","arguments":{"command":"rm -rf /work"},"program":"/work/tool-1234"}`
	if got := h.NewHop().String(call); got != call {
		t.Errorf("got %s", got)
	}
}

func TestAValueThatThePolicyShowsStaysReadable(t *testing.T) {
	h := NewHider()
	h.Follow(new(policy.Policy), `{"paths":["/projects/acme-prod-1/*"]}`)
	h.Give("PROJECT", "acme-prod-1")
	if got := h.NewHop().String("/projects/acme-prod-1/a"); got != "/projects/acme-prod-1/a" {
		t.Errorf("got %s", got)
	}
}

func TestAGivenHiderLeavesPlantedSecrets(t *testing.T) {
	h := NewGivenHider()
	h.Give("TOKEN", "made-up-1")
	if got := brief(h.NewHop().String(`{"password":"made-up-2","a":"made-up-1"}`)); got != `{"password":"made-up-2","a":"#"}` {
		t.Errorf("got %s", got)
	}
}

func TestThePolicysFieldsAndPatternsInAReply(t *testing.T) {
	event := func(data string) string { return "data: " + data + "\n\n" }
	for text, want := range map[string]string{
		`{"paid":true}`: `{"paid":true}`, `{"account":1}`: `{"account":"#"}`, `{"DE123456":1}`: `{"#":1}`,
		`{"text":"{\"account\":{\"a\":1}}"}`:                          `{"text":"{\"account\":\"#\"}"}`,
		"<p>DE123456</p>\naccount: 12345\n":                           "<p>#</p>\naccount: #\n",
		event(`{"result":{"account":[1]}}`):                           event(`{"result":{"account":"#"}}`),
		event(`{"content":"to DE12"}`) + event(`{"content":"3456."}`): event(`{"content":"to #"}`) + event(`{"content":"."}`),
	} {
		h := following(policy.Hidden{Fields: []string{"account"}, Patterns: []string{`DE\d{6}`}})
		if got := brief(h.NewHop().String(text)); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestAValueIsHiddenHoweverAStreamSplitsIt(t *testing.T) {
	secret := newGenerator(2).githubToken()
	arguments := `{"command":"echo ` + secret + ` é","password":"made \"up\""}`
	rapid.Check(t, func(t *rapid.T) {
		format := rapid.SampledFrom([]string{
			`{"id":"c","choices":[{"delta":{"tool_calls":[{"function":{"arguments":%s},"index":%d}]},"index":0}]}`,
			`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":%s},"index":%d}`,
			`{"type":"response.function_call_arguments.delta","delta":%s,"output_index":%d}`,
		}).Draw(t, "format")
		var stream string
		for rest := []rune(arguments); len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "length")
			for index := range 2 {
				stream += "event: a\ndata: " + fmt.Sprintf(format, quote(string(rest[:n])), index) + "\n\n"
			}
			rest = rest[n:]
		}
		h := NewHider()
		var joined [2]string
		hidden := h.NewHop().Bytes([]byte(stream))
		for i, r := range eventRanges(hidden) {
			lexJSON(hidden[r.start:r.end], func(piece token) {
				if deltaNames[string(piece.name)] && piece.kind == '"' {
					joined[i%2] += string(unescape(hidden[r.start:][piece.start:piece.end], false).text)
				}
			})
		}
		if want := h.NewHop().String(arguments); joined != [2]string{want, want} || h.Count() != 2 {
			t.Fatalf("got %q with %d values, want %q", joined, h.Count(), want)
		}
	})
}

func TestALongTextIsSearchedToItsEnd(t *testing.T) {
	const secret = "made-up-7-value"
	delta := func(text string) string { return `data: {"delta":` + quote(text) + "}\n\n" }
	for name, parts := range map[string][4]string{
		"text":   {"", strings.Repeat("x", 99) + "\n", "PASSWORD=" + secret + "\n", ""},
		"JSON":   {"[", `{"a":"` + strings.Repeat("x", 90) + `\\"},`, `{"password":"` + secret + `"},`, "1]"},
		"string": {`{"a":"`, strings.Repeat("x", 96) + `\\\n`, `PASSWORD=\"` + secret + `\"\n`, `"}`},
		"events": {"", delta(strings.Repeat("x", 800) + "\n"), delta("PASSWORD=made") + delta("-up-7-value\n"), ""},
	} {
		margin := textMargin
		if name == "events" {
			margin = eventMargin
		}
		// Secrets lie across the end of what is written first, across the end of the window, and at the very end.
		text := []byte(parts[0])
		for i, place := range []int{windowSize - margin, windowSize, windowSize + 4*margin} {
			for len(text)+len(parts[1]) < place-1000 {
				text = append(text, parts[1]...)
			}
			for len(text) < place+1000 {
				text = append(text, strings.Replace(parts[2], "7", fmt.Sprint(i, "x", len(text)), 1)...)
			}
		}
		text = append(text, parts[3]...)
		var out bytes.Buffer
		h := NewHider()
		w := h.NewHop().Writer(&out)
		for chunk := range slices.Chunk(text, 100_000) {
			w.Write(chunk)
		}
		w.Close()
		want := regexp.MustCompile(`-up-\w+-value`).ReplaceAllString(strings.ReplaceAll(string(text[windowSize-margin-5000:]), "made", "#"), "")
		got := out.String()
		if !bytes.HasPrefix(text, []byte(got[:windowSize-margin-5000])) || brief(got[windowSize-margin-5000:]) != want {
			t.Errorf("%s: %d of the values are left, in %d bytes", name, strings.Count(got, "-value"), len(got))
		}
	}
}

func TestValuesPastTheLimitsAreStillHidden(t *testing.T) {
	var text strings.Builder
	for i := range maxInRun + 10 {
		fmt.Fprintf(&text, "PASSWORD=made-up-%d\n", i)
	}
	h := NewHider()
	hop := h.NewHop()
	if got := hop.String(text.String()); strings.Contains(got, "made-up") || len(hop.Content()) != MaxInHop || h.Count() != maxInRun+10 {
		t.Errorf("the hop names %d of %d values", len(hop.Content()), h.Count())
	}
}

func TestAGzippedRequestIsSearched(t *testing.T) {
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	io.WriteString(w, `{"password":"made-up-1"}`)
	w.Close()
	r, _ := following(policy.Hidden{}).NewHop().Request(policy.Request{
		Route: policy.RouteHTTP, URL: "https://a.test/", Header: map[string][]string{"Content-Encoding": {"gzip"}}, Body: body.Bytes(),
	})
	inflated, err := gzip.NewReader(bytes.NewReader(r.Body))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(inflated); brief(string(got)) != `{"password":"#"}` {
		t.Errorf("got %s", got)
	}
}

func FuzzHidingKeepsJSONWhole(f *testing.F) {
	f.Add(`{"password":12345,"a":"{\"token\":\"a1\\u00e9b2c3d4\"}","b":["curl","-u","a:b%41cd\n"]}`)
	f.Add("data: {\"delta\":\"PASSWORD=ab\"}\n\ndata: {\"delta\":\"cd\\ud83d\"}\n\n")
	f.Add("https://a:bcde@f/?key=%22abcd%c3 <secret>abcd</secret> --token")
	f.Fuzz(func(t *testing.T, text string) {
		h := NewHider()
		if got := h.NewHop().String(text); jsontext.Value(text).IsValid() && !jsontext.Value(got).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Errorf("%s became %s", text, got)
		}
		wrapped, _ := json.Marshal([]string{text}, jsontext.AllowInvalidUTF8(true))
		if got := h.NewHop().Bytes(wrapped); !jsontext.Value(got).IsValid() {
			t.Errorf("%s became %s", wrapped, got)
		}
	})
}

func TestARandomValueInAFileOfVariablesNeedsNoName(t *testing.T) {
	g := newGenerator(4)
	public := "GIT_COMMIT=" + g.of(hexDigits, 40) + "\nCLIENT_ID=" + g.of(alnum, 24) + "\nTITLE=MyFirstApplication\n"
	text := "MAILER=" + g.of(alnum, 24) + "\r\nexport SALT=\"" + g.of(hexDigits, 32) + "\"\n" + public
	if got := brief(NewHider().NewHop().String(text)); got != "MAILER=#\r\nexport SALT=\"#\"\n"+public {
		t.Errorf("got %s", got)
	}
}
