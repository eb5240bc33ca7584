package vectors

import (
	"bytes"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
)

func bodies(v *set) {
	for _, c := range []struct{ name, why, old, new string }{
		{"repeated-key", "A key appears twice.", `"kind":"event"`, `"kind":"event","kind":"other"`},
		{"unknown-key", "A key that no body has.", `,"salt"`, `,"result":"safe","salt"`},
		{"keys-out-of-order", "Keys are not sorted.", `"from":"source","kind":"event"`, `"kind":"event","from":"source"`},
		{"white-space", "A space after a colon.", `"kind":`, `"kind": `},
		{"escape", "A letter written as an escape.", `"source"`, `"\u0073ource"`},
		{"capital", "A word with a capital.", `"source"`, `"Source"`},
		{"null", "A field is null.", `"source"`, `null`},
		{"number", "A field has another type.", `"source"`, `7`},
		{"empty", "A field is empty.", `"source"`, `""`},
		{"empty-decision", "An empty decision has no encoding.", `,"from"`, `,"decision":"","from"`},
		{"zero-ref", "No reference is written by leaving it out.", `,"salt"`, `,"ref":0,"salt"`},
		{"ref-with-zero", "A number with a leading zero.", `,"salt"`, `,"ref":01,"salt"`},
		{"ref-too-large", "A number that JSON readers would round.", `,"salt"`, `,"ref":9007199254740993,"salt"`},
		{"time-with-offset", "A time not in UTC.", `Z"`, `+00:00"`},
		{"impossible-date", "The thirtieth of February.", `2026-01-01`, `2026-02-30`},
		{"short-salt", "A salt of another length.", `"salt":"`, `"salt":"00`},
	} {
		v.add(c.name, c.why+" It was signed and logged so.", "INVALID bundle=FAIL", func(s *scene) {
			s.releasedWith(hopMiddle, func() { s.EditRawBody = func(b []byte) []byte { return replaceOnce(b, c.old, c.new) } })
		})
	}
	v.add("not-json", "A logged, signed hop whose body is not JSON.", "INVALID bundle=FAIL", func(s *scene) {
		s.releasedWith(hopMiddle, func() { s.EditRawBody = func([]byte) []byte { return []byte("all fine") } })
	})
	v.add("capital-hex", "A commitment in capitals.", "INVALID bundle=FAIL", func(s *scene) {
		s.releasedWith(hopMiddle, func() {
			s.EditRawBody = func(b []byte) []byte {
				digits := b[len(`{"content":{"event":"`):][:64]
				copy(digits, bytes.ToUpper(digits))
				return b
			}
		})
	})
	v.add("repeated-content", "Two commitments under one name.", "INVALID bundle=FAIL", func(s *scene) {
		s.releasedWith(hopMiddle, func() {
			s.EditBody = func(b *record.Body) { b.Content[1].Name = "event" }
			s.Add(forge.Hop{Kind: "event", Content: forge.Content{"event": "{}", "other": "{}"}})
		})
	})
	v.add("ref-forward", "A hop refers to itself.", "INVALID chain=FAIL", func(s *scene) {
		s.releasedWith(hopMiddle, func() { s.EditBody = func(b *record.Body) { b.Ref = hopMiddle } })
	})
	v.add("edited", "A body's time was changed afterwards.", "INVALID chain=FAIL inclusion=PASS", func(s *scene) {
		s.released()
		s.replace("bodies.jsonl", "2026-01-01", "2025-01-01")
	})
}
