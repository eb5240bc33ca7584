package proxy

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

const token = "ghp_0123456789/abc+def"

func TestASecretReachesOnlyItsHostAndNeverComesBack(t *testing.T) {
	t.Setenv("TOKEN", token+"\r\n")
	var heard string
	r := newRig(t, "- {name: any, action: http, hosts: ['*.test'], addresses: [127.0.0.0/8], decision: allow}\n",
		func(w http.ResponseWriter, req *http.Request) {
			_, password, _ := req.BasicAuth()
			heard = fmt.Sprintln(req.Header.Get("X-Token"), password, req.URL.Query().Get("t"), req.Header["Range"],
				string(must(io.ReadAll(req.Body))))
			w.Header().Set("X-Echo", req.Header.Get("Authorization"))
			fmt.Fprint(w, heard, req.Header.Get("Authorization"), req.RequestURI)
		}, "TOKEN=site.test")
	env := r.door.Environment("")
	placeholder := strings.TrimPrefix(env[len(env)-1], "TOKEN=")
	basic := func(password string) string { return base64.StdEncoding.EncodeToString([]byte("me:" + password)) }
	send := func(base string) string {
		reply := r.open("POST", base+"/"+placeholder+"?t="+placeholder,
			fmt.Sprintf(`{"api_key": %q, "comment": %[1]q}`, placeholder),
			"X-Token", placeholder, "Authorization", "Basic "+basic(placeholder), "Range", "bytes=0-3")
		return reply.Header.Get("X-Echo") + string(must(io.ReadAll(reply.Body)))
	}

	returned := send(r.https)
	want(t, heard, fmt.Sprintf(`%s %[1]s %[1]s [] {"api_key": %[1]q, "comment": %q}`, token, placeholder))
	send(strings.Replace(r.http, "site", "other", 1))
	want(t, heard, fmt.Sprintf("%s %[1]s %[1]s [bytes=0-3]", placeholder))
	for _, text := range []string{returned, r.Seal().Text, heard} {
		if strings.Contains(text, token[:14]) || strings.Contains(text, basic(token)[:20]) {
			t.Errorf("the value is in %.2000s", text)
		}
	}
}

func TestASecretTravelsOnlyUnderTLSOrOnThisMachine(t *testing.T) {
	t.Setenv("TOKEN", token)
	elsewhere := netip.MustParseAddr("192.0.2.1") // nothing is sent
	for pair, goes := range map[string]bool{
		"a.test https://A.test.:8443/": true, "a.test http://a.test/": false, "http://a.test http://a.test/": true,
		"a.test:443 wss://a.test/": true, "a.test:443 https://a.test:444/": false, "a.test https://b.a.test/": false,
		"127.0.0.1 http://127.0.0.1:81/": true,
	} {
		host, target, _ := strings.Cut(pair, " ")
		if must(ParseSecret("TOKEN="+host)).goesTo(must(url.Parse(target)), elsewhere) != goes {
			t.Errorf("%s: want %v", pair, goes)
		}
	}
}

func TestParseSecret(t *testing.T) {
	t.Setenv("TOKEN", "hunter2hunter2")
	t.Setenv("SHORT", "hunter2")
	for spec, cause := range map[string]string{
		"TOKEN": "VARIABLE=HOST", "TOKEN=*.a.test": "one host", "TOKEN=a.test/api": "one host",
		"TOKEN=hunter2hunter2": "not the value", "HOPLOG_UNSET=a.test": "not set", "SHORT=a.test": "under 8",
	} {
		if _, err := ParseSecret(spec); !strings.Contains(fmt.Sprint(err), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}
