package endpointrules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"example.com/hoplog/runner/endpoint"
	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

var morning = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func click(url string) endpointrules.Event {
	return endpointrules.Event{Type: endpointrules.LinkClick, URL: url}
}

func download(path string) endpointrules.Event {
	return endpointrules.Event{Type: endpointrules.Download, Path: path}
}

func start(parent, process, command string) endpointrules.Event {
	return endpointrules.Event{Type: endpointrules.ProcessStart, Parent: parent, Process: process, Command: command}
}

func at(minutes int, e endpointrules.Event) endpointrules.Event {
	e.Time = morning.Add(time.Duration(minutes) * time.Minute)
	return e
}

func by(user, host string, e endpointrules.Event) endpointrules.Event {
	e.User, e.Host = user, host
	return e
}

type fataler interface{ Fatal(...any) }

// alerts numbers the events from 0, a second apart unless they have a time.
func alerts(t fataler, set *endpointrules.Set, events ...endpointrules.Event) []*endpointrules.Alert {
	engine, err := endpointrules.NewEngine(set)
	for i, e := range events {
		if e.User == "" {
			e = by("user", "host", e)
		}
		if e.Time.IsZero() {
			e.Time = morning.Add(time.Duration(i) * time.Second)
		}
		if err == nil {
			err = engine.Add(endpointrules.Sighting{Hop: uint64(i), Event: &e})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return engine.Alerts()
}

var defaults = endpoint.DefaultRules()

func matched(t *testing.T, events ...endpointrules.Event) (names []string) {
	for _, a := range alerts(t, defaults, events...) {
		names = append(names, a.Rules...)
	}
	return names
}

func TestDefaultRulesFlag(t *testing.T) {
	for rule, events := range map[string][]endpointrules.Event{
		"lookalike-link": {
			click("https://micros0ft.example"), click("RNICROSOFT.example/x"), click("https://paypa1.example"),
			click("https://secure-paypal.example"), click("https://paypal.com.verify.example"), click("https://paypal.xyz"),
			click("https://docusing.example"), click("https://dropbx.example"), click("https://gooogle.example"),
			click("https://аpple.example"), click("https://xn--pple-43d.example"), click("https://pàypal.example"),
			click("hxxps://g00gle[.]example"), click(`https:\\0kta.example\a`), click("https://google.com@g00gle.example:8443/"),
			click("https://%70aypa1.example/%zz"), click("https://pay-pal.example."), click("https://notgithub.com"),
		},
		"bare-ip-link": {
			click("http://203.0.113.9/a"), click("203.0.113.9:8080"), click("http://[2001:db8::1]:80/"),
			click("http://3405803785/"), click("http://0xcb.0.113.9/"), click("http://[::ffff:203.0.113.9]/"),
			{Type: endpointrules.Download, URL: "http://203.0.113.9/a.pdf"},
		},
		"disguised-link": {click("https://example.com@other.example/"), click("https://www.examp1e.com/")},
		"executable-download": {
			download(`C:\a\SETUP.EXE`), download("/tmp/a.sh"), download(`a.exe. `),
			{Type: endpointrules.Download, URL: "https://example.com/a%2Eexe?x=.pdf"},
			{Type: endpointrules.Download, Path: "a.exe", URL: "https://dl.google.com.other.example/a.exe"},
		},
		"double-extension": {download("a.pdf.exe"), download("a.PDF     .scr"), download("a\u202efdp.exe")},
		"office-shell": {
			start(`C:\Program Files\Office\WINWORD.EXE`, `"C:\Windows\cmd.exe"`, ""), start("thunderbird", "/bin/sh", ""),
			start("/Applications/Microsoft Word", "osascript", ""),
		},
		"encoded-command": {
			start("", "powershell.exe", "-enc SQBFAFgA"), start("", "pwsh", "pwsh /EC 'SQBFAFgA'"),
			start("", "cmd", "cmd /c PowerShell –EncodedCommand SQBFAFgA"), start("", "sh", "echo aGk= | base64 -d | /bin/bash"),
			start("", "certutil.exe", "certutil -decode a b"), start("", "python3", "exec(base64.b64decode('aGk='))"),
		},
		"office-encoded-shell": {start("outlook.exe", "powershell.exe", "powershell -e SQBFAFgA")},
	} {
		for _, e := range events {
			if names := matched(t, e); !slices.Contains(names, rule) {
				t.Errorf("%s matches %v, and not %s", e.What(), names, rule)
			}
		}
	}
}

func TestDefaultRulesPassOrdinaryEvents(t *testing.T) {
	for _, e := range []endpointrules.Event{
		click("https://www.microsoft.com/"), click("https://login.microsoftonline.com"), click("https://www.amazon.co.uk/"),
		click("https://google.de"), click("https://microsoft.github.io"), click("https://gitlab.com"), click("https://pineapple.example"),
		click("https://example.com/paypa1.example?to=a.b@203.0.113.9"), click("mailto:billing@paypa1.example"),
		click("http://192.168.1.1/"), click("http://[::1]:8080"), click("https://web1.example.com"), click("https://auth0.com"),
		download("report.v2.pdf"), download("source.tar.gz"), download(`C:\a.exe\notes`),
		{Type: endpointrules.Download, Path: "chrome.exe", URL: "https://dl.google.com/chrome.exe"},
		start("code.exe", "powershell.exe", "powershell -ExecutionPolicy Bypass -Encoding utf8"), start("outlook.exe", "chrome.exe", ""),
		start("bash", "grep", "grep -e pattern"), start("bash", "bash", "base64 -d key.txt | sha256sum"), {Type: endpointrules.Login},
	} {
		if names := matched(t, e); names != nil {
			t.Errorf("%s matches %v", e.What(), names)
		}
	}
}

func TestChain(t *testing.T) {
	link, file := click("https://example.com"), download(`C:\Downloads\my tool.exe`)
	launch := start("explorer.exe", `C:\Downloads\My Tool.EXE`, "")
	for name, c := range map[string]struct {
		events []endpointrules.Event
		want   []uint64
	}{
		"whole":                {[]endpointrules.Event{link, file, launch}, []uint64{0, 1, 2}},
		"in one instant":       {[]endpointrules.Event{at(0, link), at(0, file), at(0, launch)}, []uint64{0, 1, 2}},
		"named in a command":   {[]endpointrules.Event{link, file, start("", "cmd", `cmd /c "C:\Downloads\my tool.exe" /S`)}, []uint64{0, 1, 2}},
		"past other downloads": {[]endpointrules.Event{link, file, link, download("b.exe"), launch}, []uint64{0, 1, 4}},
		"the last moment":      {[]endpointrules.Event{at(0, link), at(1, file), at(30, launch)}, []uint64{0, 1, 2}},
		"the later link":       {[]endpointrules.Event{at(0, link), at(20, link), at(21, file), at(45, launch)}, []uint64{1, 2, 3}},
		"another spelling":     {[]endpointrules.Event{link, file, by("USER", "HOST", launch)}, []uint64{0, 1, 2}},
		"too late":             {[]endpointrules.Event{at(0, link), at(1, file), at(31, launch)}, nil},
		"no link":              {[]endpointrules.Event{file, launch}, nil},
		"the wrong way round":  {[]endpointrules.Event{file, link, launch}, nil},
		"another program":      {[]endpointrules.Event{link, file, start("explorer.exe", "notepad.exe", "")}, nil},
		"another user":         {[]endpointrules.Event{link, file, by("other", "host", launch)}, nil},
		"another host":         {[]endpointrules.Event{link, file, by("user", "other", launch)}, nil},
	} {
		var got []uint64
		for _, a := range alerts(t, defaults, c.events...) {
			for _, f := range a.Findings {
				if f.Rule == "link-download-launch" && a.Severity == endpointrules.High {
					got = f.Hops
				}
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the chain is %v, want %v", name, got, c.want)
		}
	}
}

// The engine keeps one partial chain for each key. Trying every triple must find no more.
func TestChainAgreesWithExhaustiveSearch(t *testing.T) {
	set := parse(t, `rules: [{name: c, severity: high, within: 10m, steps: [{type: link_click}, {type: download}, {type: process_start, opens: previous}]}]`)
	kinds := []endpointrules.Event{click("a.example"), download("a"), download("b"), start("", "a", ""), start("", "b", "")}
	rapid.Check(t, func(t *rapid.T) {
		var events []endpointrules.Event
		var got, want []uint64
		for minute := 0; minute < 60; minute += rapid.IntRange(1, 6).Draw(t, "pause") {
			events = append(events, at(minute, rapid.SampledFrom(kinds).Draw(t, "event")))
		}
		for k, launch := range events {
			for j, file := range events[:k] {
				if file.Type == endpointrules.Download && file.Path == launch.Process && slices.ContainsFunc(events[:j], func(e endpointrules.Event) bool {
					return e.Type == endpointrules.LinkClick && launch.Time.Sub(e.Time) <= 10*time.Minute
				}) {
					want = append(want, uint64(k))
					break
				}
			}
		}
		for _, a := range alerts(t, set, events...) {
			for _, f := range a.Findings {
				got = append(got, f.Hops[2])
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("chains end at %v, want %v", got, want)
		}
	})
}

func TestChainSurvivesASweep(t *testing.T) {
	events := []endpointrules.Event{click("https://example.com"), download("a.exe")}
	for i := range 600 {
		events = append(events, by(fmt.Sprint(i), "host", click("https://example.com")))
	}
	if names := matched(t, append(events, start("", "a.exe", ""))...); !slices.Contains(names, "link-download-launch") {
		t.Errorf("only %v match", names)
	}
}

func TestFindingsGatherIntoAlerts(t *testing.T) {
	low, medium := download("a.exe"), download("a.pdf.exe")
	var got []string
	for _, a := range alerts(t, defaults, at(0, low), at(30, low), at(31, by("other", "host", low)), at(61, low), at(62, medium)) {
		got = append(got, fmt.Sprint(a.Claim()))
	}
	want := []string{
		"{MEDIUM user host [executable-download double-extension] [3 4]}",
		"{LOW user host [executable-download] [0 1]}", "{LOW other host [executable-download] [2]}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the alerts are %q", got)
	}
	if flood := alerts(t, defaults, slices.Repeat([]endpointrules.Event{low}, 250)...); len(flood) != 3 || len(flood[2].Events) != 50 {
		t.Errorf("250 findings make %d alerts", len(flood))
	}
}

func TestEngineRefusesEventsOutOfOrder(t *testing.T) {
	engine, _ := endpointrules.NewEngine(defaults)
	first, second := at(1, by("u", "h", download("a"))), at(0, by("u", "h", download("a")))
	if engine.Add(endpointrules.Sighting{Event: &first}) != nil || engine.Add(endpointrules.Sighting{Hop: 1, Event: &second}) == nil {
		t.Error("only the second event should be refused")
	}
}

func TestIsolationsAreOnePerAccountAndBounded(t *testing.T) {
	list := []*endpointrules.Alert{{Severity: endpointrules.High, User: "USER0"}, {Severity: endpointrules.Medium, User: "mild"}}
	for i := range endpointrules.MaxIsolations + 1 {
		list = append(list, &endpointrules.Alert{Severity: endpointrules.High, User: fmt.Sprint("user", i)})
	}
	all, due := endpointrules.Isolations(list, endpointrules.High, 1)
	if len(all) != endpointrules.MaxIsolations+1 || len(due) != endpointrules.MaxIsolations || all[len(all)-1].Why == "" {
		t.Errorf("%d isolations, of which %d are due", len(all), len(due))
	}
	if _, due := endpointrules.Isolations(list, endpointrules.High, 0); due != nil {
		t.Error("an isolation is due with no approver")
	}
}

func parse(t *testing.T, text string) *endpointrules.Set {
	t.Helper()
	set, err := endpoint.ParseRules("rules.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestUsersOwnRule(t *testing.T) {
	set := parse(t, "\ufeffLists: [&a [.ISO]]\r\nRules:\r\n- {Name: образ, Severity: medium, When: {Extension: [*a, '*.img']}, Unless: [{User: Builds}]}\r\n")
	found := alerts(t, set, download("a.iso"), download("b.IMG"), by("builds", "h", download("c.iso")))
	if len(found) != 1 || len(found[0].Events) != 2 || found[0].Findings[1].Why != "the file ends in .img" {
		t.Errorf("the alerts are %+v", found)
	}
}

func TestParseNamesTheLineAndTheFix(t *testing.T) {
	rule := func(fields string) string { return "rules:\n- {name: a, severity: LOW, " + fields + "}" }
	bomb := "lists:\n- &l0 [a, a, a, a, a, a, a, a, a, a]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("- &l%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d,", i), 10))
	}
	for text, want := range map[string]string{
		"":                                  "is empty",
		"rules: []":                         "from 1 to 200 rules",
		"version: 2":                        "version 1",
		"gap: soon":                         "rules.yaml:1: gap needs whole seconds",
		"gap: 1m\nGap: 2m":                  "rules.yaml:2: gap is given twice",
		"gap: 1m\n---\ngap: 2m":             "a second YAML document",
		rule("when: {typo: a}"):             "rules.yaml:2: a condition has no key \"typo\"",
		rule("when: {type: click}"):         "rules.yaml:2: rule \"a\": type: \"click\" is none of",
		rule("when: {}"):                    "a condition is empty",
		rule("when: {user: []}"):            "user has an empty value",
		rule("when: {command: '('}"):        "regular expression",
		rule("when: {command: 'a*'}"):       "matches empty text",
		rule("when: {rule: a}"):             "not a rule with a when above",
		rule("when: {opens: previous}"):     "only in a step after the first",
		rule("when: {network: 10.0.0.1}"):   "192.0.2.1/32",
		rule("when: {domain: 'https://a'}"): "not a domain",
		rule("about: b"):                    "either when",
		rule("when: {user: &x [*x]}"):       "aliases written out",
		bomb + rule("when: {user: *l9}"):    "aliases written out",

		rule("steps: [{type: login}, {type: login}]"):                   "needs within",
		rule("when: {type: login}") + "\n- {name: a}":                   "rules.yaml:3: rule \"a\": an earlier rule has this name",
		"rules: [{name: a, severity: critical, when: {type: login}}]":   "severity is LOW, MEDIUM or HIGH",
		rule("when: {command: ["+strings.Repeat("a,", 257)+"]}") + "\n": "at most 256 patterns",
	} {
		if _, err := endpoint.ParseRules("rules.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %q", text, err, want)
		}
	}
}

// Whatever parses must freeze, thaw and raise the same alerts, or an honest review would not verify.
func FuzzParse(f *testing.F) {
	f.Add(endpoint.DefaultRulesText, "https://paypa1.example/a.pdf.exe")
	f.Add("rules: {name: a, severity: low, when: {lookalike_of: a., url: .}}", "[::1")
	f.Fuzz(func(t *testing.T, text, value string) {
		set, err := endpoint.ParseRules("fuzz", []byte(text))
		if err != nil || value == "" || len(value) > 4096 {
			return
		}
		frozen, err := json.Marshal(set)
		thawed := new(endpointrules.Set)
		if err != nil || json.Unmarshal(frozen, thawed) != nil {
			t.Fatal(err)
		}
		events := []endpointrules.Event{click(value), download(value), start(value, value, value)}
		if a, b := alerts(t, set, events...), alerts(t, thawed, events...); fmt.Sprint(a) != fmt.Sprint(b) {
			t.Errorf("%v became %v", a, b)
		}
	})
}

func Example() {
	engine, _ := endpointrules.NewEngine(endpoint.DefaultRules())
	engine.Add(endpointrules.Sighting{Hop: 3, Event: &endpointrules.Event{
		Time: morning, User: "support", Host: "pc-022", Type: endpointrules.LinkClick, URL: "https://docusing.example/sign",
	}})
	alert := engine.Alerts()[0]
	fmt.Println(alert.Severity, alert.Rules, alert.Findings[0].Why)
	// Output: MEDIUM [lookalike-link] a link imitates a protected domain (docusing.example resembles docusign.com)
}
