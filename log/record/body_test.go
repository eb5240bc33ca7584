package record_test

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"example.com/hoplog/log/record"
)

func anyBody(t *rapid.T) record.Body {
	word := rapid.StringMatching(`[a-z0-9._-]{1,64}`)
	b := record.Body{
		Salt: [16]byte(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "salt")),
		Time: time.UnixMicro(rapid.Int64Range(0, 1<<57).Draw(t, "time")).UTC(),
		From: word.Draw(t, "from"), To: word.Draw(t, "to"), Kind: word.Draw(t, "kind"),
		Decision: rapid.OneOf(rapid.Just(""), word).Draw(t, "decision"),
		Ref:      rapid.Uint64Max(1<<53-1).Draw(t, "ref"),
	}
	names := rapid.SliceOfNDistinct(word, 0, 4, rapid.ID).Draw(t, "names")
	for _, name := range slices.Sorted(slices.Values(names)) {
		b.Content = append(b.Content, record.Commitment{Name: name, Hash: record.LeafHash([]byte(name))})
	}
	if rapid.Bool().Draw(t, "waits") {
		b.Awaited = &record.Awaited{Seq: b.Ref / 2, Checkpoint: rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "checkpoint")}
	}
	return b
}

// canonical asks another implementation of RFC 8785.
func canonical(data []byte) bool {
	value := jsontext.Value(bytes.Clone(data))
	return value.Canonicalize() == nil && bytes.Equal(value, data)
}

func TestBodyIsCanonicalJSONAndReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body := anyBody(t)
		data := body.Append(nil)
		if parsed, err := record.ParseBody(data); err != nil || !reflect.DeepEqual(parsed, body) || !canonical(data) {
			t.Fatalf("%s reads as %+v: %v", data, parsed, err)
		}
	})
}

func sampleBody() []byte {
	body := record.Body{
		Salt: [16]byte{0xab}, Time: time.Date(2026, 2, 3, 4, 5, 6, 0, time.UTC), From: "red", To: "blue", Kind: "attack",
		Decision: "allow", Ref: 7, Awaited: &record.Awaited{Seq: 1, Checkpoint: []byte("note")},
		Content: []record.Commitment{{Name: "a"}, {Name: "b"}},
	}
	return body.Append(nil)
}

func TestBodyHasOneEncoding(t *testing.T) {
	for _, edit := range [][2]string{
		{`"kind":`, `"kind": `}, {`"red"`, `"r\u0065d"`}, {`"red"`, `"Red"`}, {`"red"`, `""`}, {`"allow"`, `null`},
		{`"ref":7`, `"ref":07`}, {`"ref":7`, `"ref":7.0`}, {`"ref":7`, `"ref":0`}, {`"ref":7`, `"ref":9007199254740992`},
		{`"b":`, `"a":`}, {`"a":`, `"c":`}, {`"ab00`, `"AB00`}, {`bm90ZQ==`, `bm90ZR==`}, {`bm90ZQ==`, "bm90\nZQ=="},
		{`02-03T`, `02-30T`}, {`06.000000Z`, `06,000000Z`}, {`06.000000Z`, `06.0+00:00`}, {`T04:05:06.0`, `T4:05:06.00`},
		{`"blue"}`, `"blue","to":"blue"}`}, {`"blue"}`, `"blue"} `},
	} {
		changed := strings.Replace(string(sampleBody()), edit[0], edit[1], 1)
		if _, err := record.ParseBody([]byte(changed)); err == nil {
			t.Errorf("%s is accepted in place of %s", edit[1], edit[0])
		}
	}
}

func FuzzBody(f *testing.F) {
	f.Add(sampleBody())
	f.Fuzz(func(t *testing.T, data []byte) {
		if body, err := record.ParseBody(data); err == nil && (!bytes.Equal(body.Append(nil), data) || !canonical(data)) {
			t.Fatalf("a second encoding of %s", body.Append(nil))
		}
	})
}

func TestOpeningIsRefusedBeforeItsClaimedSizeIsAllocated(t *testing.T) {
	for _, c := range []struct {
		form record.Form
		size uint64
		want string
	}{
		{record.Inline, 1 << 62, "at most 16 MiB"},
		{record.Blob, record.MinBlob, "more than 256 KiB"},
		{record.Blob, record.MaxBlob + 1, "at most 64 GiB"},
		{3, 1, "unknown form"},
	} {
		data := binary.BigEndian.AppendUint64(append([]byte{byte(c.form)}, make([]byte, 32)...), c.size)
		if _, err := record.ReadOpenings(bytes.NewReader(data), 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("form %d of size %d: %v", c.form, c.size, err)
		}
	}
}
