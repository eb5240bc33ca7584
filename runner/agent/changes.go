package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox/workdir"
)

// The names of the artifacts that describe a work folder.
const (
	ChangesArtifact = "workdir-changes.json"
	FilePrefix      = "workdir/"
)

const (
	maxEntries = 1_000_000
	// An agent can make a sparse file of any size at no cost. Files past these
	// limits are compared by size and time.
	maxReadFile, maxReadTotal = 1 << 30, 8 << 30
	// Changed files past these limits are listed by digest, without their content.
	maxKeptFile, maxKeptTotal, maxKeptCount = 64 << 20, 512 << 20, 1000
)

// A Change is one difference in the work folder.
type Change struct {
	Path   string `json:"path"`
	Change string `json:"change"` // added, changed or removed
	// Entry is what is there now, or what was removed.
	Entry `json:",embed"`
	// Kept says that the file's content is an artifact, named FilePrefix and Path.
	Kept bool `json:"kept,omitzero"`
}

// An Entry describes a name in the work folder.
type Entry struct {
	Mode   string      `json:"mode"` // as ls prints it
	Size   int64       `json:"size,omitzero"`
	SHA256 record.Hash `json:"sha256,omitzero"` // of a regular file that was read, with any API key scrubbed
	Link   string      `json:"link,omitempty"`
	// Modified stands in for the digest of a file that was not read.
	Modified int64 `json:"modified,omitzero"`
}

// survey describes all that is in dir. It reads every file, since an agent can set any file's time.
func survey(ctx context.Context, dir string, keys secrets.Keys) (map[string]Entry, error) {
	if dir == "" {
		return nil, nil
	}
	entries, budget := map[string]Entry{}, int64(maxReadTotal)
	buf := make([]byte, 128<<10)
	err := workdir.Walk(dir, func(e workdir.Entry) error {
		if len(entries) == maxEntries {
			return fmt.Errorf("it holds more than %d names, which is the limit", maxEntries)
		}
		entry := Entry{Mode: (e.Info.Mode() &^ fs.ModeSetgid).String(), Link: e.Link}
		if size := e.Info.Size(); e.Info.Mode().IsRegular() {
			entry.Size, entry.Modified = size, e.Info.ModTime().UnixNano()
			if size <= min(maxReadFile, budget) {
				budget -= size
				if sum, err := digest(e, keys, buf); err == nil {
					entry.SHA256, entry.Modified = sum, 0
				}
			}
		}
		entries[e.Path] = entry
		return ctx.Err()
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the work folder %s: %w", dir, err)
	}
	return entries, nil
}

func digest(e workdir.Entry, keys secrets.Keys, buf []byte) (record.Hash, error) {
	f, err := e.Open()
	if err != nil {
		return record.Hash{}, err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.CopyBuffer(h, keys.Reader(io.LimitReader(f, e.Info.Size())), buf)
	return record.Hash(h.Sum(nil)), err
}

func compare(before, after map[string]Entry) []Change {
	changes := []Change{}
	for path, now := range after {
		if was, existed := before[path]; !existed {
			changes = append(changes, Change{Path: path, Change: "added", Entry: now})
		} else if was != now {
			changes = append(changes, Change{Path: path, Change: "changed", Entry: now})
		}
	}
	for path, was := range before {
		if _, exists := after[path]; !exists {
			changes = append(changes, Change{Path: path, Change: "removed", Entry: was})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// recordChanges records each changed file, and then the list of changes.
func (b *Broker) recordChanges(ctx context.Context, party, dir string, before map[string]Entry) ([]Change, error) {
	after, err := survey(ctx, dir, b.keys)
	if err != nil || dir == "" {
		return nil, err
	}
	changes := compare(before, after)
	count, budget := 0, int64(maxKeptTotal)
	for i, c := range changes {
		if c.Change == "removed" || c.SHA256 == (record.Hash{}) || c.Size > min(maxKeptFile, budget) || count == maxKeptCount {
			continue
		}
		f, err := workdir.Open(dir, c.Path)
		if err != nil {
			continue // the user has moved it since, and the list says that it is not kept
		}
		name := b.keys.String(strings.ToValidUTF8(FilePrefix+c.Path, "\uFFFD"))
		changes[i].SHA256, err = b.Gate.Artifact(party, name, b.keys.Reader(io.LimitReader(f, c.Size)))
		f.Close()
		if err != nil {
			return changes, err
		}
		changes[i].Kept, count, budget = true, count+1, budget-c.Size
	}
	list, err := json.Marshal(map[string]any{"version": 1, "changes": changes},
		json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent(" "))
	if err == nil {
		_, err = b.Gate.Artifact(party, ChangesArtifact, bytes.NewReader(b.keys.Bytes(list)))
	}
	return changes, err
}
