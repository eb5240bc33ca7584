package secrets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAFoldersSecretsAreKnownFromTheStart(t *testing.T) {
	elsewhere := folderOf(t, map[string]string{".env": "DB_PASSWORD=readable-1\n"})
	dir := folderOf(t, map[string]string{
		".env.local":          "\ufeffDB_PASSWORD=made-up-1\r\n",
		".git/config":         "url = https://ann:made-up-2@git.test/a\n",
		"services/api/.env":   "SMTP_PASSWORD=made-up-3\n",
		"keys/api_token.txt":  "made-up-4\n",
		".netrc":              "machine a.test\n  login ann\n  password madeupword\n",
		"secrets.yaml":        "password: made.up66\n",
		".env.example":        "DB_PASSWORD=readable-2\n",
		"node_modules/a/.env": "DB_PASSWORD=readable-3\n",
		"token.go":            "readable-4\n",
	})
	if err := os.Symlink(elsewhere, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	const secret = "made-up-1 made-up-2 made-up-3 made-up-4 madeupword made.up66 "
	const readable = "readable-1 readable-2 readable-3 readable-4"
	h := NewHider()
	h.GiveFiles(dir)
	if got := brief(h.NewHop().String(secret + readable)); got != "# # # # # # "+readable {
		t.Errorf("got %s", got)
	}
	planted := NewGivenHider()
	planted.GiveFiles(dir)
	if got := planted.NewHop().String(secret); got != secret {
		t.Errorf("planted secrets became %s", got)
	}
}

func TestTheSearchForFilesOfSecretsIsBoundedAndStartsAtTheTop(t *testing.T) {
	files := map[string]string{"z.env": "DB_PASSWORD=at-the-top-1\n"}
	for i := range maxSecretFiles {
		files[fmt.Sprintf("a/%03d.env", i)] = fmt.Sprintf("DB_PASSWORD=made-up-%03d\n", i)
	}
	h := NewHider()
	h.GiveFiles(folderOf(t, files))
	if got := brief(h.NewHop().String("at-the-top-1 made-up-254 made-up-255")); got != "# # made-up-255" {
		t.Errorf("got %s", got)
	}
}

func TestAFileInUTF16KeepsAllButItsSecret(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		encoding := unicode.UTF16(order, unicode.UseBOM)
		saved, _ := encoding.NewEncoder().String("DB_PASSWORD=made-up-1\r\nPORT=8080\r\n")
		got, _ := encoding.NewDecoder().String(NewHider().NewHop().String(saved))
		if strings.Contains(got, "made-up") || !strings.HasSuffix(got, "\nPORT=8080\r\n") {
			t.Errorf("got %q", got)
		}
	}
}

func TestARandomValueIsHiddenInAListingWithLineNumbers(t *testing.T) {
	value := newGenerator(1).of(alnum, 30)
	for _, start := range []string{"     2\t", "  12→", "3: ", "+", "-export "} {
		if got := brief(NewHider().NewHop().String(start + "MAILER=" + value)); got != start+"MAILER=#" {
			t.Errorf("got %s", got)
		}
	}
}
