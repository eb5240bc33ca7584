package record_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"

	"example.com/hoplog/log/record"
)

const origin = "log.example/test"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey(name string) *record.Key { return must(record.ParseKey(must(record.GenerateKey(name)))) }

// sampleLeaves returns a signed leaf of each class, in order.
func sampleLeaves(key *record.Key) []record.Leaf {
	nonce := record.NewNonce()
	leaves := []record.Leaf{
		{Class: record.ClassOpen, Nonce: nonce, Key: key.VKey(), Subject: "café"},
		{Class: record.ClassHop},
		{Class: record.ClassTerminal, State: record.Sealed},
		{Class: record.ClassRelease, Key: key.VKey()},
	}
	var prev record.Hash
	for i := range leaves {
		l := &leaves[i]
		l.Recorder, l.Run = record.NewKeyID(key.VKey()), record.NewRunID(key.VKey(), nonce)
		l.Seq, l.Prev, l.Body = uint64(i), prev, sha256.Sum256([]byte{byte(i)})
		if l.Class != record.ClassHop {
			must(0, l.Sign(key, origin))
		}
		prev = record.LeafHash(l.Append(nil))
	}
	return leaves
}

func TestEveryBitOfASignedLeafCounts(t *testing.T) {
	key := newKey("recorder")
	for _, leaf := range sampleLeaves(key) {
		if leaf.Class == record.ClassHop {
			continue
		}
		accepted := func(data []byte, origin string) bool {
			parsed, err := record.ParseLeaf(data)
			return err == nil && parsed.Verify(key.VKey(), origin) == nil
		}
		data := leaf.Append(nil)
		if !accepted(data, origin) || accepted(data, origin+"2") {
			t.Errorf("the %s leaf must verify in its own log, and in no other", leaf.Class)
		}
		for i := range data {
			changed := bytes.Clone(data)
			changed[i] ^= 1 << (i % 8)
			if accepted(changed, origin) || accepted(data[:i], origin) {
				t.Errorf("the %s leaf is accepted when changed or cut at byte %d", leaf.Class, i)
			}
		}
	}
}

func TestLaterLeafAsksForAnUpgrade(t *testing.T) {
	if _, err := record.ParseLeaf([]byte{record.Version + 1}); !errors.Is(err, record.ErrNewerFormat) {
		t.Fatal(err)
	}
}

func TestLeafHashIsTheLogs(t *testing.T) {
	got := record.LeafHash([]byte("leaf"))
	if !bytes.Equal(got[:], rfc6962.DefaultHasher.HashLeaf([]byte("leaf"))) {
		t.Fatal(got)
	}
}

func TestLongestLeafFitsTheLimit(t *testing.T) {
	key := newKey(strings.Repeat("n", record.MaxKeyName))
	open := sampleLeaves(key)[0]
	open.Subject = strings.Repeat("s", record.MaxSubject)
	data := open.Append(nil)
	if _, err := record.ParseLeaf(data); err != nil || len(data) > record.MaxLeafSize {
		t.Fatalf("%d bytes: %v", len(data), err)
	}
}

func TestSubjectsThatCouldHideAnAttempt(t *testing.T) {
	for _, subject := range []string{"", " a", "a ", "a\n", "a\x1b[2J", "a\u0085", "\xff", strings.Repeat("a", record.MaxSubject+1)} {
		if record.CheckSubject(subject) == nil {
			t.Errorf("%q is accepted", subject)
		}
	}
}

func TestKeyHasOneSpelling(t *testing.T) {
	vkey := newKey("name").VKey()
	for _, other := range []string{vkey + "\n", " " + vkey, "x" + vkey, vkey[:len(vkey)-4] + "\n" + vkey[len(vkey)-4:]} {
		if _, err := record.PublicKey(other); err == nil {
			t.Errorf("%q is accepted", other)
		}
	}
}

func TestOnlyASealedRunIsReleased(t *testing.T) {
	reviewer, terminal := newKey("reviewer"), sampleLeaves(newKey("recorder"))[2]
	hop := must(record.NewRelease(reviewer, origin, terminal.Append(nil), []byte("checkpoint"), time.Now()))
	if hop.Leaf.Prev != record.LeafHash(terminal.Append(nil)) || hop.Leaf.Verify(reviewer.VKey(), origin) != nil {
		t.Error("the release does not sign the terminal leaf")
	}
	terminal.State = record.Failed
	if _, err := record.NewRelease(reviewer, origin, terminal.Append(nil), []byte("checkpoint"), time.Now()); err == nil {
		t.Error("a FAILED run is released")
	}
}

func FuzzLeaf(f *testing.F) {
	for _, leaf := range sampleLeaves(newKey("recorder")) {
		f.Add(leaf.Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if leaf, err := record.ParseLeaf(data); err == nil && !bytes.Equal(leaf.Append(nil), data) {
			t.Fatalf("a second encoding of %+v", leaf)
		}
	})
}
