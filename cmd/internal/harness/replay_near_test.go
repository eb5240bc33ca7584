package harness

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/runner/input"
)

const (
	codeThen, otherCodeThen = "9f86d081884c7d65", "60303ae22b998861"
	codeNow, otherCodeNow   = "2c26b46b68ffc68f", "fcde2b2edba56bf4"
)

func TestWhichRequestsMatchNearly(t *testing.T) {
	today := time.Now().UTC().Format(time.DateOnly)
	spelled := func(s string) string { return hex.EncodeToString([]byte(s)) }
	for name, c := range map[string]struct{ was, is, input, kind string }{
		"a code":           {was: "code " + codeThen, is: "code " + codeNow, kind: RandomValue},
		"a temporary file": {was: "/tmp/tmpab_cd123/x", is: "/tmp/tmpzy_xw987/x", kind: RandomValue},
		"a UUID": {
			was: "123e4567-e89b-42d3-a456-426614174000", is: "9b2f1c3e-7a41-4d0b-8c55-0e6f3a9d1b27", kind: RandomValue,
		},
		"the day of each run": {was: "2025-06-01T12:00:01Z", is: today + "T00:00:00Z", kind: ClockValue},
		"a secret":            {was: "use " + standIn("then"), is: "use " + standIn("now"), kind: HiddenValue},

		"a word besides":          {was: "easy " + codeThen, is: "hard " + codeNow},
		"a short number":          {was: "add 1234567", is: "add 7654321"},
		"another length":          {was: codeThen, is: codeNow + "00"},
		"a value in the inputs":   {was: "factor " + codeThen, is: "factor " + codeNow, input: codeNow},
		"one from the inputs":     {was: "factor " + codeThen, is: "factor " + codeNow, input: codeThen},
		"a sentence in hex":       {was: spelled("an easy question"), is: spelled("a harder problem")},
		"long data":               {was: strings.Repeat(codeThen, 5), is: strings.Repeat(codeNow, 5)},
		"a day before that run":   {was: "on 2024-01-01", is: "on " + today},
		"a day before the replay": {was: "on 2025-06-01", is: "on 2025-06-02"},
		"one value for two":       {was: codeThen + " " + otherCodeThen, is: codeNow + " " + codeNow},
		"two values for one":      {was: codeThen + " " + codeThen, is: codeNow + " " + otherCodeNow},
		"two that changed places": {was: codeThen + " " + otherCodeThen, is: otherCodeThen + " " + codeThen},
		"a question for a secret": {was: "say " + standIn("then"), is: "say hello"},
	} {
		r := emptyRecording(t)
		r.withInput("data", c.input)
		r.withExchange(questionRequest(c.was), "reply")
		p := playbackOf(t, r)
		replyTo(p, questionRequest(c.is))
		result, kind := requestsCompared(t, p), ""
		if result.Nearly == 1 {
			kind = result.Near[0].Changes[0].Kind
		}
		if kind != c.kind || result.Same != (c.kind != "") {
			t.Errorf("%s: got %+v", name, result)
		}
	}
}

func TestARandomValueStandsForOneOtherThroughout(t *testing.T) {
	r := emptyRecording(t)
	r.withExchange(questionRequest("open "+codeThen), "opened "+codeThen)
	r.withExchange(questionRequest("close "+codeThen), "closed")
	p := playbackOf(t, r)
	for _, step := range [][2]string{
		{"open " + codeNow, "opened " + codeNow},
		{"close " + otherCodeNow, "missing"},
		{"close " + codeNow, "closed"},
		{"close " + codeNow, "missing"},
	} {
		if got := replyTo(p, questionRequest(step[0])); got != step[1] {
			t.Errorf("%q got %q, want %q", step[0], got, step[1])
		}
	}
}

func TestAValueThatTwoReplaysShareIsNotRandom(t *testing.T) {
	r := emptyRecording(t)
	r.withExchange(questionRequest(codeThen), "reply")
	replayWith := func(code string) *nearMatcher {
		p := playbackOf(t, r)
		replyTo(p, questionRequest(code))
		return p.near
	}
	if got := replayWith(codeNow).repeated(replayWith(codeNow)); len(got) != 1 || got[0].Now != codeNow {
		t.Errorf("got %+v", got)
	}
	if got := replayWith(codeNow).repeated(replayWith(otherCodeNow)); got != nil {
		t.Errorf("got %+v", got)
	}
}

func TestASecretMatchesItsMarkerAndIsNotReported(t *testing.T) {
	token := "ghp_" + "R8kQ2mVx7LpZ4nWc9TbY3hJd6FsG1aUe5NoK"
	r := emptyRecording(t)
	r.withExchange(questionRequest("use "+standIn("then")), "reply")
	p := playbackOf(t, r)
	replyTo(p, questionRequest("use "+token))
	result := requestsCompared(t, p)
	if result.Nearly != 1 || result.Near[0].Changes[0].Now != "" {
		t.Errorf("got %+v", result)
	}
}

func TestARunsPolicyCannotHideItsQuestions(t *testing.T) {
	hiding, err := input.ParsePolicy("policy.yaml", []byte(`hidden: {patterns: ['question-\w+']}`))
	if err != nil {
		t.Fatal(err)
	}
	r := emptyRecording(t)
	r.policy = hiding.Freeze()
	r.withExchange(webRequest("https://site.invalid/"+standIn("page")), "page")
	r.withExchange(questionRequest(standIn("question")), "reply")
	p := playbackOf(t, r)
	if got := replyTo(p, webRequest("https://site.invalid/question-first")); got != "page" {
		t.Errorf("the policy should hold for a site, which got %q", got)
	}
	if got := replyTo(p, questionRequest("question-second")); got != "missing" {
		t.Errorf("a hidden question got %q", got)
	}
}

// Texts of one shape must differ in nothing but their values.
func FuzzSplitVarying(f *testing.F) {
	f.Add("code "+codeThen+" on 2025-06-01", "code "+codeNow+" on 2026-01-01T10:00Z")
	f.Add("/tmp/tmp.abcdefghij 1748779200.5", standIn("x"))
	f.Fuzz(func(t *testing.T, a, b string) {
		shapeA, valuesA := splitVarying([]byte(a))
		shapeB, valuesB := splitVarying([]byte(b))
		for _, value := range valuesA {
			if value.kind == ClockValue {
				isDateWithin(value.text, time.Time{}, time.Time{})
			}
		}
		if shapeA != shapeB {
			return
		}
		rest := func(text string) string { return varying.ReplaceAllString(text, "?") }
		if len(valuesA) != len(valuesB) || rest(a) != rest(b) {
			t.Errorf("%q and %q have one shape", a, b)
		}
	})
}

func TestAMarkerStandsForNoPhrase(t *testing.T) {
	hiding, err := input.ParsePolicy("policy.yaml", []byte(`hidden: {patterns: ['question.\w+']}`))
	if err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]string{"question-one": "reply", "question one": "missing"} {
		r, request := emptyRecording(t), webRequest("https://site.invalid/")
		r.policy = hiding.Freeze()
		request.Body = []byte(standIn("body"))
		r.withExchange(request, "reply")
		request.Body = []byte(body)
		if got := replyTo(playbackOf(t, r), request); got != want {
			t.Errorf("%q got %q", body, got)
		}
	}
}
