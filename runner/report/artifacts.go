package report

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/bundle"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// An Artifact is a file that a run produced.
type Artifact struct {
	Hop uint64 `json:"hop"`
	agentrules.Artifact
	// Disclosed says that the bundle holds its content.
	Disclosed bool `json:"disclosed"`
}

// ArtifactIn returns the artifact that a hop records, if it records one.
func ArtifactIn(hop *record.Hop) (Artifact, bool) {
	a := Artifact{Hop: hop.Leaf.Seq}
	_, opening, found := hop.Find(agentrules.ContentFile)
	a.Disclosed = found && opening.Form != record.Withheld
	return a, hop.Body.Kind == agentrules.KindArtifact && hop.Decode(agentrules.ContentArtifact, &a.Artifact) == nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// FileName returns a name to save the artifact under. An agent chose the
// recorded one, so this is never a path, a dot file or another artifact's name.
func (a Artifact) FileName() string {
	name := unsafeInName.ReplaceAllString(a.Name, "-")
	return fmt.Sprintf("%d-%s", a.Hop, name[max(len(name)-100, 0):])
}

// SaveArtifacts writes those of a bundle's artifacts that it discloses into
// dir, and replaces no file. They must be in the order of their hops.
func SaveArtifacts(path string, artifacts []Artifact, dir string) error {
	reader, err := bundle.Open(path)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for len(artifacts) > 0 {
		entry, err := reader.Next()
		if err != nil {
			return fmt.Errorf("%s changed while it was being read: %w", path, err)
		}
		if a := artifacts[0]; entry.Leaf.Seq == a.Hop {
			artifacts = artifacts[1:]
			if !a.Disclosed {
				continue
			}
			if err := a.save(reader, &entry.Hop, filepath.Join(dir, a.FileName())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a Artifact) save(reader *bundle.Reader, hop *record.Hop, path string) error {
	commitment, opening, _ := hop.Find(agentrules.ContentFile)
	var content io.Reader = bytes.NewReader(opening.Data)
	if opening.Form == record.Blob {
		blob, err := reader.Blob(commitment)
		if err != nil {
			return err
		}
		defer blob.Close()
		content = blob
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if _, err = io.Copy(io.MultiWriter(file, sum), content); err == nil && record.Hash(sum.Sum(nil)) != a.SHA256 {
		err = fmt.Errorf("the artifact of hop %d does not have the digest that names it", a.Hop)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
