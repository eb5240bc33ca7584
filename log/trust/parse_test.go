package trust_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"

	"example.com/hoplog/log/trust"
)

type key struct {
	note.Signer
	skey, vkey string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func logKey(name string) key {
	skey, vkey, _ := note.GenerateKey(rand.Reader, name)
	return key{must(note.NewSigner(skey)), skey, vkey}
}

// cosigner returns the same key in its role as a witness.
func (k key) cosigner() key {
	return key{must(cosig.NewSignerForCosignatureV1(k.skey)), k.skey, must(cosig.VKeyToCosignatureV1(k.vkey))}
}

func mldsaKey(name string) key {
	skey, vkey, _ := cosig.GenerateMLDSAKey(name)
	return key{must(cosig.NewSignerForCosignatureV1(skey)), skey, vkey}
}

var (
	theLog = logKey("example.com/log")
	plainA = logKey("a.example/w")
	keyA   = plainA.cosigner()
	keyB   = mldsaKey("b.example/w")
	keyC   = logKey("c.example/w").cosigner()
	keyD   = logKey("localhost/w").cosigner()

	expand = strings.NewReplacer("$LOG", theLog.vkey, "$A", keyA.vkey, "$B", keyB.vkey, "$C", keyC.vkey, "$D", keyD.vkey,
		"$PINS", "log "+theLog.vkey+"\nwitness a "+keyA.vkey+"\nwitness b "+keyB.vkey).Replace
)

const nested = `# two organisations
log $LOG https://log.example
witness a $A https://a.example
	witness b	$B

witness c $C
witness d $D
group ours any c d
group most 2 a b ours
quorum most
`

func policy(text string) *trust.Policy { return must(trust.Parse("t.policy", []byte(expand(text)))) }

func TestParseReadsNestedGroups(t *testing.T) {
	p := policy(nested)
	if want := (trust.Log{Origin: "example.com/log", VKey: theLog.vkey, URL: "https://log.example"}); p.Logs[0] != want {
		t.Errorf("log: %+v", p.Logs)
	}
	want := trust.Witness{Name: "a", KeyName: "a.example/w", VKey: keyA.vkey, URL: "https://a.example"}
	if p.Witnesses[0] != want {
		t.Errorf("witness: %+v", p.Witnesses[0])
	}
	if got := p.Describe(); got != "2 of (a, b, 1 of (c, d))" || !p.NeedsWitnesses() {
		t.Errorf("quorum: %s", got)
	}
}

func TestFilesAsEditorsSaveThemGiveTheSamePolicy(t *testing.T) {
	clean := expand(nested)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"BOM and CRLF":      "\ufeff" + crlf,
		"UTF-16":            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"no final newline":  strings.TrimSuffix(clean, "\n"),
		"plain witness key": strings.Replace(clean, keyA.vkey, plainA.vkey, 1),
	} {
		path := filepath.Join(t.TempDir(), "trust.policy")
		os.WriteFile(path, []byte(text), 0o600)
		p, err := trust.Load(path)
		if err != nil || string(p.Text()) != clean || !reflect.DeepEqual(p.Witnesses, policy(nested).Witnesses) {
			t.Errorf("%s: not the clean policy: %v", name, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	public := must(bareKey(plainA.vkey))
	renamed := must(note.NewEd25519VerifierKey("other.example", public))
	var many strings.Builder
	for i := range trust.MaxEntries + 1 {
		fmt.Fprintf(&many, "log %s\n", logKey(fmt.Sprint("log", i)).vkey)
	}
	for _, c := range []struct{ name, text, want string }{
		{"a member twice", "$PINS\ngroup g 2 a a\nquorum g", `:4: "a" is already a member`},
		{"a member of two groups", "$PINS\ngroup g any a\ngroup h 2 g a\nquorum h", `:5: "a" is already a member on line 4`},
		{"one key under two names", "$PINS\nwitness c $A\nquorum a", ":4: line 2 has the same key"},
		{"one key under two key names", "$PINS\nwitness c " + renamed, ":4: line 2 has the same key"},
		{"the log as its own witness", "$PINS\nwitness c " + theLog.cosigner().vkey, ":4: line 1 has the same key"},
		{"a log twice", "log $LOG\nlog $LOG", ":2: line 1 has the same key"},
		{"a name twice", "$PINS\nwitness a $C", `:4: the name "a" is taken`},
		{"a witness named none", "$PINS\nwitness none $C", "reserved"},
		{"none as a member", "$PINS\ngroup g any none", `named "none"`},
		{"a group in itself", "$PINS\ngroup g any g", "no earlier line"},
		{"a threshold of 0", "$PINS\ngroup g 0 a b", "from 1 to 2"},
		{"a threshold too high", "$PINS\ngroup g 3 a b", "from 1 to 2"},
		{"an empty group", "$PINS\ngroup g all", `write "group NAME`},
		{"an unknown quorum", "$PINS\nquorum z", ":4: no earlier line"},
		{"two quorums", "$PINS\nquorum a\nquorum none", ":5: this is a second quorum"},
		{"a quorum of two names", "$PINS\nquorum a b", `write "quorum NAME"`},
		{"no quorum", "$PINS", "no quorum"},
		{"no log", "quorum none", "pins no log"},
		{"a witness with no name", "log $LOG\nwitness $A https://a.example", "a NAME of your choice"},
		{"a trailing comment", "log $LOG # ours", "a line of its own"},
		{"capitals", "Log $LOG", "lower case"},
		{"a no-break space", "log\u00a0x", `\u00a0`},
		{"CR line ends", "log $LOG\rquorum none\r", `control character '\r'`},
		{"a bare key", "$LOG", "a key alone"},
		{"a witness's key as a log", "log $A", "a witness's key"},
		{"a private key", "log " + theLog.skey, "private key"},
		{"a renamed log key", "log x$LOG", "do not fit"},
		{"a renamed witness key", "witness a x$A", "do not fit"},
		{"a cut key", "witness b " + keyB.vkey[:101], "copy"},
		{"too many logs", many.String(), ":257: a trust file has at most 256"},
		{"too large", strings.Repeat("#", trust.MaxFileSize+1), "at most 1048576 bytes"},
	} {
		_, err := trust.Parse("t.policy", []byte(expand(c.text)))
		if err == nil || !strings.HasPrefix(err.Error(), "t.policy:") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func bareKey(vkey string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(strings.SplitN(vkey, "+", 3)[2])
	return data[1:], err
}

func TestErrorsNeverShowAPrivateKey(t *testing.T) {
	secret := strings.SplitN(theLog.skey, "+", 5)[4][:12]
	for _, prefix := range []string{"", "log ", "witness a ", "witness "} {
		if _, err := trust.Parse("t", []byte(prefix+theLog.skey)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: %v", prefix, err)
		}
	}
}

func TestFromKeyTakesOneKeyOnly(t *testing.T) {
	if p, err := trust.FromKey(theLog.vkey + "\r\n"); err != nil || p.NeedsWitnesses() {
		t.Errorf("a key with its line end: %v", err)
	}
	if _, err := trust.FromKey(theLog.vkey + "\nlog " + plainA.vkey); err == nil {
		t.Error("a second line was read as policy")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(expand(nested)))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := trust.Parse("t", data)
		if err != nil {
			return
		}
		if p.Satisfied(func(trust.Witness) bool { return false }) == p.NeedsWitnesses() {
			t.Error("a quorum holds with no cosignature")
		}
		if again, err := trust.Parse("t", p.Text()); err != nil || again.Describe() != p.Describe() {
			t.Errorf("Text does not parse to the same policy: %v", err)
		}
	})
}
