package text

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"é\r\n":                         "é\r\n",
		"\ufeffé\ufeff":                 "é\ufeff",
		"\xff\xfe\xe9\x00\n\x00":        "é\n",
		"\xfe\xff\x00\xe9\x00\n":        "é\n",
		"a\rb\r":                        "a\nb\n",
		"a\rb\n":                        "a\rb\n",
		"a\ncaf\xe9":                    "f:2: this is not UTF-8",
		"\ufeffa\ncaf\xe9":              "f:2: this is not UTF-8",
		"a\x00b\x00":                    "f:1: this is not UTF-8",
		strings.Repeat("x", 1024):       strings.Repeat("x", 1024),
		strings.Repeat("x", 1024) + "y": "the file is over the limit of 1 KiB",
	} {
		path := filepath.Join(t.TempDir(), "f")
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, read := range []func() ([]byte, error){
			func() ([]byte, error) { return Read(path, 1024) },
			func() ([]byte, error) { return Decode("f", []byte(data), 1024) },
		} {
			if text, err := read(); string(text) != want && (err == nil || !strings.Contains(err.Error(), want)) {
				t.Errorf("%q: got %q, %v; want %q", data, text, err, want)
			}
		}
	}
}

func TestAStreamIsDecodedAsAFileIs(t *testing.T) {
	for _, data := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		got, err := io.ReadAll(NewReader(strings.NewReader(data)))
		if string(got) != "é\n" || err != nil {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}

func TestCount(t *testing.T) {
	got := []string{Count(1, "hop"), Count(0, "hop"), Count(2, "sandbox"), Count(2, "entry"), Count(2, "key"), Count(2, "match")}
	if want := "1 hop, 0 hops, 2 sandboxes, 2 entries, 2 keys, 2 matches"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}
