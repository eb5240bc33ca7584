package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/diff"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/bundle"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// The names of the artifacts that record a work folder.
const (
	beforePrefix    = "workdir-before/"
	afterPrefix     = "workdir/"
	changesArtifact = "workdir-changes.json"
)

// These bound one content that is read for display, one file that is compared, and all such files, in bytes.
const (
	maxContent  = 32 << 20
	maxDiffed   = 1 << 20
	maxAllFiles = 128 << 20
)

// A contentFunc returns a hop's content, inline or in a blob.
type contentFunc func(hop *record.Hop, name string) ([]byte, error)

// contentOf reads blobs from a bundle. The verifier read them apart, so each is checked again.
func contentOf(reader *bundle.Reader) contentFunc {
	return func(hop *record.Hop, name string) ([]byte, error) {
		commitment, opening, _ := hop.Find(name)
		if opening.Form != record.Blob {
			return hop.Content(name)
		}
		if opening.Size > maxContent {
			return nil, errors.New("it is too large")
		}
		blob, err := reader.Blob(commitment)
		if err != nil {
			return nil, err
		}
		defer blob.Close()
		data, err := io.ReadAll(io.LimitReader(blob, int64(opening.Size)))
		if err == nil && record.Commit(opening.Nonce, data) != commitment {
			err = errors.New("it does not match its commitment")
		}
		return data, err
	}
}

// A File is one change in an agent's work folder.
type File struct {
	Path   string `json:"path"`
	Change string `json:"change"` // added, changed or removed
	Hop    uint64 `json:"hop"`
	// Diff is in the unified format. Where there is none, Note says why.
	Diff string `json:"diff,omitzero"`
	Note string `json:"note,omitzero"`
}

// A fileReader gathers the versions of the work folder's files, and compares them when their list comes.
type fileReader struct {
	versions map[string]fileVersion // by the artifact's name
	size     int
	files    []File
	ignored  int
}

type fileVersion struct {
	hop     uint64
	content []byte
	problem string
}

func (f *fileReader) step(hop *record.Hop, content contentFunc) {
	artifact, _ := replay.Peek[agentrules.Artifact](hop, agentrules.ContentArtifact)
	if artifact.Name == changesArtifact {
		list, _ := content(hop, agentrules.ContentFile)
		f.compare(hop.Leaf.Seq, list)
		return
	}
	if !strings.HasPrefix(artifact.Name, beforePrefix) && !strings.HasPrefix(artifact.Name, afterPrefix) {
		return
	}
	version := fileVersion{hop: hop.Leaf.Seq}
	if artifact.Size > maxDiffed || f.size > maxAllFiles {
		version.problem = "too large to compare here: hoplog artifacts saves it"
	} else if data, err := content(hop, agentrules.ContentFile); err != nil {
		version.problem = "its content is not in the bundle"
	} else if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		version.problem = fmt.Sprintf("%d bytes that are not text", len(data))
	} else {
		version.content = bytes.Clone(data)
		f.size += len(data)
	}
	f.versions[artifact.Name] = version
}

func (f *fileReader) compare(seq uint64, list []byte) {
	var listed struct {
		Changes []struct {
			Path    string `json:"path"`
			Change  string `json:"change"`
			Mode    string `json:"mode"`
			Link    string `json:"link"`
			Ignored bool   `json:"ignored"`
			LeftOut string `json:"left_out"`
		} `json:"changes"`
	}
	if json.Unmarshal(list, &listed) != nil {
		f.files = append(f.files, File{Path: changesArtifact, Hop: seq, Note: "the list of changes cannot be read"})
	}
	for _, change := range listed.Changes {
		if change.Ignored {
			f.ignored++
			continue
		}
		before, hasBefore := f.versions[beforePrefix+change.Path]
		after, hasAfter := f.versions[afterPrefix+change.Path]
		file := File{Path: change.Path, Change: change.Change, Hop: cmp.Or(after.hop, before.hop, seq)}
		switch {
		case strings.HasPrefix(change.Mode, "d"):
			continue
		case change.Link != "":
			file.Note = "a link to " + change.Link
		case !hasAfter && change.Change != "removed":
			file.Note = "its content was not kept: " + cmp.Or(change.LeftOut, "it is not a regular file, or is too large")
		case !hasBefore && change.Change != "added":
			file.Note = "its earlier content was not kept: " + cmp.Or(change.LeftOut, "this run did not record it")
		case before.problem != "" || after.problem != "":
			file.Note = cmp.Or(after.problem, before.problem)
		default:
			file.Diff = unifiedDiff(before.content, after.content)
		}
		f.files = append(f.files, file)
	}
	clear(f.versions)
}

// unifiedDiff returns the hunks alone, without the lines that name the files.
func unifiedDiff(before, after []byte) string {
	lines := strings.SplitN(string(diff.Diff("a", before, "b", after)), "\n", 4)
	return agentrules.ShortenMarkers(lines[len(lines)-1])
}
