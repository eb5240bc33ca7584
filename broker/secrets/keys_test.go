package secrets

import (
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

const key = "sk-test-0123456789abcdefghijklmnopqrstuvwxyz"

// pieces cuts text at random places.
func pieces(t *rapid.T, text string) (out []string) {
	for text != "" {
		n := rapid.IntRange(1, len(text)).Draw(t, "length")
		out, text = append(out, text[:n]), text[n:]
	}
	return out
}

var parts = rapid.SliceOfN(rapid.SampledFrom([]string{key, "s", "sk-", "sk-test-", " and ", "z"}), 0, 8)

func TestAKeyIsScrubbedHoweverReadsSplitIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(parts.Draw(t, "parts"), "")
		var readers []io.Reader
		for _, piece := range pieces(t, text) {
			readers = append(readers, strings.NewReader(piece))
		}
		want := strings.ReplaceAll(text, key, strings.Repeat("*", len(key)))
		if err := iotest.TestReader(NewKeys(key).Reader(io.MultiReader(readers...)), []byte(want)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAKeyIsScrubbedHoweverEventsSplitIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(parts.Draw(t, "parts"), "")
		deltas, got := NewKeys(key).Deltas(), ""
		for _, piece := range pieces(t, text) {
			event := []byte(`{"id":"s","delta":{"text":"` + piece + `"},"text":"other"}`)
			deltas.Scrub(event)
			var parsed struct {
				Delta map[string]string `json:"delta"`
			}
			if err := json.Unmarshal(event, &parsed); err != nil {
				t.Fatal(err)
			}
			got += parsed.Delta["text"]
		}
		if want := strings.ReplaceAll(text, key, key[:16]+strings.Repeat("*", len(key)-16)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestABrokenStreamDropsAnUnfinishedKey(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("a line\n"+key[:40]), iotest.ErrReader(errors.New("reset")))
	if got, err := io.ReadAll(NewKeys(key).Reader(broken)); string(got) != "a line\n" || err == nil {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestSpellings(t *testing.T) {
	keys := NewKeys("abc/def+ghi", "none")
	got := keys.String(`abc/def+ghi abc%2Fdef%2Bghi abc\/def+ghi none`)
	if want := `*********** *************** ************ none`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	h := http.Header{}
	h.Set("X-Echo", "Bearer "+key)
	h.Set(key, "1")
	if NewKeys(key).Header(h); len(h) != 1 || strings.Contains(h.Get("X-Echo"), "sk-") {
		t.Errorf("got %v", h)
	}
}

func TestAKeyIsScrubbedInBase64AndWithoutItsLineEnd(t *testing.T) {
	keys := NewKeys(key + "\r")
	if got := keys.String("echo " + key); strings.Contains(got, "sk-") {
		t.Errorf("got %s", got)
	}
	for _, before := range []string{"", "a", "ab"} {
		if got := keys.String(base64.StdEncoding.EncodeToString([]byte(before + key))); strings.Count(got, "*") < 52 {
			t.Errorf("got %s", got)
		}
	}
}
