package witness

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

func (l testLog) listed(origin string) string {
	if origin != "" {
		origin = "origin " + origin + "\n"
	}
	return "\n# a log\nvkey " + l.vkey + "\n" + origin + "qpd 86400\ncontact the operator (at) example.com\n"
}

// requestAs is a first request under an origin that is not the key's name.
func (l testLog) requestAs(origin string, size uint64) string {
	text, _, _ := strings.Cut(l.checkpoint(size), "\n\n")
	text = origin + strings.TrimPrefix(text, l.signer.Name()) + "\n"
	return "old 0\n\n" + string(must(note.Sign(&note.Note{Text: text}, l.signer)))
}

func listFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "list")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOpenRefusesAStateThatWasNeverCreated(t *testing.T) {
	c := newConfig(t, newLog("example.com/log"))
	if err := Create(c.Dir); err == nil {
		t.Error("it was created twice")
	}
	mountPoint := t.TempDir()
	for _, c.Dir = range []string{mountPoint, filepath.Join(mountPoint, "state")} {
		if _, err := Open(c); err == nil || len(must(os.ReadDir(mountPoint))) > 0 {
			t.Errorf("%s: %v", c.Dir, err)
		}
	}
}

func TestAnOriginMayDifferFromItsKeysName(t *testing.T) {
	l := newLog("example.com/a=key")
	c := newConfig(t)
	c.Logs = []string{"a tree = of things=" + l.vkey}
	w := start(t, c)
	post(t, w, l.requestAs("a tree = of things", 5), 200)
	post(t, w, l.request(0, 5), 404)

	post(t, start(t, newConfig(t, l)), l.request(0, 5), 200)
}

func TestAListAddsLogsAndNeverChangesOrDropsOne(t *testing.T) {
	pinned, plain, renamed := newLog("example.com/pinned"), newLog("example.com/plain"), newLog("example.com/key")
	usurpers := newLog("example.com/pinned").listed("") + newLog("example.com/plain").listed("")
	thief := newLog("example.com/plain")
	list := "#\n# Revision: 1\nlogs/v0\n" + plain.listed("") + renamed.listed("a database tree") + usurpers +
		"vkey unreadable+00000000+AAAA\nqpd 1\ncontact nobody\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, list) }))
	defer server.Close()
	c := newConfig(t, pinned)
	w := start(t, c)
	post(t, w, plain.request(0, 5), 404)
	if added := must(w.Discover(t.Context(), server.URL)); added != 2 {
		t.Errorf("it added %d logs", added)
	}
	post(t, w, plain.request(0, 5), 200)
	post(t, w, renamed.requestAs("a database tree", 5), 200)
	post(t, w, pinned.request(0, 5), 200)
	w.Close()

	w = start(t, c)
	later := strings.ReplaceAll("\ufefflogs/v0\n"+thief.listed(""), "\n", " \r\n")
	if added := must(w.Discover(t.Context(), listFile(t, later))); added != 0 {
		t.Errorf("it added %d logs", added)
	}
	post(t, w, thief.request(5, 9), 403)
	post(t, w, plain.request(5, 9), 200)
	post(t, w, renamed.requestAs("a database tree", 9), 409)
}

func TestABadListIsRefusedWithItsLine(t *testing.T) {
	l := newLog("example.com/log")
	w := start(t, newConfig(t))
	for text, want := range map[string]string{
		"":                                 "starts with the line logs/v0",
		"<html>":                           "line 1:",
		"logs/v1\n" + l.listed(""):         "line 1:",
		"logs/v0\norigin first\n":          "line 2:",
		"logs/v0\n" + l.listed("") + "x\n": "line 7:",
	} {
		if _, err := w.Discover(t.Context(), listFile(t, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
	post(t, w, l.request(0, 5), 404)

	for status, away := range map[int]bool{503: true, 404: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		defer server.Close()
		if _, err := w.Discover(t.Context(), server.URL); err == nil || errors.Is(err, ErrListAway) != away {
			t.Errorf("HTTP %d: %v", status, err)
		}
	}
}

// Nothing is fetched here: the URLs are only judged.
func TestAListOffLoopbackNeedsHTTPS(t *testing.T) {
	for source, allowed := range map[string]bool{
		"https://lists.invalid/1": true, "http://127.0.0.1:1/": true, "http://lists.invalid/1": false, "ftp://localhost/": false,
	} {
		if err := checkListURL(must(url.Parse(source))); (err == nil) != allowed {
			t.Errorf("%s: %v", source, err)
		}
	}
}

type heldKey struct{ ed25519.PrivateKey }

func (k heldKey) VKey() string {
	return must(note.NewEd25519VerifierKey("example.org/held", k.Public().(ed25519.PublicKey)))
}

func (k heldKey) Sign(message []byte) ([]byte, error) {
	return ed25519.Sign(k.PrivateKey, message), nil
}

func TestAKeyThatIsHeldElsewhereCosigns(t *testing.T) {
	l := newLog("example.com/log")
	c := newConfig(t, l)
	c.Keys = []*Key{must(NewKey(heldKey{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}))}
	cosigned := l.checkpoint(5) + post(t, start(t, c), l.request(0, 5), 200)
	n, err := note.Open([]byte(cosigned), note.VerifierList(must(cosig.NewVerifierForCosignatureV1(c.Keys[0].VKey()))))
	if err != nil || must(cosig.CoSigV1Timestamp(n.Sigs[0])).Unix() == 0 {
		t.Error(err)
	}
}

// A lostKey is held by an agent that has gone.
type lostKey struct{ heldKey }

func (lostKey) Sign([]byte) ([]byte, error) { return nil, os.ErrNotExist }

func TestAWitnessThatCannotSignIsUnhealthy(t *testing.T) {
	l := newLog("example.com/log")
	c := newConfig(t, l)
	c.Keys = []*Key{must(NewKey(lostKey{heldKey{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}}))}
	w := start(t, c)
	if _, err := w.AddCheckpoint([]byte(l.request(0, 5))); err == nil || w.Health() == nil {
		t.Errorf("the request gave %v, and its health is %v", err, w.Health())
	}
}

// What is stored of a list reads back the same.
func FuzzParseList(f *testing.F) {
	f.Add([]byte("logs/v0\n" + newLog("a").listed("") + newLog("b").listed("an origin")))
	f.Fuzz(func(t *testing.T, data []byte) {
		logs, _ := parseList(data)
		for _, l := range logs {
			if addKey(map[string]*watchedLog{}, l.origin, l.vkey) != nil {
				continue
			}
			again, err := parseList(fmt.Appendf(nil, "logs/v0\nvkey %s\norigin %s\n", l.vkey, l.origin))
			if err != nil || len(again) != 1 || again[0] != l {
				t.Errorf("%q reads back as %q: %v", l, again, err)
			}
		}
	})
}
