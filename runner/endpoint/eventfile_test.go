package endpoint

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

const (
	login  = `{"time":"2026-03-02T09:00:00Z","user":"7","host":"h","type":"login"}`
	launch = `{"time":"2026-03-02T09:00:05Z","user":"7","host":"h","type":"process_start","process":"sh","command":"a, \"b\""}`
	header = "time,user,host,type\n"
)

var spellings = map[string]string{
	"reversed, with gaps": "\n" + launch + "\r\n\r\n" + login,
	"under a note":        "# exported\n// today\n" + login + "\n" + launch,
	"an array":            "[\n" + login + ",\n" + launch + "\n]\n",
	"indented":            strings.ReplaceAll(login+launch, `","`, "\",\n  \""),
	"other names": `{"@timestamp":1772442000,"UserName":7,"Computer":"h","Event Type":"LOGIN","url":null,"file":{"a":[1]}}
{"timestamp":"never","Time":1772442005000,"user":" 7 ","host":"h","type":"Process Start","Image":"sh","CommandLine":"a, \"b\""}`,
	"a table": "time,user,host,type,process,command\n2026-03-02T09:00:00Z,7,h,login\n2026-03-02T09:00:05Z,7,h,process_start,sh,\"a, \"\"b\"\"\"",
	"a spreadsheet": "Events of March;;\r\n;;\r\nType;Date;Time;User;Host;Note;Process;Command\r\nLogin;02.03.2026;9:00;7;h;x;;\r\n;;\r\n" +
		"process-start;02.03.2026;9:00:05;7;h;;sh;\"a, \"\"b\"\"\"\r\n",
}

func TestSpellingsGiveTheSameEvents(t *testing.T) {
	nine := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	want := []*endpointrules.Event{
		{Time: nine, User: "7", Host: "h", Type: endpointrules.Login},
		{Time: nine.Add(5 * time.Second), User: "7", Host: "h", Type: endpointrules.ProcessStart, Process: "sh", Command: `a, "b"`},
	}
	for name, text := range spellings {
		if got, err := parseEvents("f", []byte(text), ReadOptions{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func table(times ...string) []byte {
	text := header
	for _, t := range times {
		text += `"` + t + "\",u,h,login\n"
	}
	return []byte(text)
}

func TestTimes(t *testing.T) {
	want := time.Date(2026, 3, 2, 21, 0, 0, 0, time.UTC)
	check := func(o ReadOptions, times ...string) {
		t.Helper()
		if events, err := parseEvents("f", table(times...), o); err != nil || events[0].Time != want {
			t.Errorf("%q: %v, %v", times, events, err)
		}
	}
	for _, text := range []string{
		"2026-03-02T22:00:00+01:00", "2026-03-02 21:00", "2026-03-02t21:00:00,000z", "2026-03-02 15:30:00 -0530", "2026/3/2 9:00 pm",
		"2026-03-02 21:00:00 UTC", "2026-03-02 23:00:00+02", "2026-03-02 21:00:00 +0000 UTC", "2.3.2026, 21:00:00",
		"Mon, 02 Mar 2026 21:00:00 GMT", "March 2, 2026 at 9:00\u202fPM", "02/Mar/2026:21:00:00 +0000", "02-MAR-26 21:00",
		"1772485200", "1772485200.0", "1772485200000", "1772485200000000000", "46083.875",
	} {
		check(ReadOptions{}, text)
	}
	check(ReadOptions{}, "3/2/2026 21:00", "3/13/2026 12:00 AM")
	check(ReadOptions{}, "2/3/2026 21:00", "13/3/2026 1:00")
	check(ReadOptions{Dates: "mdy"}, "03/02/26 21:00")
	check(ReadOptions{Dates: "dmy"}, "02-03-2026 21:00")
	check(ReadOptions{Zone: time.FixedZone("", 3600)}, "2026-03-02 22:00", "2026-03-02T21:30:00Z")
}

func TestMalformedEventsNameFileAndLine(t *testing.T) {
	edit := func(old, new string) string {
		return login + "\n\n" + strings.Replace(login, old, new, 1) + "\n" + login
	}
	for text, want := range map[string]string{
		" \n":                                   "f holds no events",
		header:                                  "f holds no events",
		edit("}", ""):                           "f:3: the event is not JSON",
		edit(`"h"`, `"C:\Users"`):               `f:3: the event is not JSON`,
		edit(login, "oops"):                     "f:3: the event is not JSON",
		edit(login, "12"):                       "f:3: an event is a JSON object",
		edit(`"h"`, `"h","host":"i"`):           "f:3: the event is not JSON (duplicate",
		edit(`"h"`, `"h","Host":"i"`):           "f:3: the event gives its host twice",
		edit(`"h"`, `["h"]`):                    "f:3: the host must be text",
		edit(`"7"`, "null"):                     "f:3: the event has no user",
		edit(`"time"`, `"when"`):                "f:3: the event has no time",
		edit("login", "logout"):                 `f:3: the type is "logout"`,
		edit("login", "link_click"):             "f:3: a link_click needs a url",
		edit("login", "download"):               "f:3: a download needs a path or a url",
		edit("login", "process_start"):          "f:3: a process_start needs a process",
		edit("2026", "0026"):                    "f:3: the event needs a time between",
		"[" + login + ",\n" + login:             "f:2: the event is not JSON",
		"# a note\n\n{}":                        "f:3: the event has no time",
		"time,user,type\n1,2,3":                 "f:1: there is no column host",
		header + "\n1772485200,u,h,login,extra": "f:3: this row has 5 cells",

		edit(`"h"`, `"h","url":"`+strings.Repeat("a", endpointrules.MaxEvent+1)+`"`): "f:3: an event has at most 64 KiB",

		string(table("2026-03-02")):                               "f:2: the time \"2026-03-02\" is not a date with a time of day",
		string(table("2026-02-30 10:00")):                         "f:2: the time \"2026-02-30 10:00\" cannot be read",
		string(table("2026-03-02 25:00")):                         "cannot be read",
		string(table("2026-03-02 10:00 CST")):                     "is not a date with a time of day",
		string(table("1.77E+09")):                                 "is not a date with a time of day",
		string(table("20260302")):                                 "is not a Unix time",
		string(table("1/1/2026 9:00", "1/2/2026 9:00")):           "f:3: the date 1/2/2026 could have the day or the month first",
		string(table("13/1/2026 9:00", "1/13/2026 9:00")):         "f:3: this date has the month first, and that of line 2",
		string(table("2026-03-02T09:00:00Z", "2026-03-02 09:00")): "f:3: this time has no zone and that of line 2 has",
	} {
		if _, err := parseEvents("f", []byte(text), ReadOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: %v, want %q", text, err, want)
		}
	}
}

// Whatever is read can be recorded, and reads back the same.
func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	f.Add(table("3/2/2026 9:00 PM", "3/13/2026 1:00", "46083.875"))
	f.Add([]byte(strings.Replace(login, `"h"`, `"\ud800"`, 1)))
	f.Fuzz(func(t *testing.T, text []byte) {
		events, err := parseEvents("f", text, ReadOptions{})
		if err != nil || !utf8.Valid(text) {
			if err != nil && !strings.HasPrefix(err.Error(), "f") {
				t.Errorf("%v does not name the file", err)
			}
			return
		}
		recorded, err := json.Marshal(events)
		if err != nil {
			t.Fatal(err)
		}
		again, err := parseEvents("f", recorded, ReadOptions{})
		if err != nil || !slices.EqualFunc(events, again, func(a, b *endpointrules.Event) bool { return endpointrules.Compare(a, b) == 0 }) {
			t.Errorf("%s reads back otherwise: %v", recorded, err)
		}
	})
}
