package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox/workdir"
)

// The names of the artifacts that describe a work folder.
const (
	ChangesArtifact = "workdir-changes.json"
	FilePrefix      = "workdir/"        // a file as the agent left it
	BeforePrefix    = "workdir-before/" // a file as the agent found it
)

// Changed files past these limits are listed without their content.
const maxKeptFile, maxKeptTotal, maxKeptCount = 64 << 20, 512 << 20, 1000

// The kinds of [Change].
const (
	Changed = "changed"
	Added   = "added"
	Removed = "removed"
)

// A Change is one difference in the work folder.
type Change struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	// Entry is what is there now, or what was removed.
	Entry `json:",embed"`
	// Kept and KeptBefore say that there are artifacts named Path, after FilePrefix and BeforePrefix.
	Kept       bool `json:"kept,omitzero"`
	KeptBefore bool `json:"kept_before,omitzero"`
	// Ignored says that it is a dependency, a cache, history, or named in a .gitignore.
	Ignored bool `json:"ignored,omitzero"`
	// LeftOut says why a file's content, or its earlier content, is not kept.
	LeftOut string `json:"left_out,omitempty"`
}

// LeftOut counts the changed files of which some content is not kept, and those of them that are ignored.
func (r *Result) LeftOut() (files, ignored int) {
	for _, c := range r.Changes {
		if c.LeftOut == "" {
			continue
		}
		files++
		if c.Ignored {
			ignored++
		}
	}
	return files, ignored
}

// compare lists the differences, those that most deserve to be kept first. What
// was there before the run is ignored or not as it was then.
func compare(before, after *snapshot) []Change {
	changes := []Change{}
	for path, now := range after.entries {
		if was, existed := before.entries[path]; !existed {
			changes = append(changes, Change{Path: path, Change: Added, Entry: now.Entry, Ignored: now.ignored})
		} else if was.Entry != now.Entry {
			changes = append(changes, Change{Path: path, Change: Changed, Entry: now.Entry, Ignored: was.ignored})
		}
	}
	for path, was := range before.entries {
		if _, exists := after.entries[path]; !exists {
			changes = append(changes, Change{Path: path, Change: Removed, Entry: was.Entry, Ignored: was.ignored})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Or(a.rank()-b.rank(), byPath(a, b)) })
	return changes
}

// rank puts edits before new files and removals, and ignored files last, the deepest at the end.
func (c Change) rank() int {
	kinds := []string{Changed, Added, Removed}
	if c.Ignored {
		return len(kinds) + strings.Count(c.Path, "/")
	}
	return slices.Index(kinds, c.Change)
}

func byPath(a, b Change) int { return strings.Compare(a.Path, b.Path) }

// A changeRecorder keeps the changed files of one command, within the limits.
type changeRecorder struct {
	broker        *Broker
	command       Command
	before, after *snapshot
	count         int
	size          int64
}

// recordChanges records each changed file, and then the list of changes.
func (b *Broker) recordChanges(ctx context.Context, c Command, before *snapshot) ([]Change, error) {
	after, err := takeSnapshot(ctx, c.WorkDir, b.keys, false)
	if err != nil || c.WorkDir == "" {
		return nil, err
	}
	r := &changeRecorder{broker: b, command: c, before: before, after: after}
	changes := compare(before, after)
	for i := range changes {
		if err := r.keep(&changes[i]); err != nil {
			return changes, err
		}
	}
	slices.SortFunc(changes, byPath)
	list, err := json.Marshal(map[string]any{"version": 1, "changes": changes},
		json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent(" "))
	if err != nil {
		return changes, err
	}
	_, err = b.Gate.Artifact(c.party(), ChangesArtifact, bytes.NewReader(b.keys.Bytes(list)))
	return changes, err
}

// compressedHistory matches what Git and Mercurial store of files. A secret in there could not be found.
var compressedHistory = regexp.MustCompile(`(^|/)(\.git/(.*/)?objects|\.hg/store)/`)

// keep records both versions of a file, or says in c why it does not.
func (r *changeRecorder) keep(c *Change) error {
	was, now := r.before.entries[c.Path], r.after.entries[c.Path]
	wantsBefore := was.regular && !c.Ignored && !r.command.ResultsOnly
	switch {
	case !now.regular && !wantsBefore:
		return nil
	case compressedHistory.MatchString(c.Path) && !r.command.ResultsOnly:
		c.LeftOut = "it is compressed history, in which a secret could not be found"
	case r.count == maxKeptCount:
		c.LeftOut = fmt.Sprintf("over the limit of %d files", maxKeptCount)
	case now.Size > maxKeptFile:
		c.LeftOut = "over the limit of " + text.Size(maxKeptFile) + " for a file"
	case r.size+now.Size > maxKeptTotal:
		c.LeftOut = "over the limit of " + text.Size(maxKeptTotal) + " for all files"
	}
	if c.LeftOut != "" {
		return nil
	}
	if wantsBefore {
		if err := r.keepBefore(c, was); err != nil {
			return err
		}
	}
	if now.regular {
		if err := r.keepAfter(c); err != nil {
			return err
		}
	}
	if c.Kept || c.KeptBefore {
		r.count++
		r.size += now.Size
	}
	return nil
}

func (r *changeRecorder) keepBefore(c *Change, was snapshotEntry) error {
	if was.copy == nil {
		c.LeftOut = "the earlier version was binary, or past the limits of what is copied before a run"
		return nil
	}
	sum, err := r.artifact(BeforePrefix+c.Path, was.copy)
	c.KeptBefore = err == nil
	if c.Change == Removed {
		c.SHA256 = sum
	}
	return err
}

func (r *changeRecorder) keepAfter(c *Change) error {
	f, err := workdir.Open(r.command.WorkDir, c.Path)
	if err != nil {
		c.LeftOut = "it could not be read"
		return nil
	}
	defer f.Close()
	var content io.Reader = io.LimitReader(f, c.Size)
	if r.command.Rewrite != nil {
		content, err = r.command.Rewrite(c.Path, io.NewSectionReader(f, 0, c.Size))
		if err != nil {
			c.LeftOut = err.Error()
			return nil
		}
	}
	c.SHA256, err = r.artifact(FilePrefix+c.Path, r.broker.keys.Reader(content))
	c.Kept = err == nil
	return err
}

func (r *changeRecorder) artifact(name string, content io.Reader) (record.Hash, error) {
	name = r.broker.keys.String(strings.ToValidUTF8(name, "\uFFFD"))
	return r.broker.Gate.Artifact(r.command.party(), name, content)
}
