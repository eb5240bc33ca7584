//go:build long

package proxy

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// sayings cuts the project's own manual and code into n texts of a size.
func sayings(n, size int) (texts []string) {
	var all []byte
	for _, pattern := range []string{"../../docs/*.md", "../*/*.go"} {
		for _, path := range must(filepath.Glob(pattern)) {
			all = append(all, must(os.ReadFile(path))...)
		}
	}
	for i := range n {
		texts = append(texts, strings.ToValidUTF8(string(all[i*size:][:size]), ""))
	}
	return texts
}

func quoted(text string) []byte { return must(json.Marshal(text)) }

// answerWith answers a chat call in one piece, or as a stream with an event for each word.
func answerWith(w http.ResponseWriter, turn int, text string, streamed bool) {
	const head = `{"id":"chatcmpl-%d","object":"%s","created":1767000000,"model":"m","choices":[{"index":0,%s}]}`
	if !streamed {
		w.Header().Set("Content-Type", "application/json")
		message := fmt.Sprintf(`"message":{"role":"assistant","content":%s},"finish_reason":"stop"`, quoted(text))
		fmt.Fprintf(w, head, turn, "chat.completion", message)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(choice string) { fmt.Fprintf(w, "data: "+head+"\n\n", turn, "chat.completion.chunk", choice) }
	for word := range strings.SplitAfterSeq(text, " ") {
		event(fmt.Sprintf(`"delta":{"content":%s},"finish_reason":null`, quoted(word)))
	}
	event(`"delta":{},"finish_reason":"stop"`)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func sizeOf(path string) (size int64) {
	must(0, filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestLongAConversationIsStoredOnce(t *testing.T) {
	const turns = 200
	texts := sayings(2*turns, 1000)
	unique := float64(len(strings.Join(texts, "")))
	for _, streamed := range []bool{false, true} {
		t.Run(fmt.Sprint("streamed=", streamed), func(t *testing.T) {
			asked := make(chan int, 1)
			r := newRig(t, allowModel, func(w http.ResponseWriter, _ *http.Request) {
				turn := <-asked
				answerWith(w, turn, texts[2*turn+1], streamed)
			})
			history, sent := "", 0
			for turn := range turns {
				history += fmt.Sprintf(`{"role":"user","content":%s}`, quoted(texts[2*turn]))
				body := fmt.Sprintf(`{"model":"m","messages":[%s],"stream":%t}`, history, streamed)
				asked <- turn
				want(t, r.chat(body), "200 ", `"stop"`)
				history += fmt.Sprintf(`,{"role":"assistant","content":%s},`, quoted(texts[2*turn+1]))
				sent += len(body)
			}
			r.Seal()
			home, bundle := float64(sizeOf(r.Recorder.Home.Dir)), float64(sizeOf(r.Out))
			t.Logf("unique %.0f, sent %d, home %.0f (%.2f times), bundle %.0f (%.2f times)",
				unique, sent, home, home/unique, bundle, bundle/unique)
			if home > 4*unique || bundle > 2*unique {
				t.Error("the home may take 4 times the unique text, and the bundle 2 times")
			}
		})
	}
}
