package vectors

import (
	"io/fs"
	"slices"
	"strings"
)

var memberNames = []string{
	"version", "checkpoint", "leaves", "bodies.jsonl", "openings", "inclusion", "consistency", "terminal.tlog-proof",
}

func zipFiles(v *set) {
	const malformed = "INVALID bundle=FAIL"
	repacked := func(name, why string, edit func([]member) []member) {
		v.add(name, why, malformed, func(s *scene) {
			s.released()
			s.repack(edit)
		})
	}
	extra := func(m member) func([]member) []member {
		return func(members []member) []member { return append(members, m) }
	}
	v.add("not-a-zip", "Some other file.", malformed, func(s *scene) { s.zip = []byte("{}\n") })
	v.add("empty", "An empty file.", malformed, func(s *scene) { s.zip = []byte{} })
	v.add("cut", "A download that stopped half way.", malformed, func(s *scene) {
		s.released()
		s.zip = s.bundle()[:len(s.bundle())/2]
	})
	v.add("comment", "Text in the zip file's comment.", malformed, func(s *scene) {
		s.released()
		s.zip = append(s.bundle()[:len(s.bundle())-2], "\x05\x00VALID"...)
	})
	v.add("newer", "A later version cannot be checked, and is not called INVALID.", "NONE", func(s *scene) {
		s.released()
		s.replace("version", "1", "2")
	})
	v.add("newer-spelt-otherwise", "A later version, too, has one spelling.", malformed, func(s *scene) {
		s.released()
		s.replace("version", "1", "02")
	})
	v.add("version-spelt-otherwise", "The version has one spelling.", malformed, func(s *scene) {
		s.released()
		s.replace("version", "\n", "\r\n")
	})
	repacked("unknown-member", "An unsigned summary beside the evidence.", extra(member{name: "results.json", data: []byte("{}")}))
	repacked("repeated-member", "Two members of one name.", func(m []member) []member { return append(m, m[3]) })
	repacked("escaping-name", "A name that leaves the folder.", extra(member{name: "../checkpoint"}))
	repacked("escaping-blob", "A blob's name that leaves the folder.", extra(member{name: "blobs/../../x"}))
	repacked("absolute-name", "An absolute name.", extra(member{name: "/etc/hosts"}))
	repacked("folder-entry", "An entry for a folder.", extra(member{name: "blobs/", mode: fs.ModeDir}))
	repacked("unused-blob", "A blob that no hop uses.", extra(member{name: "blobs/" + strings.Repeat("0", 64)}))
	repacked("out-of-order", "Two members changed places.", func(m []member) []member {
		m[2], m[3] = m[3], m[2]
		return m
	})
	repacked("symlink", "A member that unpacks as a link.", func(m []member) []member {
		m[4].mode = fs.ModeSymlink
		return m
	})
	repacked("member-comment", "Text in a member's comment.", func(m []member) []member {
		m[1].comment = "approved"
		return m
	})
	v.add("bomb", "A blob that is true to its commitment, packed a thousandfold.", malformed, func(s *scene) {
		s.releasedWith(hopLast, func() { s.event(make([]byte, 4<<20)) })
		s.compact()
	})
	for i, name := range memberNames {
		repacked("without-"+name, "A member is missing.", func(m []member) []member { return slices.Delete(m, i, i+1) })
	}
	for _, name := range memberNames[2:7] {
		v.add("longer-"+name, "A member has one byte more.", malformed, func(s *scene) {
			s.released()
			s.edit(name, func(b []byte) []byte { return append(b, '\n') })
		})
		v.add("shorter-"+name, "A member lacks its last byte.", malformed, func(s *scene) {
			s.released()
			s.edit(name, func(b []byte) []byte { return b[:len(b)-1] })
		})
	}
}
