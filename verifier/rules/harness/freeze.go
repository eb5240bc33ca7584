// Package harnessrules holds the rules of a run of an evaluation harness: an
// agent's run whose inputs are frozen first, and which ends with its scores.
//
// The freeze holds [Inputs], a [Command], an [Environment] and any [Mark]. Each
// input follows as an artifact, before the harness starts. After it has ended
// come a [Task] hop for each task in its result files, the task's [Sample] hops,
// and one [Closing] hop. A [Replay] ties the samples to the recorded replies.
//
// Every agent's run freezes inputs, a command and an environment in this form,
// though only these rules check them. docs/rules-harness.md is the specification.
package harnessrules

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

// Name is what the freeze calls these rules. Its number is that of the agent's rules, which they embed.
const Name = "harness/2"

// The names of content in the freeze, besides an agent's.
const (
	ContentCommand     = "command"     // Command
	ContentInputs      = "inputs"      // Inputs
	ContentEnvironment = "environment" // Environment
	ContentMarks       = "marks"       // a list of Mark, optional
)

// InputPrefix and a file's path name the artifact that holds an input.
const InputPrefix = "inputs/"

// The limits of what is frozen. A file past them is left out, and named.
const (
	MaxInputs     = 5000
	MaxInputSize  = 64 << 20
	MaxInputTotal = 128 << 20
)

// A Command is what a run freezes of its command line.
type Command struct {
	Args     []string `json:"args,omitempty"`
	Workload string   `json:"workload,omitempty"`
	Image    string   `json:"image,omitempty"`
	Digest   string   `json:"image_digest,omitempty"`
	Env      []string `json:"env,omitempty"` // names alone, since the values are often secrets
	Timeout  string   `json:"timeout,omitempty"`
}

// An Environment is what a command ran in, where that is not an image alone.
type Environment struct {
	// Dir is the folder that the command started in, and that the inputs' paths are relative to.
	Dir      string `json:"dir,omitempty"`
	Writable bool   `json:"writable,omitzero"`
	// Settings are the NAME=VALUE variables whose values are frozen: those that were typed and are not secret.
	Settings []string `json:"settings,omitempty"`
	// Models are the names of the models behind the door, in the order of the
	// freeze's upstreams. A model that was given no name has an empty one.
	Models []string `json:"models,omitempty"`
	// Secrets are the variables that held a placeholder.
	Secrets []string `json:"secrets,omitempty"`
	// Mounts are those that the user asked for.
	Mounts   []Mount   `json:"mounts,omitempty"`
	Packages []Package `json:"packages,omitempty"`
	// Memory is the sandbox's, in bytes. Zero is the default.
	Memory int64 `json:"memory,omitzero"`
}

// A Mount is a path that the command could read. Its content is not frozen.
type Mount struct {
	Target string `json:"target"`
	// Packages says that it holds installed packages, which are listed.
	Packages bool `json:"packages,omitzero"`
}

// A Package is one installed library.
type Package struct {
	Manager string `json:"manager"` // pip or npm
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Inputs lists a folder as it was before the run.
type Inputs struct {
	// Files are in the order of their paths' bytes.
	Files []Input `json:"files"`
	// LeftOut names what the command could read there, and is not frozen.
	// MoreLeftOut counts what it has no room to name.
	LeftOut     []LeftOut `json:"left_out,omitempty"`
	MoreLeftOut int       `json:"more_left_out,omitzero"`
}

// An Input is a frozen file, or a link.
type Input struct {
	Path string `json:"path"` // with slashes
	// SHA256 is the [InputDigest] of a file.
	SHA256     record.Hash `json:"sha256,omitzero"`
	Executable bool        `json:"executable,omitzero"`
	// Link is where a link points. A link has no artifact.
	Link string `json:"link,omitempty"`
}

// LeftOut is a file or a whole folder that is not frozen.
type LeftOut struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// InputDigest returns the SHA-256 of a file as it is recorded, with the commitment
// in each marker as zeros. So it is the same in every run, and confirms no guess at a secret.
func InputDigest(recorded []byte) (digest record.Hash, hidesValues bool) {
	const hexDigits = 2 * sha256.Size
	h := sha256.New()
	at := 0
	for _, marker := range policy.FindMarkers(recorded) {
		h.Write(recorded[at : marker[1]-hexDigits])
		h.Write([]byte(strings.Repeat("0", hexDigits)))
		at = marker[1]
	}
	h.Write(recorded[at:])
	return record.Hash(h.Sum(nil)), at > 0
}

// Digest names the frozen files by their paths and content. What is left out, and
// whether a file is executable, do not count: they vary between copies of one test.
func (in *Inputs) Digest() record.Hash {
	h := sha256.New()
	h.Write([]byte("hoplog inputs 1\n"))
	for _, f := range in.Files {
		for _, field := range []string{f.Path, f.SHA256.String(), f.Link} {
			h.Write([]byte(strconv.Itoa(len(field)) + ":" + field))
		}
	}
	return record.Hash(h.Sum(nil))
}

// Check refuses a list that no folder could have given.
func (in *Inputs) Check() error {
	if len(in.Files) > MaxInputs {
		return fmt.Errorf("the freeze lists more than %d inputs", MaxInputs)
	}
	if in.MoreLeftOut < 0 {
		return errors.New("the freeze leaves out a negative number of inputs")
	}
	for i, f := range in.Files {
		switch {
		case !fs.ValidPath(f.Path) || f.Path == ".":
			return fmt.Errorf("the input %.80q is not inside its folder", f.Path)
		case i > 0 && in.Files[i-1].Path >= f.Path:
			return fmt.Errorf("the input %.80q is listed twice, or out of order", f.Path)
		case (f.Link == "") == (f.SHA256 == record.Hash{}):
			return fmt.Errorf("the input %.80q is not plainly a file or a link", f.Path)
		}
	}
	return nil
}
