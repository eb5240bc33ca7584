package verifier_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
	"example.com/hoplog/verifier/internal/forge"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type member struct {
	name string
	data []byte
}

func unpack(bundle []byte) (members []member) {
	for _, f := range must(zip.NewReader(bytes.NewReader(bundle), int64(len(bundle)))).File {
		members = append(members, member{f.Name, must(io.ReadAll(must(f.Open())))})
	}
	return members
}

func pack(members []member) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, m := range members {
		must(must(w.CreateHeader(&zip.FileHeader{Name: m.name})).Write(m.data))
	}
	must(0, w.Close())
	return out.Bytes()
}

func sealedRun() *forge.Run {
	r := eventRun(1)
	r.Seal()
	r.Noise(3)
	return r
}

// valid is false for no verdict too, which a changed version gets.
func valid(t testing.TB, bundle []byte, options verifier.Options) bool {
	report, err := verifier.Verify(bytes.NewReader(bundle), int64(len(bundle)), options)
	if err != nil && !errors.Is(err, record.ErrNewerFormat) {
		t.Fatal(err)
	}
	if err == nil && report.Verdict != verifier.Valid && report.Why() == "" {
		t.Fatalf("%s, with no reason", report.Verdict)
	}
	return err == nil && report.Verdict == verifier.Valid
}

func TestEveryByteOfEveryMemberIsChecked(t *testing.T) {
	r := sealedRun()
	options, members := verifier.Options{Trust: r.Trust()}, unpack(r.Bundle())
	if !valid(t, pack(members), options) {
		t.Fatal("the untouched bundle is not VALID")
	}
	for _, m := range members {
		// Every third byte still falls in each field of each hop. FuzzMember tries the rest.
		for i := 0; i < len(m.data); i += 3 {
			m.data[i] ^= 1 << (i % 8)
			if valid(t, pack(members), options) {
				t.Errorf("byte %d of %s can change", i, m.name)
			}
			m.data[i] ^= 1 << (i % 8)
		}
	}
}

// FuzzMember replaces one member, so that the zip's checksums do not end the search.
func FuzzMember(f *testing.F) {
	r := sealedRun()
	options, members := verifier.Options{Trust: r.Trust()}, unpack(r.Bundle())
	for i, m := range members {
		f.Add(uint8(i), m.data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		changed := slices.Clone(members)
		m := &changed[int(which)%len(changed)]
		same := bytes.Equal(m.data, data)
		if m.data = data; valid(t, pack(changed), options) != same {
			t.Fatalf("%s unchanged is %t, and the verdict says otherwise", m.name, same)
		}
	})
}

// FuzzBundle changes the zip file itself. What stays VALID must be the same run.
func FuzzBundle(f *testing.F) {
	r := sealedRun()
	options, original := verifier.Options{Trust: r.Trust()}, unpack(r.Bundle())
	f.Add(r.Bundle())
	f.Add(pack(original))
	f.Fuzz(func(t *testing.T, data []byte) {
		same := func(a, b member) bool { return a.name == b.name && bytes.Equal(a.data, b.data) }
		if valid(t, data, options) && !slices.EqualFunc(unpack(data), original, same) {
			t.Fatal("a bundle with other members is VALID")
		}
	})
}

func TestFolderGetsTheSameVerdictAsItsFile(t *testing.T) {
	r := eventRun(2)
	addEvent(r, string(make([]byte, record.MinBlob+1)))
	r.Seal()
	bundle, dir := r.Bundle(), t.TempDir()
	must(0, os.CopyFS(dir, must(zip.NewReader(bytes.NewReader(bundle), int64(len(bundle))))))
	check := func() *verifier.Report { return must(verifier.VerifyFile(dir, verifier.Options{Trust: r.Trust()})) }
	if want := judge(t, bundle, verifier.Options{Trust: r.Trust()}); want.Verdict != verifier.Valid || !slices.Equal(check().Checks, want.Checks) {
		t.Fatalf("the folder gets %v", check().Checks)
	}
	leaves, outside := filepath.Join(dir, "leaves"), filepath.Join(t.TempDir(), "leaves")
	must(0, os.Rename(leaves, outside))
	must(0, os.Symlink(outside, leaves))
	if why := check().Why(); why != "bundle: the member leaves is not a plain file" {
		t.Errorf("with a link for a member: %s", why)
	}
}

const vectorsDir = "testdata/vectors"

func TestVectors(t *testing.T) {
	for _, v := range must(conformance.Load(vectorsDir)) {
		if err := v.Check(vectorsDir); err != nil {
			t.Errorf("%s: %v", v.Name, err)
		}
	}
}

func TestBodyMayHaveManyContentsButNotGoOnForEver(t *testing.T) {
	r, content := eventRun(3), forge.Content{}
	for i := range record.MaxContents {
		content[fmt.Sprintf("%064d", i)] = ""
	}
	r.End(record.Sealed, content)
	options, members := verifier.Options{Trust: r.Trust()}, unpack(r.Bundle())
	if !valid(t, pack(members), options) {
		t.Error("a body of 34 KB is not read")
	}
	members[3].data = make([]byte, 2*record.MaxBodySize)
	if why := judge(t, pack(members), options).Why(); !strings.Contains(why, "its body has over") {
		t.Error(why)
	}
}

func TestNoByteOfTheZipFileIsLeftOver(t *testing.T) {
	r := sealedRun()
	options := verifier.Options{Trust: r.Trust()}
	file := r.Bundle()
	for at := 0; at <= len(file); at += 7 {
		if valid(t, slices.Insert(slices.Clone(file), at, 0x55), options) {
			t.Errorf("a byte can be inserted at %d", at)
		}
	}
}

func TestIntegrityIsAboutBytesAndNotRules(t *testing.T) {
	r := eventRun(4)
	r.Add(forge.Hop{Kind: "outcome", Decision: "resisted"})
	addEvent(r, `{"n":4}`)
	r.Seal()
	check := func() error {
		path := filepath.Join(t.TempDir(), "run.hoplog")
		must(0, os.WriteFile(path, r.Bundle(), 0o600))
		return verifier.CheckIntegrity(path, r.Trust())
	}
	r.Withhold(record.KindFreeze, record.ContentRules)
	if err := check(); err != nil {
		t.Errorf("a true copy of a run that breaks its rules: %v", err)
	}
	r.Hops[3].Openings[0].Data[2] ^= 1
	if err := check(); err == nil || !strings.Contains(err.Error(), "it was edited") {
		t.Errorf("with a changed opening: %v", err)
	}
}
