package trust_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/trust"
)

var (
	root   = sha256.Sum256([]byte("a tree"))
	root64 = base64.StdEncoding.EncodeToString(root[:])
	text   = "example.com/log\n7\n" + root64 + "\n"
)

func sign(text string, signers ...note.Signer) []byte {
	return must(note.Sign(&note.Note{Text: text}, signers...))
}

// dated cosigns with a chosen time, straight from tlog-cosignature.
type dated struct {
	key
	seconds uint64
}

func (d dated) Sign(text []byte) ([]byte, error) {
	seed := must(base64.StdEncoding.DecodeString(strings.SplitN(d.skey, "+", 5)[4]))[1:]
	signature := ed25519.Sign(ed25519.NewKeyFromSeed(seed), fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", d.seconds, text))
	return append(binary.BigEndian.AppendUint64(nil, d.seconds), signature...), nil
}

func TestQuorumOverEverySetOfWitnesses(t *testing.T) {
	p := policy(nested)
	for set := range 16 {
		signers := []note.Signer{theLog}
		for i, k := range []key{keyA, keyB, keyC, keyD} {
			if set>>i&1 == 1 {
				signers = append(signers, k)
			}
		}
		a, b, c, d := set&1, set>>1&1, set>>2&1, set>>3
		cp := must(p.Open(sign(text, signers...)))
		if cp.Quorum != (a+b+(c|d) >= 2) || p.Independent(cp) != (a+b+c >= 2) || len(cp.Cosignatures) != a+b+c+d {
			t.Errorf("a=%d b=%d c=%d d=%d: quorum %v, independent %v", a, b, c, d, cp.Quorum, p.Independent(cp))
		}
	}
}

func TestNoWitnessIsAQuorumButNotIndependent(t *testing.T) {
	p := must(trust.FromKey(theLog.vkey))
	cp := must(p.Open(sign(text, theLog, keyA)))
	if !cp.Quorum || p.Independent(cp) || cp.Size != 7 || cp.Root != root || cp.LogKey != theLog.vkey {
		t.Errorf("%+v", cp)
	}
	if len(cp.Cosignatures) != 0 || len(cp.Unpinned) != 1 || !strings.HasPrefix(keyA.vkey, cp.Unpinned[0]) {
		t.Errorf("an unpinned cosignature must be listed and not counted: %+v", cp)
	}
}

func TestLocalWitnesses(t *testing.T) {
	for name, want := range map[string]bool{
		"localhost": true, "LocalHost:80/w": true, "w.localhost./x": true,
		"localhost.example/w": false, "notlocalhost": false, "example.com/localhost": false,
	} {
		if got := (trust.Witness{KeyName: name}).Local(); got != want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestThePinChoosesTheOrigin(t *testing.T) {
	next, other := logKey("example.com/log"), logKey("example.com/other")
	p := policy("log $LOG\nlog " + next.vkey + "\nlog " + other.vkey + "\nwitness a $A\nquorum none")
	for _, k := range []key{theLog, next} {
		if cp, err := p.Open(sign(text, k)); err != nil || cp.LogKey != k.vkey {
			t.Errorf("the old and the new key must both serve: %v", err)
		}
	}
	for name, signed := range map[string][]byte{
		"another pinned log's key":  sign(text, other),
		"a new origin":              sign("x"+text, theLog),
		"a stranger under the name": sign(text, logKey("example.com/log")),
		"a witness as the origin":   sign("a.example/w\n7\n"+root64+"\n", keyA),
	} {
		if _, err := p.Open(signed); !errors.Is(err, trust.ErrUnpinned) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	good := string(sign(text, theLog, keyA))
	line := func(signed []byte) string { return string(slices.Collect(bytes.Lines(signed))[4]) }
	var crowd strings.Builder
	for i := range trust.MaxSignatures {
		fmt.Fprintf(&crowd, "— w%d AAAAAAAA\n", i)
	}
	for _, c := range []struct{ name, signed, want string }{
		{"a repeated line", good + line([]byte(good)), "repeated"},
		{"two cosignatures by one key", good + line(sign(text, dated{keyA, 5})), "repeated"},
		{"a bad cosignature beside a quorum", good + line(sign("x"+text, keyB)), "b.example/w"},
		{"a date past the year 9999", string(sign(text, theLog, dated{keyA, 1 << 63})), "impossible date"},
		{"a leading zero", string(sign("example.com/log\n07\n"+root64+"\n", theLog)), "size"},
		{"a short root", string(sign("example.com/log\n7\nAAAA\n", theLog)), "32 bytes"},
		{"an empty tree with a root", string(sign("example.com/log\n0\n"+root64+"\n", theLog)), "empty tree"},
		{"two lines", string(sign("example.com/log\n7\n", theLog)), "origin, a size and a root"},
		{"an empty extension line", string(sign(text+"\nx\n", theLog)), "signature line 1"},
		{"no signature", text + "\n", "signature lines"},
		{"CRLF", strings.ReplaceAll(good, "\n", "\r\n"), "CRLF"},
		{"too many signatures", good + crowd.String(), "more than 100"},
		{"too large", good + strings.Repeat("x", trust.MaxCheckpointSize), "more than 262144"},
	} {
		if _, err := policy("$PINS\nquorum a").Open([]byte(c.signed)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestNoChangedBitKeepsTheQuorum(t *testing.T) {
	p, signed := policy("$PINS\nquorum a"), sign(text, theLog, keyA)
	for i := range signed {
		for _, bit := range []byte{1, 2, 32} {
			changed := slices.Clone(signed)
			changed[i] ^= bit
			if cp, err := p.Open(changed); err == nil && cp.Quorum {
				t.Errorf("byte %d can change", i)
			}
		}
	}
}

func TestExtensionLinesChangeNothing(t *testing.T) {
	cp := must(policy(nested).Open(sign(text+"example.com/log\n9\nstate SEALED\n", theLog)))
	if cp.Size != 7 || cp.Root != root || cp.Origin != "example.com/log" {
		t.Errorf("%+v", cp)
	}
}

func TestOneFastClockCannotDateACheckpoint(t *testing.T) {
	p := policy(nested)
	cp := must(p.Open(sign(text, theLog, dated{keyA, 9000}, dated{keyC, 100}, dated{keyD, 200})))
	if got := p.CosignedAt(cp); !got.Equal(time.Unix(200, 0)) {
		t.Errorf("dated %d", got.Unix())
	}
	if cp := must(p.Open(sign(text, theLog, keyA))); !p.CosignedAt(cp).IsZero() {
		t.Error("dated with no quorum")
	}
}

// Whatever Open accepts, the reference implementation of notes accepts too.
func FuzzOpen(f *testing.F) {
	p, verifiers := policy(nested), note.VerifierList(must(note.NewVerifier(theLog.vkey)))
	f.Add(sign(text, theLog, keyA, keyB))
	f.Fuzz(func(t *testing.T, signed []byte) {
		if _, err := p.Open(signed); err == nil {
			if n, err := note.Open(signed, verifiers); err != nil || n.Text != text {
				t.Errorf("accepted what the log did not sign: %v", err)
			}
		}
	})
}
