package vectors

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"example.com/hoplog/verifier/internal/forge"
)

// lastLine returns a checkpoint's last signature line.
func lastLine(note []byte) []byte { return note[bytes.LastIndex(note, []byte("— ")):] }

// breakLastSignature changes one bit of the last signature, and leaves it well formed.
func breakLastSignature(note []byte) []byte {
	at := bytes.LastIndexByte(note, ' ') + 1
	signature := flip(-1)(must(base64.StdEncoding.DecodeString(string(note[at:]))))
	return append(base64.StdEncoding.AppendEncode(note[:at], signature), '\n')
}

func checkpoints(v *set) {
	const unsigned = "INVALID bundle=MISSING checkpoint=FAIL inclusion=MISSING"
	edited := func(name, why string, change func(s *scene, note []byte) []byte) {
		v.add(name, why, unsigned, func(s *scene) {
			s.released()
			s.editCheckpoint(func(note []byte) []byte { return change(s, note) })
		})
	}
	v.add("other-key", "The log's name, under another key.", unsigned, func(s *scene) {
		s.Log.Key = s.Key(s.Origin)
		s.released()
	})
	v.add("other-origin", "A fork under a new origin, signed by the pinned key.", unsigned, func(s *scene) {
		s.Log.Origin, s.Origin = "log.example/fork", "log.example/fork"
		s.released()
	})
	edited("size-changed", "The size was changed after signing.", func(s *scene, note []byte) []byte {
		return replaceOnce(note, fmt.Sprintf("\n%d\n", s.Log.Size()), fmt.Sprintf("\n%d\n", s.Log.Size()+1))
	})
	edited("signature-broken", "One bit of the log's signature.", func(_ *scene, note []byte) []byte {
		return breakLastSignature(note)
	})
	edited("signature-repeated", "A signature line appears twice.", func(_ *scene, note []byte) []byte {
		return append(note, lastLine(note)...)
	})
	edited("signature-removed", "No signature at all.", func(_ *scene, note []byte) []byte {
		return bytes.TrimSuffix(note, lastLine(note))
	})
	edited("crlf", "Saved through an editor.", func(_ *scene, note []byte) []byte {
		return bytes.ReplaceAll(note, []byte("\n"), []byte("\r\n"))
	})
	edited("short-root", "The log signed a root of 16 bytes.", func(s *scene, _ []byte) []byte {
		return s.Log.Sign(s.Log.Size(), make([]byte, 16))
	})
	v.add("extension-ignored", "A signed extension line claims another state, and is not believed.",
		"INVALID checkpoint=PASS lifecycle=FAIL", func(s *scene) {
			s.Log.Extension = "state RELEASED\n"
			s.play(hopOpen, hopTerminal)
			s.options.ExpectState = "RELEASED"
		})
	v.add("second-log-key", "The trust file pins an old key and a new one.", "VALID checkpoint=PASS", func(s *scene) {
		s.releasedWith(hopTerminal, func() {
			s.Log.Key = s.Key(s.Origin)
			s.trust = "log " + s.Log.Key.VKey() + "\n" + s.trust
		})
	})
	witnesses(v)
}

func witnesses(v *set) {
	// quorum has the chosen ones of four pinned witnesses cosign.
	quorum := func(name, why, want, groups string, cosigning ...int) {
		v.add("witness-"+name, why, want, func(s *scene) {
			all := []*forge.Witness{s.Witness("a.example"), s.Witness("b.example"), s.Witness("c.example"), s.Witness("localhost/d")}
			s.trust = s.pinning(all...) + groups
			for _, i := range cosigning {
				s.witnessedBy(all[i])
			}
			s.released()
		})
	}
	const (
		met, short, weak = "VALID witnesses=PASS", "INCOMPLETE witnesses=MISSING", "VALID witnesses=WEAK"
		twoOfThree       = "group g 2 w0 w1 w2\nquorum g\n"
		nested           = "group either any w1 w2\ngroup g all w0 either\nquorum g\n"
	)
	quorum("one", "The one required witness cosigned.", met, "quorum w0\n", 0)
	quorum("absent", "The required witness did not cosign.", short, "quorum w0\n")
	quorum("another", "A pinned witness cosigned, but not the required one.", short, "quorum w0\n", 1)
	quorum("two-of-three", "Two of three.", met, twoOfThree, 0, 2)
	quorum("one-of-three", "One, where two are required.", short, twoOfThree, 1)
	quorum("nested", "A group within a group.", met, nested, 0, 2)
	quorum("nested-short", "Two witnesses, both of the inner group.", short, nested, 1, 2)
	quorum("local", "A witness under localhost is not independent.", weak, "quorum w3\n", 3)
	quorum("local-needed", "The quorum holds only with the local witness.", weak, "group g 2 w0 w1 w3\nquorum g\n", 0, 3)
	quorum("local-spare", "The quorum holds without the local witness.", met, "group g any w0 w3\nquorum g\n", 0, 3)
	quorum("not-required", "The trust file alone sets the quorum.", weak, "quorum none\n", 0, 1)
	v.add("witness-unpinned", "The pinned witness's name under another key is never counted.", short, func(s *scene) {
		s.witnessedBy(s.Witness("a.example"))
		s.trust = s.pinning(s.Witness("a.example")) + "quorum w0\n"
		s.released()
	})
	for name, witness := range []func(*forge.Run, string) *forge.Witness{(*forge.Run).Witness, (*forge.Run).MLDSAWitness} {
		algorithm := []string{"ed25519", "ml-dsa"}[name]
		cosigned := func(s *scene) {
			s.play(hopOpen, hopTerminal)
			s.trust = s.witnessedBy(witness(s.Run, "a.example")) + "quorum w0\n"
		}
		v.add("witness-"+algorithm, "A witness that came after the run vouches for no freeze.", weak, cosigned)
		v.add("witness-"+algorithm+"-throughout", "Each checkpoint that the run waited for is cosigned.", met,
			func(s *scene) {
				s.trust = s.witnessedBy(witness(s.Run, "a.example")) + "quorum w0\n"
				s.released()
			})
		v.add("witness-"+algorithm+"-broken", "One bit of a pinned cosignature.", "INVALID checkpoint=FAIL", func(s *scene) {
			cosigned(s)
			s.editCheckpoint(breakLastSignature)
		})
	}
	v.add("witness-repeated", "One cosignature twice, for a quorum of two.", "INVALID checkpoint=FAIL", func(s *scene) {
		a := s.Witness("a.example")
		s.witnessedBy(a)
		s.trust = s.pinning(a, s.Witness("b.example")) + "group g 2 w0 w1\nquorum g\n"
		s.released()
		s.editCheckpoint(func(note []byte) []byte { return append(note, lastLine(note)...) })
	})
}
