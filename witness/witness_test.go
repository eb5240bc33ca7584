package witness

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	cosig "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/note"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A testLog signs whatever it is asked to.
type testLog struct {
	signer note.Signer
	vkey   string
	tree   *testonly.Tree
}

func newLog(origin string) testLog {
	skey, vkey, _ := note.GenerateKey(rand.Reader, origin)
	return testLog{signer: must(note.NewSigner(skey)), vkey: vkey}.fork("")
}

// fork returns the log with other leaves from index 4 on.
func (l testLog) fork(branch string) testLog {
	l.tree = testonly.New(rfc6962.DefaultHasher)
	for i := range 32 {
		l.tree.AppendData(fmt.Append(nil, i, strings.Repeat(branch, i/4)))
	}
	return l
}

func (l testLog) sign(size uint64, root []byte, extension string) string {
	text := fmt.Sprintf("%s\n%d\n%s\n%s", l.signer.Name(), size, base64.StdEncoding.EncodeToString(root), extension)
	return string(must(note.Sign(&note.Note{Text: text}, l.signer)))
}

func (l testLog) checkpoint(size uint64) string { return l.sign(size, l.tree.HashAt(size), "") }

func (l testLog) proof(old, size uint64) (lines string) {
	for _, hash := range must(l.tree.ConsistencyProof(old, size)) {
		lines += base64.StdEncoding.EncodeToString(hash) + "\n"
	}
	return lines
}

func (l testLog) request(old, size uint64) string {
	return fmt.Sprintf("old %d\n%s\n%s", old, l.proof(old, size), l.checkpoint(size))
}

func newConfig(t *testing.T, logs ...testLog) Config {
	c := Config{Keys: []*Key{must(ParseKey(must(GenerateKey("example.org/w", false))))}, Dir: t.TempDir()}
	must(0, Create(c.Dir))
	for _, l := range logs {
		c.Logs = append(c.Logs, l.vkey)
	}
	return c
}

func start(t *testing.T, c Config) *Witness {
	t.Helper()
	w, err := Open(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	return w
}

func call(w *Witness, method, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	w.ServeHTTP(response, httptest.NewRequest(method, path, strings.NewReader(body)))
	return response
}

func post(t *testing.T, w *Witness, body string, want int) string {
	t.Helper()
	response := call(w, "POST", "/add-checkpoint", body)
	if response.Code != want {
		t.Errorf("status %d (%s), want %d", response.Code, response.Body, want)
	}
	return response.Body.String()
}

func latest(w *Witness, l testLog) *httptest.ResponseRecorder {
	return call(w, "GET", "/"+originID(l.signer.Name())+"/checkpoint", "")
}

func TestStatusCodes(t *testing.T) {
	l := newLog("example.com/log")
	fork, hash := l.fork("x"), base64.StdEncoding.EncodeToString(make([]byte, 32))+"\n"
	_, wrongSignature, _ := strings.Cut(l.checkpoint(1), "\n\n")
	text, _, _ := strings.Cut(l.request(5, 9), "—")
	for _, c := range []struct {
		name string
		seen uint64
		body string
		want int
	}{
		{"the first checkpoint", 0, l.request(0, 5), 200},
		{"the empty tree", 0, l.request(0, 0), 200},
		{"growth", 5, l.request(5, 9), 200},
		{"the same tree again", 5, l.request(5, 5), 200},
		{"an unknown signature beside the log's", 5, l.request(5, 9) + "— other AAAAAAAA\n", 200},
		{"an extension line", 0, "old 0\n\n" + l.sign(5, l.tree.HashAt(5), "more\n"), 200},

		{"an unknown origin", 0, newLog("example.com/other").request(0, 5), 404},
		{"an unknown key", 0, newLog("example.com/log").request(0, 5), 403},
		{"a bad signature", 5, text + wrongSignature, 403},
		{"a bad signature after a good one", 5, l.request(5, 9) + wrongSignature, 403},
		{"an old size above the new", 5, "old 5\n\n" + l.checkpoint(3), 400},
		{"an old size behind", 5, l.request(3, 9), 409},
		{"an old size ahead", 5, l.request(7, 9), 409},
		{"a log restored from a backup", 5, l.request(0, 3), 409},

		{"size 0 with a root", 0, "old 0\n\n" + l.sign(0, l.tree.HashAt(1), ""), 422},
		{"a proof from size 0", 0, "old 0\n" + hash + "\n" + l.checkpoint(5), 422},
		{"a proof between equal trees", 5, "old 5\n" + hash + "\n" + l.checkpoint(5), 422},
		{"no proof", 5, "old 5\n\n" + l.checkpoint(9), 422},
		{"a fork of the same size", 5, fork.request(5, 5), 422},
		{"a larger fork", 5, fork.request(5, 9), 422},
		{"63 proof lines", 5, "old 5\n" + strings.Repeat(hash, 63) + "\n" + l.checkpoint(9), 422},

		{"64 proof lines", 5, "old 5\n" + strings.Repeat(hash, 64) + "\n" + l.checkpoint(9), 400},
		{"a leading zero", 0, "old 00\n\n" + l.checkpoint(5), 400},
		{"a short hash", 5, "old 5\nAAAA\n\n" + l.checkpoint(9), 400},
		{"a short root", 0, "old 0\n\n" + l.sign(5, []byte("abc"), ""), 400},
		{"no final newline", 0, strings.TrimSuffix(l.request(0, 5), "\n"), 400},
		{"CRLF", 0, strings.ReplaceAll(l.request(0, 5), "\n", "\r\n"), 400},
		{"nothing", 0, "", 400},
		{"too large", 0, l.request(0, 5) + strings.Repeat("x", MaxRequestSize), 413},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := start(t, newConfig(t, l))
			if c.seen > 0 {
				post(t, w, l.request(0, c.seen), 200)
			}
			before := latest(w, l).Body.String()
			if body := post(t, w, c.body, c.want); strings.HasPrefix(body, "— example.org/w ") != (c.want == 200) {
				t.Errorf("body: %s", body)
			}
			if c.want != 200 && latest(w, l).Body.String() != before {
				t.Error("a refusal changed the state")
			}
		})
	}
}

func TestAConflictGivesTheSize(t *testing.T) {
	l := newLog("example.com/log")
	w := start(t, newConfig(t, l))
	post(t, w, l.request(0, 12), 200)
	response := call(w, "POST", "/add-checkpoint", l.request(0, 20))
	if response.Body.String() != "12\n" || response.Header().Get("Content-Type") != "text/x.tlog.size" {
		t.Errorf("%q, %v", response.Body, response.Header())
	}
	if code := call(w, "GET", "/add-checkpoint", "").Code; code != http.StatusMethodNotAllowed {
		t.Errorf("GET: %d", code)
	}
}

func TestBothKindsOfCosignatureVerifyAndAreServedToMonitors(t *testing.T) {
	l := newLog("example.com/log")
	c := newConfig(t, l)
	c.Keys = append(c.Keys, must(ParseKey(must(GenerateKey("example.org/w", true)))))
	w := start(t, c)
	if code := latest(w, l).Code; code != 404 {
		t.Errorf("before any cosignature: %d", code)
	}
	cosigned := l.checkpoint(5) + post(t, w, l.request(0, 5)+"— stranger AAAAAAAA\n", 200)
	for _, key := range c.Keys {
		n, err := note.Open([]byte(cosigned), note.VerifierList(must(cosig.NewVerifierForCosignatureV1(key.VKey()))))
		if err != nil || must(cosig.CoSigV1Timestamp(n.Sigs[0])).Unix() == 0 {
			t.Errorf("%.40s: %v", key.VKey(), err)
		}
	}
	if got := must(io.ReadAll(latest(w, l).Body)); string(got) != cosigned {
		t.Errorf("monitors get:\n%s", got)
	}
}

func TestLogsHaveTheirOwnStateAndKeysOfOneLogShareIt(t *testing.T) {
	a, b, nextA := newLog("example.com/a"), newLog("example.com/b").fork("b"), newLog("example.com/a")
	w := start(t, newConfig(t, a, b, nextA))
	post(t, w, a.request(0, 9), 200)
	post(t, w, b.request(0, 5), 200)
	post(t, w, nextA.fork("x").request(0, 12), 409)
	post(t, w, nextA.request(9, 12), 200)

	text := "example.com/b\n5\n" + base64.StdEncoding.EncodeToString(b.tree.HashAt(5)) + "\n"
	post(t, w, "old 5\n\n"+string(must(note.Sign(&note.Note{Text: text}, a.signer))), 403)
}

func TestRacingForksGetOneCosignature(t *testing.T) {
	l := newLog("example.com/log")
	w := start(t, newConfig(t, l))
	post(t, w, l.request(0, 4), 200)
	w.afterCheck = func() {
		if mu := &w.logs[originID("example.com/log")].mu; mu.TryLock() {
			mu.Unlock()
			t.Error("another request could be checked before this one is stored")
		}
	}
	var racers sync.WaitGroup
	begin, codes := make(chan struct{}), make([]int, 16)
	for i := range codes {
		request := l.fork(fmt.Sprint(i)).request(4, uint64(8+i))
		racers.Go(func() {
			<-begin
			codes[i] = call(w, "POST", "/add-checkpoint", request).Code
		})
	}
	close(begin)
	racers.Wait()
	if all := fmt.Sprint(codes); strings.Count(all, "200") != 1 || strings.Count(all, "409") != 15 {
		t.Errorf("statuses: %s", all)
	}
}

func FuzzAddCheckpoint(f *testing.F) {
	l := newLog("example.com/log")
	key := must(ParseKey(must(GenerateKey("w", false))))
	dir := f.TempDir()
	must(0, Create(dir))
	w := must(Open(Config{Keys: []*Key{key}, Logs: []string{l.vkey}, Dir: dir}))
	defer w.Close()
	must(w.AddCheckpoint([]byte(l.request(0, 5))))
	f.Add([]byte(l.fork("x").request(5, 9)))
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := w.AddCheckpoint(body); err == nil {
			t.Error("cosigned a fork, or what the log never signed")
		}
	})
}
